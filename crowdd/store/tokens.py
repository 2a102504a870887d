"""Tokens and sign-ins for `crowdd web`. Redis holds only the hash of each secret."""

import hashlib
import secrets
import time
from typing import Literal

import msgspec

from crowdd.errors import InputError, quoted
from crowdd.store import keys
from crowdd.store.connection import Server

Role = Literal["admin", "platform", "expert", "viewer"]
TRUSTED_SECONDS = 0.5  # A process may go this long without looking a secret up again.
SESSION_SECONDS = 12 * 3_600
_CODE_SECONDS = 3_600
_ID_LENGTH = 12


class Token(msgspec.Struct, frozen=True):
    """id is the start of the secret's hash. With a project, the token reaches no other."""

    id: str
    role: Role
    project: str | None
    name: str
    created: float


def digest(secret: str) -> str:
    """A secret has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create(server: Server, role: Role, project: str | None = None, name: str = "") -> str:
    """Returns the secret. The project need not exist yet."""
    if project is not None:
        keys.Keys(project)
    secret = f"crowdd_{secrets.token_urlsafe(32)}"
    token = Token(digest(secret)[:_ID_LENGTH], role, project, name, time.time())
    server.client.hset(keys.TOKENS, digest(secret), msgspec.json.encode(token))
    return secret


def listed(server: Server) -> list[Token]:
    found = [msgspec.json.decode(each, type=Token) for each in server.client.hvals(keys.TOKENS)]
    return sorted(found, key=lambda token: token.created)


def revoke(server: Server, id_or_secret: str) -> None:
    """Once this returns, no process accepts the token or a sign-in that was made with it."""
    for hashed in map(bytes.decode, server.client.hkeys(keys.TOKENS)):
        if id_or_secret == hashed[:_ID_LENGTH] or digest(id_or_secret) == hashed:
            server.client.hdel(keys.TOKENS, hashed)
            time.sleep(TRUSTED_SECONDS)
            return
    raise InputError(
        f"there is no token {quoted(id_or_secret, _ID_LENGTH)}; `crowdd token list` shows the ids"
    )


def find(server: Server, hashed: str | bytes | None) -> Token | None:
    stored = server.client.hget(keys.TOKENS, hashed) if hashed else None
    return stored and msgspec.json.decode(stored, type=Token)


def create_code(server: Server, secret: str) -> str:
    """A secret that signs in with this token once, and is good for nothing else."""
    code = secrets.token_urlsafe(32)
    server.client.set(keys.sign_in_code(digest(code)), digest(secret), ex=_CODE_SECONDS)
    return code


def redeem(server: Server, secret_or_code: str) -> tuple[str | bytes, Token] | None:
    """The token with its hash. A code is used up."""
    hashed = digest(secret_or_code)
    hashed = server.client.getdel(keys.sign_in_code(hashed)) or hashed
    token = find(server, hashed)
    return (hashed, token) if token else None


def sign_in(server: Server, hashed: str | bytes) -> str:
    """The secret of a new sign-in with this token."""
    session = secrets.token_urlsafe(32)
    server.client.set(keys.session(digest(session)), hashed, ex=SESSION_SECONDS)
    return session


def find_session(server: Server, hashed: str) -> Token | None:
    return find(server, server.client.get(keys.session(hashed)))


def sign_out(server: Server, hashed: str) -> None:
    server.client.delete(keys.session(hashed))
