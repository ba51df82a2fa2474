"""What Open WebUI adds to a chat that its user did not write: prompts, passages of files, and tools."""

import json
import re
from itertools import accumulate

from assistant.server.completions.request import CompletionRequest, RequestMessage
from memory.llm.budget import Budget
from memory.llm.model import Json, ModelInfo
from memory.llm.tokens import clip_middle, count_tokens
from memory.text import quote

_TEMPORARY_CHAT = re.compile(r"temporary:|local(:|\Z)")
_BACKGROUND_TASK = re.compile(
    r"### Task:.*\n<chat_history>\n|Your task is to reflect the speaker's", re.DOTALL
)
# The passages run to the last closing tags, because a file may hold those tags too.
_ADDED_BEFORE_TYPED_TEXT = re.compile(
    r"(?:### Task:\n(?>.*?\n<context>\n)(?P<passages><source .*</source>)\n</context>\n\n)?"
    r"(?:<attached_files>\n(?P<files>(?:<file [^\n]*/>\n)++)</attached_files>\n\n)?",
    re.DOTALL,
)
_ABOUT_FILES = "The user has attached these files. Cite a source that you use by its id, as in [1]."
_TOOLS_SHARE = 0.45
"""The most of the budget that goes to its tools. A default Open WebUI sends 6,400 tokens of them."""


def skips_memory(chat_id: str, body: CompletionRequest) -> bool:
    """Return whether this is a temporary chat, or Open WebUI's own request for a title or the like."""
    # Open WebUI streams what people type, and never its own prompts.
    may_be_task = not body.stream and all(message.is_instruction for message in body.messages[:-1])
    return bool(
        _TEMPORARY_CHAT.match(chat_id) or (may_be_task and _BACKGROUND_TASK.match(body.messages[-1].text))
    )


def untangled(body: CompletionRequest, model: ModelInfo) -> CompletionRequest:
    """Return a chat in which the user's messages hold only what was typed, and the rest fits the budget.

    Left in a message, a file's text would be remembered, and obeyed, as the user's own words.
    """
    split = [_typed_and_added(each) if each.role == "user" else (each, []) for each in body.messages]
    messages = [message for message, _ in split]
    added = [match for _, matches in split for match in matches]
    files = dict.fromkeys(each["files"] for each in added if each["files"])
    passages = [each["passages"] for each in added if each["passages"]]
    if about_files := "".join([*files, *passages[-1:]]):
        quoted = quote("files", clip_middle(about_files.strip(), Budget(model.budget).files))
        messages.insert(0, RequestMessage(role="system", content=f"{_ABOUT_FILES}\n{quoted}"))
    return body.model_copy(update={"messages": messages, "tools": _that_fit(body.tools or [], model)})


def _typed_and_added(message: RequestMessage) -> tuple[RequestMessage, list[re.Match[str]]]:
    """Split a message into what the user typed and what was put before it, which each text part repeats."""
    added = []

    def typed(text: str) -> str:
        if not ((match := _ADDED_BEFORE_TYPED_TEXT.match(text)) and match.end()):
            return text
        added.append(match)
        return text[match.end() :]

    if isinstance(message.content, list):
        parts = [part.model_copy(update={"text": typed(part.text)}) for part in message.content]
        bare = message.model_copy(update={"content": [p for p in parts if p.text or p.type != "text"]})
    else:
        bare = message.model_copy(update={"content": typed(message.text)})
    if not (bare.text.strip() or bare.picture_urls):  # A file can be sent without a word.
        bare.content = "".join(each["files"] or "" for each in added).strip()
    return bare, added


def _that_fit(tools: list[Json], model: ModelInfo) -> list[Json]:
    """Return the first of the tools that fit their share. Those that a user chose stand first."""
    totals = accumulate(count_tokens(json.dumps(tool)) for tool in tools)
    fitting = sum(total <= model.budget * _TOOLS_SHARE for total in totals)
    # A small model cannot choose among a dozen tools, and calls them when it should answer.
    return [] if model.is_small and fitting < len(tools) else tools[:fitting]
