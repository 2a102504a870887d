"""Run the application on a socket: for `crowdd web`, or in a thread for the demo and tests."""

import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn

from crowdd.errors import CrowddError
from crowdd.registry import installed
from crowdd.store import tokens
from crowdd.store.embedded import reach
from crowdd.store.tokens import Role
from crowdd.web.app import create_app, with_headers
from crowdd.web.config import Config
from crowdd.web.intake import with_quick_events
from crowdd.web.services import Services

_GRACE_SECONDS = 10


class _Server(uvicorn.Server):
    services: Services

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.services.waiting.stopping = True  # Long polls and streams end now.
        await super().shutdown(sockets)


class Web:
    """The socket takes connections from the start, and they are served once `serve` runs."""

    def __init__(self, services: Services, listener: socket.socket) -> None:
        self.services, self._listener = services, listener
        host, port = listener.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self.app = create_app(services)
        self._server = _Server(
            uvicorn.Config(
                with_headers(with_quick_events(self.app)),
                # A query may name a worker, and an erasure cannot reach a log.
                access_log=False,
                log_config=None,
                server_header=False,
                ws="none",
                timeout_keep_alive=75,
                timeout_graceful_shutdown=_GRACE_SECONDS,
            )
        )
        self._server.services = services

    def serve(self) -> None:
        """Serve until `stop` or, in the main thread, a signal."""
        if threading.current_thread() is threading.main_thread():
            # uvicorn raises the signal again once it has stopped, which would skip all clean-up.
            signal.signal(signal.SIGTERM, lambda *_: self.stop())
            # A request takes the interpreter lock many times, and a refresh may be holding it.
            sys.setswitchinterval(0.0001)
        # Loading the plugins takes long enough for the first page to show it.
        installed()
        self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True

    def token(self, role: Role = "admin", project: str | None = None) -> str:
        with self.services.server.plain_errors():
            return tokens.create(self.services.server, role, project)

    def sign_in_link(self, role: Role = "admin", project: str | None = None) -> str:
        """A link that signs a browser in once, within an hour."""
        with self.services.server.plain_errors():
            code = tokens.create_code(self.services.server, self.token(role, project))
        return f"{self.url}/#code={code}"


@contextmanager
def opened(redis_url: str | None, host: str, port: int, config: Config) -> Iterator[Web]:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2_048)
    except OSError as error:
        raise CrowddError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, reach(redis_url) as server, closing(Services(server, config)) as services:
        yield Web(services, listener)


@contextmanager
def running(
    redis_url: str | None, host: str = "127.0.0.1", port: int = 0, config: Config | None = None
) -> Iterator[Web]:
    """Serve in a thread until the block ends. Port 0 takes a free one."""
    with opened(redis_url, host, port, config or Config()) as web:
        thread = threading.Thread(target=web.serve, name="crowdd-web", daemon=True)
        thread.start()
        try:
            yield web
        finally:
            web.stop()
            thread.join()
