"""Assembling a reply from OpenAI-style chunks, whichever back end they came from."""

from dataclasses import dataclass
from uuid import uuid4

from assistant.models import faults
from assistant.models.backend import Prices
from memory.errors import BadModelReply
from memory.model import Completion, Json, ModelRequest, ToolCall, Usage
from memory.text import clean
from memory.tokens import count_tokens

MAX_REPLY_CHARS = 1_000_000
"""Stops a server that ignores `max_tokens`. A chunk without text counts as one character."""


@dataclass(slots=True)
class _Call:
    id: str = ""
    name: str = ""
    arguments: str = ""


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

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._calls: dict[int, _Call] = {}
        self._usage: Json = {}
        self._finish_reason: str | None = None
        self._size = 0
        self._clean = _Cleaner()

    @property
    def has_text(self) -> bool:
        return any(self._pieces)

    def add(self, chunks: list[Json]) -> str:
        """Take chunks in, and return the text that they add."""
        try:
            text = "".join([self._read(chunk) for chunk in chunks])
        except (AttributeError, LookupError, TypeError):
            raise faults.garbled() from None
        self._size += len(chunks) + len(text)
        if self._size > MAX_REPLY_CHARS:
            raise faults.garbled()
        self._pieces.append(self._clean(text, final=self._finish_reason is not None))
        return self._pieces[-1]

    def finish(self, request: ModelRequest, prices: Prices) -> Completion:
        if self._finish_reason is None:
            raise faults.cut_short()
        text = "".join(self._pieces)
        calls = [
            ToolCall(
                clean(call.id) or f"call_{uuid4().hex}", clean(call.name), self._clean(call.arguments, True)
            )
            for call in self._calls.values()
        ]
        if not (text or calls):
            self._check_empty(request)
        written = text + "".join(call.name + call.arguments for call in calls)
        return Completion(text, self._count(request, written, prices), calls, self._finish_reason == "length")

    def _check_empty(self, request: ModelRequest) -> None:
        if self._finish_reason == "content_filter":
            raise faults.filtered()
        # Unless a limit explains it, this is what litellm makes of a body that is no stream.
        if self._finish_reason != "length" and not request.sampling.get("stop"):
            raise faults.Fault("sent an empty reply", BadModelReply.code, transient=True)

    def _read(self, chunk: Json) -> str:
        if error := chunk.get("error"):
            raise faults.refusal(500, str(error))
        if usage := chunk.get("usage"):
            self._usage = {**usage, **(usage.get("prompt_tokens_details") or {})}
        if not chunk.get("choices"):
            return ""
        choice = chunk["choices"][0]
        whole = choice.get("message")
        part = whole or choice.get("delta") or {}
        self._finish_reason = (
            self._finish_reason or choice.get("finish_reason") or ("stop" if whole else None)
        )
        for position, fragment in enumerate(part.get("tool_calls") or ()):
            self._extend_call(position if whole else fragment.get("index", position), fragment)
        return part.get("content") or part.get("refusal") or ""

    def _extend_call(self, index: int, fragment: Json) -> None:
        call = self._calls.setdefault(index, _Call())
        function = fragment.get("function") or {}
        arguments = function.get("arguments") or ""
        # The id and the name come once or are repeated; only the arguments come in fragments.
        call.id = str(fragment.get("id") or call.id)
        call.name = str(function.get("name") or call.name)
        call.arguments += arguments
        self._size += len(arguments)

    def _count(self, request: ModelRequest, written: str, prices: Prices) -> Usage:
        """The provider's figures, or our own count where it gave none."""

        def reported(name: str) -> int:
            value = self._usage.get(name)
            return value if isinstance(value, int) and 0 < value < 2**31 else 0

        read = reported("prompt_tokens") or request.count_tokens()
        output = reported("completion_tokens") or count_tokens(written)
        cached, stored = reported("cached_tokens"), reported("cache_creation_input_tokens")
        cost = (
            max(read - cached - stored, 0) * prices.input
            + cached * prices.cache_read
            + stored * prices.cache_write
            + output * prices.output
        )
        return Usage(1, read, output, cached, cost)
