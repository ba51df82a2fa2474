"""The process that holds the embedded model. It reads orders and writes answers, a JSON line each.

An order with `messages` starts a reply, and one with only an `id` stops it. It ends when its input does.
"""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mistralrs import ChatCompletionRequest, Runner

from assistant.models import faults, loading
from memory.errors import ModelError
from memory.model import ChatMessage, Json

_USAGE = ("prompt_tokens", "completion_tokens")
_Write = Callable[[Json], None]
_submitting = threading.Lock()
"""The engine runs requests side by side, but refuses one that arrives while it is taking in another."""


def main(folder: Path) -> None:
    write = _take_stdout()
    # No Python runs while the engine loads, so only the default action lets Ctrl-C end that.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        runner = loading.load(folder, lambda notice: write({"notice": notice}))
    except ModelError as error:
        write({"error": {"message": error.message, "code": error.code}})
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # From now on, the server first lets its replies finish.
    write({"window": runner.max_sequence_length()})
    wanted: set[int] = set()
    try:
        for order in map(json.loads, sys.stdin.buffer):
            if "messages" in order:
                wanted.add(order["id"])
                threading.Thread(target=_answer, args=(runner, wanted, write), kwargs=order).start()
            else:
                wanted.discard(order["id"])
    finally:
        os._exit(0)  # Without waiting for a prompt that is being read.


def _take_stdout() -> _Write:
    """The engine logs to standard output. That now leads to standard error, and only answers use the pipe."""
    pipe, writing = os.fdopen(os.dup(1), "w"), threading.Lock()
    os.dup2(2, 1)

    def write(answer: Json) -> None:
        with writing:
            print(json.dumps(answer), file=pipe, flush=True)

    return write


def _answer(
    runner: Runner, wanted: set[int], write: _Write, id: int, messages: list[ChatMessage], options: Json
) -> None:
    ending: Json = {}
    try:
        # The engine stops once its iterator is freed.
        for chunk in _generate(runner, messages, options):
            if id not in wanted:
                return
            write({"id": id, "chunk": chunk})
    except BaseException as error:  # noqa: BLE001 - a panic in the engine is no Exception
        rejected = faults.Fault("could not run the request", "model_rejected")
        ending = {"fault": vars(faults.overflow() if "sequence length" in str(error) else rejected)}
    write({"id": id} | ending)


def _generate(runner: Runner, messages: list[ChatMessage], options: Json) -> Iterator[Json]:
    stops = _StopSequences(options.pop("stop", None))
    request = ChatCompletionRequest(messages=messages, model="default", stream=True, **options)
    with _submitting:
        responses: Any = runner.send_chat_completion_request(request)
    for response in responses:
        choice = response.choices[0]
        text = stops.release(choice.delta.content or "", last=bool(choice.finish_reason))
        reason = "stop" if stops.reached else choice.finish_reason
        usage = {name: getattr(response.usage, name, 0) for name in _USAGE}
        yield {"choices": [{"delta": {"content": text}, "finish_reason": reason}], "usage": usage}
        if reason:
            return


class _StopSequences:
    """The engine's own matching misses a sequence that is part of a longer token."""

    def __init__(self, stop: str | Sequence[str] | None) -> None:
        self.reached = False
        self._sequences = list(filter(None, [stop] if isinstance(stop, str) else stop or ()))
        self._held = ""

    def release(self, piece: str, last: bool) -> str:
        """The text that is now known to come before any stop sequence."""
        text = self._held + piece
        if starts := [at for each in self._sequences if (at := text.find(each)) >= 0]:
            self.reached = True
            return text[: min(starts)]
        undecided = 0 if last else max(map(len, self._sequences), default=1) - 1
        end = max(len(text) - undecided, 0)
        self._held = text[end:]
        return text[:end]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
