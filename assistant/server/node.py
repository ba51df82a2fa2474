"""One server process: it opens the service before it listens, and drains replies before it stops."""

import asyncio
import signal
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from types import FrameType

import uvicorn

from assistant import limits
from assistant.access.tokens import Tokens
from assistant.server.app import create_app
from assistant.server.gate import uncached
from assistant.server.protocol import BoundedHttp
from assistant.service import Service, open_service
from assistant.settings import Settings
from assistant.upkeep import SWEEP_SECONDS
from memory.errors import InvalidInput

_THREADS = 64
"""Most of them only wait for a worker process. With the default few, those would hold up other turns."""


class Node(uvicorn.Server):
    """A uvicorn server that owns the service and, if Slack is configured, the connection to it."""

    service: Service

    def __init__(self, settings: Settings, on_ready: Callable[[], None] = lambda: None) -> None:
        self.app = create_app(settings)
        self._settings = settings
        self._on_ready = on_ready
        self._stack = AsyncExitStack()
        config = uvicorn.Config(
            uncached(self.app),
            http=BoundedHttp,
            ws="websockets-sansio",
            ws_max_size=limits.FRAME_BYTES,
            ws_per_message_deflate=False,
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        slack_tokens = self._settings.slack_tokens
        async with AsyncExitStack() as stack:
            self.service = self.app.state.service = await stack.enter_async_context(
                open_service(self._settings)
            )
            tokens = self.app.state.tokens = Tokens(
                self.service.keys,
                self.service.database,
                self.service.hub,
                admits_visitors=self._settings.visitors,
            )
            self.service.upkeep.every(SWEEP_SECONDS, tokens.sweep)
            if slack_tokens:
                from assistant.slack.app import open_slack

                await stack.enter_async_context(open_slack(self.service, *slack_tokens))
            await super().startup(sockets)
            self._stack = stack.pop_all()
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn closes websockets at once, so replies must end before it is asked to.
        async with self._stack:
            for server in self.servers:
                server.close()
            await self.service.queues.drain(limits.DRAIN_SECONDS)
            await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Begin a graceful stop on a signal, or exit at once during start-up or on a second Ctrl-C.

        Exiting at once is as safe as a crash.
        """
        if not self.started or (self.should_exit and sig == signal.SIGINT):
            signal.signal(sig, signal.SIG_DFL)
            signal.raise_signal(sig)
        self.should_exit = True


def reserve_port(host: str, port: int) -> socket.socket:
    """Bind without listening, so that a taken port is reported before a model takes minutes to load."""
    # asyncio sets TCP_NODELAY only if the protocol is named. Without it, small responses wait 40 ms.
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InvalidInput(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port."
        ) from None
    return listener
