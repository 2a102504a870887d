"""Decide what is to blame when a serving process dies, so that it is not restarted for ever."""

import enum

import msgspec
from msgspec import Struct

from crowdd.daemon.health import SharedHealth

MEMORY_SECONDS = 600.0  # Older deaths do not count towards a crash loop.
LOOP_DEATHS = 3  # This many deaths make a crash loop.
LONGEST_DELAY_SECONDS = 30.0


class Remedy(enum.Enum):
    RETRY = "retry"  # Halt the project, and try its strategies in other processes.
    AWAIT_SETTINGS = "await settings"  # Halt it, and try them only after a change of settings.
    SET_ASIDE = "set aside"  # Do not even load it.


class Blame(Struct, frozen=True):
    """A project ended a serving process. head is where it was then, or "" if that is unknown."""

    head: str
    cause: str
    remedy: Remedy
    is_stored: bool = False  # If so, a later process has marked the project as halted.


class CrashHistory:
    """The deaths of one serving process and its successors, and what each successor must avoid."""

    def __init__(self) -> None:
        self.projects: dict[str, Blame] = {}
        self.plugins: dict[str, str] = {}  # These cannot be loaded, for the reasons given.
        self._blamed_at: dict[str, list[float]] = {}
        self._unexplained_at: list[float] = []
        self._place = (b"", b"", b"")
        self._deaths_in_place = 0

    def record(self, health: SharedHealth, what: str, from_outside: bool, now: float) -> str | None:
        """Note a death, and return the project that it halts, if any.

        from_outside says that an operator or the kernel may have caused it, so that it counts
        against a strategy only when it happens again at the same place.
        """
        self._update_earlier_blames(health, now)
        place = (health.plugin, health.project, health.head)
        self._deaths_in_place = self._deaths_in_place + 1 if place == self._place else 1
        self._place = place
        project, head = _text(health.project), _text(health.head)
        is_guilty = health.in_call and (not from_outside or self._deaths_in_place > 1)
        if is_guilty and health.plugin:
            self.plugins[_text(health.plugin)] = f"loading it {what}"
            self._unexplained_at.clear()
            return None
        if is_guilty:
            self._unexplained_at.clear()
            return self._halt(project, head, f"{_text(health.strategy)} {what}", now)
        if project and self._deaths_in_place >= LOOP_DEATHS:
            self._unexplained_at.clear()
            cause = (
                f"serving it {what}, {self._deaths_in_place} times at the same place; its input "
                "waits until its settings change or the daemon is restarted"
            )
            self.projects[project] = Blame(head, cause, Remedy.SET_ASIDE)
            return project
        self._unexplained_at = [*_recent(self._unexplained_at, now), now]
        if health.suspect_project and len(self._unexplained_at) >= LOOP_DEATHS:
            cause = (
                f"{_text(health.suspect_strategy)} was the last code of a plugin to run before "
                f"the serving process died, for the last of {len(self._unexplained_at)} times"
            )
            return self._halt(_text(health.suspect_project), "", cause, now)
        return None

    def restart_delay(self, now: float) -> float:
        """Zero, unless the process keeps dying for no known cause."""
        excess = len(_recent(self._unexplained_at, now)) - LOOP_DEATHS
        return min(2.0 ** min(excess, 10), LONGEST_DELAY_SECONDS) if excess >= 0 else 0.0

    def _halt(self, project: str, head: str, cause: str, now: float) -> str:
        times = self._blamed_at[project] = [*_recent(self._blamed_at.get(project, []), now), now]
        remedy = Remedy.RETRY
        if len(times) >= LOOP_DEATHS:
            remedy = Remedy.AWAIT_SETTINGS
            cause += "; it is tried again only after `crowdd project resume` or new settings"
        self.projects[project] = Blame(head, cause, remedy)
        return project

    def _update_earlier_blames(self, health: SharedHealth, now: float) -> None:
        for project, blame in list(self.projects.items()):
            if blame.remedy is Remedy.RETRY and not _recent(self._blamed_at[project], now):
                del self.projects[project]
            elif health.blames_stored:
                self.projects[project] = msgspec.structs.replace(blame, is_stored=True)


def _recent(times: list[float], now: float) -> list[float]:
    return [time for time in times if time > now - MEMORY_SECONDS]


def _text(field: bytes) -> str:
    """A field of fixed size may end in the middle of a character."""
    return field.decode(errors="replace")
