"""The process that holds the embedded model. It reads a JSON line of settings, and ends when its input does.

It writes JSON lines too: any number with a `notice`, then one with the server's `url` or with an `error`.
"""

import json
import os
import signal
import sys
import threading
from pathlib import Path

from memory.llm.model import Json


def main() -> None:
    # llama.cpp may log to standard output. That now goes to standard error, and only reports use the pipe.
    pipe = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def report(status: Json) -> None:
        print(json.dumps(status), file=pipe, flush=True)

    settings = json.loads(sys.stdin.readline())
    orphan_watch = threading.Thread(target=_exit_when_input_closes, daemon=True)
    orphan_watch.start()
    # No Python runs while llama.cpp loads, so only the default action lets Ctrl-C end that.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        from assistant.models.embedded import loading

        file = loading.as_gguf(Path(settings.pop("model")), lambda notice: report({"notice": notice}))
        server, abilities = loading.serve(file, **settings)
    except (ImportError, OSError, ValueError, LookupError, RuntimeError) as error:
        report({"error": str(error).partition("\n")[0]})
        os._exit(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # From now on, the server first lets its replies finish.
    report({"url": server.listening_address, "abilities": abilities})
    orphan_watch.join()


def _exit_when_input_closes() -> None:
    sys.stdin.read()
    os._exit(0)  # Without waiting for a prompt that is being read.


if __name__ == "__main__":
    main()
