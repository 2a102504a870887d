"""Prometheus metrics and a health check, served by the supervisor."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from crowdd.daemon.health import COUNTERS
from crowdd.daemon.supervisor import Supervisor
from crowdd.errors import InputError, StoreError
from crowdd.store import catalog, members
from crowdd.store.catalog import Status
from crowdd.store.connection import REDIS_ERRORS

PROJECT_GAUGES: dict[str, tuple[str, Callable[[Status], float]]] = {
    "lag": ("Entries not yet processed", lambda status: status.lag),
    "unread": ("Outputs not yet acknowledged", lambda status: status.unread),
    "halted": ("1 while its strategies cannot run", lambda status: bool(status.halted)),
    "lost_entries": ("Input that someone else trimmed unread", lambda status: status.lost_entries),
    "answers": ("Votes that count", lambda status: status.answers),
    "spent": ("Answers paid for", lambda status: status.spent),
    "open_tasks": ("Tasks that still take answers", lambda status: status.open),
    "in_flight": ("Queries that are out", lambda status: status.in_flight),
    "rejected": ("Events refused", lambda status: status.rejected),
}


class DaemonCollector(Collector):
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    def collect(self) -> Iterator[Metric]:
        children, healthy = self._supervisor.children, self._supervisor.is_healthy()
        yield GaugeMetricFamily("crowdd_healthy", "1 while Redis is reached and has room", healthy)
        yield GaugeMetricFamily(
            "crowdd_projects", "Projects served", sum(child.health.projects for child in children)
        )
        yield CounterMetricFamily(
            "crowdd_restarts",
            "Serving processes restarted",
            sum(child.restarts for child in children),
        )
        for name, text in COUNTERS.items():
            total = sum(getattr(child.health, name) for child in children)
            yield CounterMetricFamily(f"crowdd_{name}", text, total)
        statuses = self._statuses() if self._supervisor.reaches_redis() else []
        for name, (text, value) in PROJECT_GAUGES.items():
            gauge = GaugeMetricFamily(f"crowdd_project_{name}", text, labels=["project"])
            for status in statuses:
                gauge.add_metric([status.name], value(status))
            yield gauge

    def _statuses(self) -> list[Status]:
        """Only this daemon's projects are reported, so that sums over daemons are right."""
        server, found = self._supervisor.server, []
        ours = {child.member for child in self._supervisor.children}
        with suppress(*REDIS_ERRORS):
            alive = members.heartbeat(server)
            for name in members.project_names(server):
                if members.owner(name, alive) in ours:
                    with suppress(StoreError):
                        found.append(catalog.status(server, name, alive))
        return found


def serve_metrics(supervisor: Supervisor, host: str, port: int) -> ThreadingHTTPServer:
    collector = DaemonCollector(supervisor)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._reply(200, generate_latest(collector), CONTENT_TYPE_LATEST)
            elif path != "/health":
                self._reply(404, b"try /metrics or /health\n")
            elif supervisor.is_healthy():
                self._reply(200, b"ok\n")
            else:
                self._reply(503, b"starting, or Redis is unreachable or full\n")

        def log_message(self, format: str, *args: Any) -> None:
            pass

        def _reply(self, status: int, body: bytes, content_type: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    class Listener(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        listener = Listener((host, port), Handler)
    except OSError as error:
        raise InputError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    return listener
