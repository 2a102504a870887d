"""Signing in and out."""

from litestar import Response, delete, get, post
from msgspec import Struct

from crowdd.store import tokens
from crowdd.store.tokens import Role, Token
from crowdd.web import access
from crowdd.web.problems import Refused
from crowdd.web.services import Call, services_of


class Me(Struct, frozen=True):
    """project is the one that the token is limited to, and projects are those that it reaches."""

    role: Role
    name: str
    project: str | None
    projects: list[str]


@get("/v1/me", opt=access.ANYONE)
async def me(request: Call) -> Me:
    """What the caller's token may reach."""
    return await _described(request, access.caller_of(request).token)


# It checks the token itself, since it alone takes a one-use code too.
@post("/v1/session", opt={**access.OPEN, "needs_token": True}, status_code=200)
async def sign_in(request: Call) -> Response[Me]:
    """Exchange a bearer token for a cookie that lasts 12 hours."""
    gate, secret = access.gate_of(request), access.bearer_of(request)
    if not secret or (found := await gate.look_up(tokens.redeem, secret)) is None:
        raise Refused(401, access.UNKNOWN_TOKEN)
    services, (hashed, token) = services_of(request), found
    gate.count(token, is_platform=False)
    session = await services.quick(tokens.sign_in, services.server, hashed)
    response = Response(await _described(request, token))
    response.set_cookie(
        access.COOKIE,
        session,
        max_age=tokens.SESSION_SECONDS,
        httponly=True,
        samesite="strict",
        # Behind a proxy, the browser's own word is what tells that it speaks TLS.
        secure=request.url.scheme == "https"
        or request.headers.get("origin", "").startswith("https:"),
    )
    return response


@delete("/v1/session", opt=access.ANYONE)
async def sign_out(request: Call) -> Response[None]:
    """End the sign-in that the cookie names."""
    services, caller = services_of(request), access.caller_of(request)
    await services.quick(tokens.sign_out, services.server, caller.secret)
    access.gate_of(request).forget(caller)
    response = Response(None, status_code=204)
    response.delete_cookie(access.COOKIE)
    return response


async def _described(request: Call, token: Token) -> Me:
    services = services_of(request)
    names = await services.quick(services.client.projects)
    own = [name for name in names if token.project in (None, name)]
    return Me(token.role, token.name, token.project, own)


ROUTES = [me, sign_in, sign_out]
