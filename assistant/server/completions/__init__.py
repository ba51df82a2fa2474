"""OpenAI's chat-completions format, over a turn with memory or over the bare model."""
