"""Real server processes that start quickly: each is forked from one that has done the imports."""

import multiprocessing
import os

from assistant.server.launch import launch
from assistant.settings import load_settings
from tests.support import eventually
from tests.support.server import ServerProcess

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])


class _Fork(_FORKS.Process):
    """A forked process with the methods of `Popen` that `ServerProcess` uses."""

    def poll(self):
        return self.exitcode

    def wait(self):
        self.join()


def _serve(environment, log):
    os.environ.update(environment)
    with log.open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    launch(load_settings())


class ForkedServer(ServerProcess):
    def spawn(self):
        self.process = _Fork(target=_serve, args=(self.environment, self.log), daemon=True)
        self.process.start()

    async def start(self):
        self.spawn()
        await eventually(self._is_ready, seconds=300)

    def signal(self, number):
        os.kill(self.process.pid, number)
