"""Assembling a reply from OpenAI-style chunks, whichever back end they came from."""

from dataclasses import dataclass, field
from uuid import uuid4

from assistant.models import faults
from assistant.models.backend import Prices
from assistant.models.reasoning import Reasoning, storable
from assistant.models.think_tags import CLOSING, ThinkTags
from memory.errors import BadModelReply
from memory.model import RESTART, Completion, Json, ModelRequest, Restart, ToolCall, Usage
from memory.text import clean
from memory.tokens import count_tokens

MAX_REPLY_CHARS = 1_000_000
"""Stops a server that ignores `max_tokens`. A chunk without text counts as one character."""

_SIGNATURE_FIELDS = ("extra_content", "provider_specific_fields")
"""Where Gemini's signature is on a tool call, from its own server and through litellm."""


@dataclass(slots=True)
class _Call:
    id: str = ""
    name: str = ""
    arguments: str = ""
    signatures: Json = field(default_factory=dict)


class _Cleaner:
    """Cleans text in pieces. Servers that count in UTF-16 can split an emoji over two of them."""

    def __init__(self) -> None:
        self._half = ""

    def __call__(self, piece: str, final: bool = False) -> str:
        text, self._half = self._half + piece, ""
        if text.isprintable():
            return text
        if not final and "\ud800" <= text[-1] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        return clean(text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace"))


class Draft:
    """One attempt's reply, as far as it has come."""

    def __init__(self, request: ModelRequest, prices: Prices, *, starts_inside: bool = False) -> None:
        self._request, self._prices = request, prices
        self._pieces: list[str] = []
        self._calls: list[_Call] = []
        self._open_calls: dict[int, _Call] = {}
        self._reasoning = Reasoning()
        # A model that has been shown the tag may well be quoting it.
        is_quoted = any(CLOSING in (message.get("content") or "") for message in request.messages)
        self._tags = ThinkTags(may_lack_opening=not is_quoted, starts_inside=starts_inside)
        self._usage: Json = {}
        self._finish_reason: str | None = None
        self._size = self._chars = self._counted_chars = 0
        self._clean = _Cleaner()

    @property
    def has_begun(self) -> bool:
        return self._size > 0

    @property
    def has_text(self) -> bool:
        return self._chars > 0

    @property
    def started_inside(self) -> bool:
        """Whether the reply began in the middle of a `<think>` block."""
        return self._tags.lacked_opening

    @property
    def has_thought(self) -> bool:
        if self._reasoning or self._tags.thinking or self._reported("reasoning_tokens"):
            return True
        # Some servers count thinking among the tokens written, and show no other sign of it.
        return self._reported("completion_tokens") > 4 * count_tokens(self._written()) + 100

    def add(self, chunks: list[Json]) -> list[str | Restart]:
        """Take chunks in, and return what the reader is to be shown of them."""
        try:
            raw = "".join([self._read(chunk) for chunk in chunks])
        except (AttributeError, LookupError, TypeError):
            raise faults.garbled() from None
        self._size += len(chunks) + len(raw)
        if self._size > MAX_REPLY_CHARS:
            raise faults.garbled()
        has_ended, lacked_opening = self._finish_reason is not None, self._tags.lacked_opening
        text = self._tags.feed(self._clean(raw, final=has_ended))
        if has_ended:
            text += self._tags.end(cut_off=self._finish_reason == "length")
        shown: list[str | Restart] = []
        if self._tags.lacked_opening != lacked_opening and self._chars:
            self._pieces, self._chars = [], 0
            shown.append(RESTART)
        if text:
            self._pieces.append(text)
            self._chars += len(text)
            shown.append(text)
        return shown

    def cut_at(self, max_tokens: int) -> bool:
        """End the reply if its text has passed `max_tokens`, and return whether it did."""
        if self._finish_reason or self._chars <= max(self._counted_chars, max_tokens // 3):
            return False
        spare = max_tokens - count_tokens("".join(self._pieces))
        self._counted_chars = self._chars + spare // 3  # No character takes more than about three tokens.
        if spare < 0:
            self._finish_reason = "length"
        return spare < 0

    def is_starved(self, text_tokens: int) -> bool:
        """Whether the reply reached its cap because thinking took the room that was meant for its text."""
        if self._finish_reason != "length":
            return False
        written = count_tokens(self._written().strip())
        return not written or (self.has_thought and written < text_tokens * 3 // 4)

    def finish(self, model: str) -> Completion:
        """The finished reply. Raises `Fault` if it is incomplete or empty."""
        if self._finish_reason is None:
            raise faults.cut_short()
        text = "".join(self._pieces)
        calls = [
            ToolCall(
                clean(call.id) or f"call_{uuid4().hex}",
                clean(call.name),
                self._clean(call.arguments, True),
                storable(call.signatures),
            )
            for call in self._calls
        ]
        if self._finish_reason == "content_filter" and (self._request.purpose != "reply" or not text):
            raise faults.filtered()
        # Unless a limit explains it, this is what litellm makes of a body that is no stream.
        if not (text or calls or self._finish_reason == "length" or self._request.sampling.get("stop")):
            raise faults.Fault("sent an empty reply", BadModelReply.code, transient=True)
        cut_off = self._finish_reason in ("length", "content_filter")
        return Completion(text, self.usage(), calls, cut_off, self._carried() if calls else {}, model)

    def usage(self) -> Usage:
        """The provider's figures, or our own count where it gave none."""
        prices = self._prices
        read = self._reported("prompt_tokens") or self._request.count_tokens()
        output = self._reported("completion_tokens") or count_tokens(
            self._reasoning.text + self._tags.thinking + self._written()
        )
        cached, stored = self._reported("cached_tokens"), self._reported("cache_creation_input_tokens")
        cost = (
            max(read - cached - stored, 0) * prices.input
            + cached * prices.cache_read
            + stored * prices.cache_write
            + output * prices.output
        )
        return Usage(1, read, output, cached, cost)

    def _carried(self) -> Json:
        thinking = self._tags.thinking
        return self._reasoning.as_fields() or ({"reasoning_content": thinking} if thinking else {})

    def _written(self) -> str:
        return "".join([*self._pieces, *(call.name + call.arguments for call in self._calls)])

    def _reported(self, name: str) -> int:
        value = self._usage.get(name)
        return value if isinstance(value, int) and 0 < value < 2**31 else 0

    def _read(self, chunk: Json) -> str:
        if error := chunk.get("error"):
            raise faults.refusal(500, str(error))
        if usage := chunk.get("usage"):
            details = [usage.get(f"{part}_tokens_details") or {} for part in ("prompt", "completion")]
            self._usage = {**usage, **details[0], **details[1]}
        if not chunk.get("choices"):
            return ""
        choice = chunk["choices"][0]
        whole = choice.get("message")
        part = whole or choice.get("delta") or {}
        self._finish_reason = (
            self._finish_reason or choice.get("finish_reason") or ("stop" if whole else None)
        )
        self._reasoning.add(part)
        for position, fragment in enumerate(part.get("tool_calls") or ()):
            self._extend_call(position if whole else fragment.get("index", position), fragment)
        return part.get("content") or part.get("refusal") or ""

    def _extend_call(self, index: int, fragment: Json) -> None:
        function = fragment.get("function") or {}
        id, name = str(fragment.get("id") or ""), str(function.get("name") or "")
        call = self._open_calls.get(index)
        # Some servers give parallel calls one index, and tell them apart by id alone.
        if call is None or (name and id and call.id and id != call.id):
            self._calls.append(call := _Call())
            self._open_calls[index] = call
        # The id and the name come once or are repeated; only the arguments come in fragments.
        call.id, call.name = id or call.id, name or call.name
        call.arguments += (arguments := function.get("arguments") or "")
        call.signatures |= {name: fragment[name] for name in _SIGNATURE_FIELDS if fragment.get(name)}
        self._size += len(arguments)
