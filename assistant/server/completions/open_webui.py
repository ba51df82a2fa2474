"""What Open WebUI sends under a chat's id without meaning it to be remembered."""

import re

from assistant.server.completions.request import CompletionRequest

_TEMPORARY_CHAT = re.compile(r"temporary:|local(:|\Z)")
_ERRAND = re.compile(r"### Task:.*\n<chat_history>\n|Your task is to reflect the speaker's", re.DOTALL)


def is_off_the_record(chat_id: str, body: CompletionRequest) -> bool:
    """A temporary chat, or a request for a title, tags and the like."""
    # It streams what people type, and never its own prompts.
    may_be_errand = not body.stream and all(message.is_instruction for message in body.messages[:-1])
    return bool(_TEMPORARY_CHAT.match(chat_id) or (may_be_errand and _ERRAND.match(body.messages[-1].text)))
