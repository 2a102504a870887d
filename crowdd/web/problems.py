"""Every refusal has one shape: a code for programs, and a sentence for people."""

import time
from functools import lru_cache
from typing import Any, get_args

from litestar import Request, Response
from litestar.exceptions import HTTPException
from msgspec import Struct

from crowdd.daemon import logs
from crowdd.errors import ConflictError, CrowddError, PluginError, StoreError, one_of
from crowdd.store.connection import UnusableError
from crowdd.store.meta import NoProjectError
from crowdd.store.snapshots import DamagedError, NewerFormatError

CODES = {
    400: "invalid",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "too_large",
    429: "rate_limited",
    500: "internal",
    503: "unavailable",
}
# The first that fits gives the status.
_STATUSES: tuple[tuple[Any, int], ...] = (
    (ConflictError | DamagedError | NewerFormatError | PluginError, 409),
    (StoreError, 503),
    (CrowddError, 400),
)


class Problem(Struct, frozen=True):
    error: str
    message: str


class Refused(Exception):
    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code


def no_daemon(message: str) -> Refused:
    return Refused(503, message, "no_daemon")


def respond(request: Request[Any, Any, Any], error: Exception) -> Response[Problem]:
    if isinstance(error, HTTPException) and error.status_code != 500:
        given = dict(error.headers or {})
        error = Refused(error.status_code, _describe(request, error))
    else:
        given = {}
    status, problem, headers = refusal_for(error, request.scope["path"])
    return Response(
        problem, status_code=status, headers=given | headers, media_type="application/json"
    )


def refusal_for(error: Exception, path: str) -> tuple[int, Problem, dict[str, str]]:
    """The status, body and headers of the reply."""
    status, message, code = 500, str(error), None
    if isinstance(error, Refused):
        status, code = error.status, error.code
    elif isinstance(error, NoProjectError):
        status, message = 404, message.partition(";")[0]  # The rest is advice for a terminal.
    elif isinstance(error, UnusableError):
        # Where Redis is goes to the log, and to no caller.
        _log_once(message, minute=int(time.monotonic() // 60))
        status, message = 503, f"{error.brief}; try again"
    elif isinstance(error, CrowddError):
        status = next(status for kind, status in _STATUSES if isinstance(error, kind))
    if status == 500:
        # The query is left out of the log, since it may name a worker.
        logs.error("a request failed", error, path=path)
        message = "crowdd failed on this request; its log has the cause"
    headers = {}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if status in (429, 503):
        headers["Retry-After"] = "1"
    return status, Problem(code or CODES.get(status, "invalid"), message), headers


@lru_cache(maxsize=16)
def _log_once(cause: str, minute: int) -> None:
    logs.warning("requests are refused", cause=cause)


def _describe(request: Request[Any, Any, Any], error: HTTPException) -> str:
    if error.status_code == 413:
        most = request.route_handler.resolve_request_max_body_size()
        return f"the body may hold {most:,} bytes at most; split it"
    if error.status_code == 404:
        return "there is no such route; /openapi.json lists them"
    if error.status_code == 405:
        return f"this route does not take {request.method}; /openapi.json has its methods"
    if isinstance(error.extra, list):
        if [each["message"] for each in error.extra] == ["'data'"]:
            return "the request needs a body of JSON"
        return "; ".join(_fault(request, each.get("key"), each["message"]) for each in error.extra)
    return error.detail


def _fault(request: Request[Any, Any, Any], key: str | None, message: str) -> str:
    parameter = request.route_handler.parsed_fn_signature.parameters.get(key or "")
    if parameter and parameter.is_literal:
        message += f"; choose from {one_of(filter(None, get_args(parameter.annotation)))}"
    elif "matching regex" in message:  # Only an output's entry has a pattern.
        message = "expected an output's `entry`, such as 1735689600000-0, and not its `id`"
    return f"{'body' if key in (None, 'data') else key}: {message}"
