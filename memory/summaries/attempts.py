"""Telling text that a model cannot summarise from a model that cannot summarise anything just now.

The error alone does not say: a content filter and a wrong setting can both give a plain 400. So after a
failure the same task is tried on harmless text. Only if that goes through is the text to blame.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from memory.errors import BadModelReply, ContentRefused, ContextOverflow, ModelError
from memory.llm.model import Json
from memory.llm.tokens import clip
from memory.store.tables import Message
from memory.summaries.results import CompactionResults

CONTROL_SIZE = 3
"""A control text is as long as this many summaries, so that a model must really shorten it."""

_REFUSED: Json = {"refused": True}
# A gateway's moderation or firewall answers 403, as it does to a wrong key.
_REJECTIONS = ("model_rejected", "model_auth", "model_out_of_room")
_SERVER_FAILURES = ("model_unavailable", "model_timeout")
_HARMLESS = "In week {0} the garden club met at the library, planted {0} rows of beans and tidied the shed. "


def harmless_text(tokens: int) -> str:
    """Return up to `tokens` of text that any working model can summarise."""
    return clip("".join(map(_HARMLESS.format, range(2, tokens // 10))), tokens)


@dataclass(frozen=True, slots=True)
class Attempts:
    """Makes compaction's model calls, stores their results, and finds out when the text is to blame."""

    results: CompactionResults | None = None
    is_stalled: bool = False
    """Whether the work keeps failing, so that the text may be to blame even for a server error."""

    async def ask(
        self,
        key: str,
        call: Callable[[], Awaitable[Json]],
        control: Callable[[], Awaitable[object]] | None,
        sources: Sequence[Message] = (),
    ) -> Json | None:
        """Return the result of `call`, or None if the model cannot do this text.

        Either is stored under `key`, and reused. `control` does the same task on harmless text. A failure
        that the text did not cause is raised. Without a control there is one try, and its None is no reason
        to leave the text out.
        """
        for check in (control, None):
            if self.results and (kept := await self.results.get(key)):
                return None if kept == _REFUSED else kept
            try:
                result = await call()
                break
            except ModelError as error:
                if not self._may_be_about_the_text(error):
                    raise
                result = _REFUSED
                if check:
                    await check()
                # Any other failure may have been chance, or an outage that ended just before the control.
                if not check or isinstance(error, ContentRefused | ContextOverflow):
                    break
        if self.results:
            await self.results.put(key, result, sources)
        return None if result is _REFUSED else result

    def _may_be_about_the_text(self, error: ModelError) -> bool:
        return (
            isinstance(error, BadModelReply | ContextOverflow)
            or error.code in _REJECTIONS
            or (self.is_stalled and error.code in _SERVER_FAILURES)
        )
