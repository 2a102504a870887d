"""Who is calling, whether they may, and how often. Every request passes here before its body."""

import time
from typing import Any, NamedTuple

from crowdd.store import tokens
from crowdd.store.tokens import Role, Token
from crowdd.web import config
from crowdd.web.problems import Refused
from crowdd.web.services import Call, Services

COOKIE = "crowdd_session"
CONSOLE_HEADER = "X-Crowdd-Console"
_MOST_REMEMBERED = 10_000

# A route gives one of these as its `opt`. One that gives none is closed to all.
OPEN = {"roles": None}
ANYONE = {"roles": ("admin", "platform", "expert", "viewer")}
READERS = {"roles": ("admin", "platform", "viewer")}
WRITERS = {"roles": ("admin", "platform")}
EXPERTS = {"roles": ("admin", "expert")}
ADMINS = {"roles": ("admin",)}
PLATFORM_RATE = {"platform_rate": True}


class Caller(NamedTuple):
    """secret is the hash of the token or of the sign-in, whichever the request came with."""

    token: Token
    secret: str
    has_cookie: bool

    def reaches(self, project: str) -> bool:
        return self.token.project in (None, project)

    def require(self, project: str) -> None:
        if not self.reaches(project):
            raise Refused(403, f"this token is for project {self.token.project} alone")


class Gate:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._known: dict[tuple[str, bool], tuple[Token, float]] = {}
        self._busy_until: dict[tuple[str, bool], float] = {}

    async def guard(self, request: Any, handler: Any) -> None:
        roles: tuple[Role, ...] | None = handler.opt.get("roles", ())
        if roles is None:
            return
        request.scope["auth"] = caller = await self.identify(request)
        self.count(caller.token, "platform_rate" in handler.opt)
        # Another site cannot set a header without a preflight, and no preflight is granted.
        if caller.has_cookie and request.method != "GET" and CONSOLE_HEADER not in request.headers:
            raise Refused(403, f"a request with the cookie needs the header {CONSOLE_HEADER}: 1")
        if not roles:
            raise Refused(403, "this route is closed to all; /openapi.json lists the others")
        if caller.token.role not in roles:
            needed = " or ".join(roles)
            raise Refused(403, f"this is for the role {needed}, not {caller.token.role}")
        if "name" in request.path_params:
            caller.require(request.path_params["name"])

    def remembered(self, authorization: bytes) -> Token | None:
        """The token of this header, if it is trusted without asking Redis."""
        scheme, _, secret = authorization.decode("latin-1").partition(" ")
        token, trusted_until = self._known.get((tokens.digest(secret), False), (None, 0.0))
        return token if scheme.lower() == "bearer" and time.monotonic() < trusted_until else None

    async def identify(self, request: Call) -> Caller:
        has_cookie = "authorization" not in request.headers
        secret = request.cookies.get(COOKIE) if has_cookie else bearer_of(request)
        if not secret:
            raise Refused(401, "send the header `Authorization: Bearer TOKEN`, or sign in")
        key, now = (tokens.digest(secret), has_cookie), time.monotonic()
        token, trusted_until = self._known.get(key, (None, 0.0))
        if now >= trusted_until:
            token = await self.look_up(tokens.find_session if has_cookie else tokens.find, key[0])
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            if token is not None:
                self._known[key] = token, now + tokens.TRUSTED_SECONDS
        if token is None:
            raise Refused(401, "the sign-in has ended" if has_cookie else UNKNOWN_TOKEN)
        return Caller(token, *key)

    async def look_up(self, find: Any, secret: str) -> Any:
        return await self._services.quick(find, self._services.server, secret)

    def forget(self, caller: Caller) -> None:
        self._known.pop((caller.secret, caller.has_cookie), None)

    def count(self, token: Token, is_platform: bool) -> None:
        limits, now = self._services.config, time.monotonic()
        rate = limits.platform_rate if is_platform else limits.rate
        until = max(self._busy_until.get((token.id, is_platform), 0.0), now) + 1 / rate
        if until > now + config.BURST_SECONDS:
            raise Refused(429, f"a token may make {rate:,} such requests a second; slow down")
        self._busy_until[token.id, is_platform] = until


UNKNOWN_TOKEN = "the token is unknown or revoked; `crowdd token create` makes one"


def bearer_of(request: Call) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def gate_of(request: Call) -> Gate:
    gate: Gate = request.app.state.gate
    return gate


def caller_of(request: Call) -> Caller:
    caller: Caller = request.scope["auth"]
    return caller
