"""Telling text that a model cannot summarise from a model that cannot summarise anything just now.

The error alone does not say: a content filter and a wrong setting can both give a plain 400. So after a
failure the same task is tried on harmless text. Only if that goes through is the text to blame.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from memory.compaction_results import CompactionResults
from memory.errors import BadModelReply, ContentRefused, ContextOverflow, ModelError
from memory.model import Json
from memory.store.tables import Message

_REFUSED: Json = {"refused": True}
_REJECTIONS = ("model_rejected", "model_out_of_room")
_SERVER_FAILURES = ("model_unavailable", "model_timeout")


@dataclass(slots=True)
class Attempts:
    results: CompactionResults | None = None
    is_stalled: bool = False
    """The work keeps failing, so even a server error or a timeout may be the text's doing."""
    _control_has_passed: bool = field(default=False, init=False)

    async def ask(
        self,
        key: str,
        call: Callable[[], Awaitable[Json]],
        control: Callable[[], Awaitable[object]],
        sources: Sequence[Message] = (),
    ) -> Json | None:
        """The result of `call`, or None if the model cannot do this text. Either is kept under `key`.

        `control` does the same task on harmless text. A failure that is not the text's doing is raised.
        """
        for is_retry in (False, True):
            if self.results and (kept := await self.results.get(key)):
                return None if kept == _REFUSED else kept
            try:
                result = await call()
                break
            except ModelError as error:
                if not self._may_be_about_the_text(error):
                    raise
                result, is_certain = _REFUSED, isinstance(error, ContentRefused | ContextOverflow)
                if not is_retry and not (is_certain and self._control_has_passed):
                    await control()
                    self._control_has_passed = True
                # Anything else may have been chance, or an outage that ended just before the control.
                if is_certain:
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
