"""Assembling a reply from OpenAI-style chunks, whichever back end they came from."""

from dataclasses import replace

from assistant.models import faults
from assistant.models.assembly.call_fragments import CallFragments
from assistant.models.assembly.reasoning import Reasoning
from assistant.models.assembly.think_tags import CLOSING, ThinkTags
from assistant.models.backend import Prices
from memory.errors import BadModelReply
from memory.llm.model import RESTART, Completion, Json, ModelRequest, Restart, Usage
from memory.llm.tokens import count_tokens
from memory.text import clean

MAX_REPLY_CHARS = 1_000_000
"""Stops a server that ignores `max_tokens`. A chunk without text counts as one character."""

_ABANDONED = ("error", "abort", "insufficient_system_resource")
"""The finish reasons of OpenRouter, vLLM and DeepSeek for a reply that they gave up on."""


class _StreamCleaner:
    """Cleans streamed text piece by piece.

    Servers that count in UTF-16 can split an emoji over two pieces, so its first half is held back.
    """

    def __init__(self) -> None:
        self._high_surrogate = ""

    def __call__(self, piece: str, final: bool = False) -> str:
        text, self._high_surrogate = self._high_surrogate + piece, ""
        if text.isprintable():
            return text
        if not final and "\ud800" <= text[-1] <= "\udbff":
            text, self._high_surrogate = text[:-1], text[-1]
        return clean(text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace"))


class ReplyAssembler:
    """Builds one attempt's reply from its chunks: the text, tool calls, reasoning and usage."""

    def __init__(self, request: ModelRequest, cap: int, prices: Prices, *, starts_inside: bool) -> None:
        self._request, self._cap, self._prices = request, cap, prices
        self._received: list[str] = []
        """Each chunk's text as it came, thinking included."""
        self._pieces: list[str] = []
        self._calls = CallFragments()
        self._reasoning = Reasoning()
        # A model that has been shown the tag may well be quoting it.
        is_quoted = any(CLOSING in (message.get("content") or "") for message in request.messages)
        self._tags = ThinkTags(may_lack_opening=not is_quoted, starts_inside=starts_inside)
        self._usage: Json = {}
        self._finish_reason: str | None = None
        self._was_cut_here = False
        self._size = self._chars = self._counted_chars = 0
        self._clean = _StreamCleaner()

    @property
    def has_begun(self) -> bool:
        return bool(self._received)

    @property
    def has_text(self) -> bool:
        return self._chars > 0

    @property
    def started_inside(self) -> bool:
        """Whether the reply began in the middle of a `<think>` block."""
        return self._tags.lacked_opening

    @property
    def has_thought(self) -> bool:
        """Whether the reply shows any sign that the model thought before it wrote."""
        if self._reasoning or self._tags.thinking or self._reported_count("reasoning_tokens"):
            return True
        # Some servers count thinking among the tokens written, and show no other sign of it.
        return self._reported_output() > 4 * count_tokens(self._output_text()) + 100

    def add(self, chunks: list[Json]) -> list[str | Restart]:
        """Add chunks to the reply, and return the new text to show.

        `RESTART` comes first if the text shown so far has turned out to be thinking.
        """
        first = len(self._received)
        try:
            for chunk in chunks:  # One by one, so that what came before an error is counted.
                self._received.append(self._read_chunk(chunk))
        except (AttributeError, LookupError, TypeError):
            raise faults.garbled() from None
        raw = "".join(self._received[first:])
        self._size += len(chunks) + len(raw)
        if self._size + self._calls.chars > MAX_REPLY_CHARS:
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
            self._finish_reason, self._was_cut_here = "length", True
        return spare < 0

    def thinking_used_up_cap(self, text_tokens: int) -> bool:
        """Return whether the reply reached its cap because thinking took the room meant for its text."""
        if self._finish_reason != "length":
            return False
        written = count_tokens(self._output_text().strip())
        return not written or (self.has_thought and written < text_tokens * 3 // 4)

    def finish(self, model: str) -> Completion:
        """Return the finished reply. Raises `Fault` if it is incomplete, filtered or empty."""
        if self._finish_reason is None or self._finish_reason in _ABANDONED:
            raise faults.cut_short()
        if not (self._pieces or self._calls) and self._reported_output() >= self._cap:
            self._finish_reason = "length"  # Gateways do not all say so.
        text = "".join(self._pieces)
        calls = [replace(call, arguments=self._clean(call.arguments, True)) for call in self._calls.joined()]
        if self._finish_reason == "content_filter" and (self._request.purpose != "reply" or not text):
            raise faults.filtered()
        # Unless a limit explains it, this is what litellm makes of a body that is no stream.
        if not (text or calls or self._finish_reason == "length" or self._request.sampling.get("stop")):
            raise faults.Fault("sent an empty reply", BadModelReply.code, transient=True)
        cut_off = self._finish_reason in ("length", "content_filter")
        return Completion(
            text, self.usage(), calls, cut_off, self._reasoning_fields() if calls else {}, model
        )

    def usage(self) -> Usage:
        """Return the tokens used and their cost, counting them here where the provider gave no figure."""
        prices = self._prices
        read = self._reported_count("prompt_tokens") or self._request.count_tokens()
        if self._request.tools and not self._reported_output():
            # litellm invents a figure for a stream that ended with nothing, and leaves the tools out of it.
            read = max(read, self._request.count_tokens())
        output = self._reported_output() or self._counted_output()
        cached, stored = (
            self._reported_count("cached_tokens"),
            self._reported_count("cache_creation_input_tokens"),
        )
        cost = (
            max(read - cached - stored, 0) * prices.input
            + cached * prices.cache_read
            + stored * prices.cache_write
            + output * prices.output
        )
        return Usage(1, read, output, cached, cost)

    def _reasoning_fields(self) -> Json:
        thinking = self._tags.thinking
        return self._reasoning.as_fields() or ({"reasoning_content": thinking} if thinking else {})

    def _output_text(self) -> str:
        return "".join(self._pieces) + self._calls.text

    def _counted_output(self) -> int:
        if self._finish_reason == "length" and not self._was_cut_here:
            return self._cap  # Thinking that was not shown is billed too.
        return count_tokens(clean(self._reasoning.text + "".join(self._received) + self._calls.text))

    def _reported_output(self) -> int:
        """Return the provider's count of output tokens, thinking included, or 0 if it gave none.

        Some servers leave thinking out of `completion_tokens`, and count it only in the total.
        """
        read = self._reported_count("prompt_tokens")
        return max(
            self._reported_count("completion_tokens"), read and self._reported_count("total_tokens") - read
        )

    def _reported_count(self, name: str) -> int:
        value = self._usage.get(name)
        return value if isinstance(value, int) and 0 < value < 2**31 else 0

    def _read_chunk(self, chunk: Json) -> str:
        """Record a chunk's usage, finish reason, reasoning and tool calls, and return its text."""
        if error := chunk.get("error"):
            raise faults.in_stream(error)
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
            self._calls.add(position if whole else fragment.get("index", position), fragment)
        if not isinstance(text := part.get("content") or part.get("refusal") or "", str):
            raise faults.garbled()
        return text
