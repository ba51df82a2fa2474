"""What Open WebUI sends under a chat's id without meaning it to be remembered."""

import re

from assistant.server.completions.request import CompletionRequest

_TEMPORARY_CHAT = re.compile(r"temporary:|local(:|\Z)")
_BACKGROUND_TASK = re.compile(
    r"### Task:.*\n<chat_history>\n|Your task is to reflect the speaker's", re.DOTALL
)


def skips_memory(chat_id: str, body: CompletionRequest) -> bool:
    """Return whether this is a temporary chat, or Open WebUI's own request for a title or the like."""
    # Open WebUI streams what people type, and never its own prompts.
    may_be_task = not body.stream and all(message.is_instruction for message in body.messages[:-1])
    return bool(
        _TEMPORARY_CHAT.match(chat_id) or (may_be_task and _BACKGROUND_TASK.match(body.messages[-1].text))
    )
