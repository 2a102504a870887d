"""The names of crowdd's keys. A project's keys share a hash tag, and so a cluster node."""

import re

from crowdd.errors import InputError, quoted

PROJECTS = "crowdd:projects"  # It is a set of names.
DAEMONS = "crowdd:daemons"  # It is a sorted set of serving processes, by last heartbeat.
CRASH_LOOP = "crowdd:crash-loop"  # It holds a warning while a serving process keeps dying.
TOKENS = "crowdd:tokens"  # It is a hash, by each token's own hash.


def session(hashed: str) -> str:
    return f"crowdd:session:{hashed}"


def sign_in_code(hashed: str) -> str:
    return f"crowdd:sign-in-code:{hashed}"


class Keys:
    def __init__(self, project: str) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,63}", project, re.ASCII):
            raise InputError(
                f"{quoted(project)} cannot name a project: use 1 to 64 letters, digits, "
                "_ . or -, and do not start with . or -"
            )
        self.prefix = f"crowdd:{{{project}}}:"
        self.input = self.prefix + "in"
        self.output = self.prefix + "out"
        self.meta = self.prefix + "meta"
        self.journal = self.prefix + "journal"
        self.rejects = self.prefix + "rejects"
        self.content = self.prefix + "content"
        self.claims = self.prefix + "claims"

    @property
    def fixed(self) -> list[str]:
        """The keys that every project has, in the order that the scripts expect."""
        return [self.meta, self.input, self.output, self.journal, self.rejects]

    def snapshot(self, name: str) -> str:
        return f"{self.prefix}snapshot:{name}"

    def work_request(self, hashed: str) -> str:
        return f"{self.prefix}work:{hashed}"


def position(entry: bytes) -> list[int]:
    """The id of a stream's entry, in a form that sorts."""
    return [int(part) for part in entry.split(b"-")]
