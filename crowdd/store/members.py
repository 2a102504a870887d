"""Which serving processes are alive, and which project is whose.

This only shares out the work. Safety rests on the check in each commit.
"""

from collections.abc import Sequence
from hashlib import blake2b

from crowdd.store import keys, scripts
from crowdd.store.connection import Server

DEAD_AFTER_SECONDS = 3.0


def heartbeat(server: Server, alive: Sequence[str] = ()) -> list[str]:
    """Say that these are alive, and return all that are."""
    members = server.run(scripts.HEARTBEAT, [keys.DAEMONS], DEAD_AFTER_SECONDS, *alive)
    return sorted(member.decode() for member in members)


def leave(server: Server, members: Sequence[str]) -> None:
    server.client.zrem(keys.DAEMONS, *members)


def report_crash_loop(server: Server, warning: str) -> None:
    """Have `status` show a warning, which lapses like a heartbeat."""
    server.client.set(keys.CRASH_LOOP, warning, ex=round(DEAD_AFTER_SECONDS))


def crash_loop(server: Server) -> str:
    warning: bytes = server.client.get(keys.CRASH_LOOP) or b""
    return warning.decode(errors="replace")


def owner(project: str, members: Sequence[str]) -> str | None:
    """By rendezvous hashing: when a member comes or goes, only its own projects move."""
    return max(members, key=lambda m: blake2b(f"{m} {project}".encode()).digest(), default=None)


def stored_names(server: Server) -> set[bytes]:
    """The projects, in the form that is quickest to compare."""
    return set(server.client.smembers(keys.PROJECTS))


def project_names(server: Server) -> list[str]:
    return sorted(name.decode() for name in stored_names(server))
