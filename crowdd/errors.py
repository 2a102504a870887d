"""The errors that crowdd raises on purpose. Each message is fit to show to a user."""

import difflib
from collections.abc import Iterable

__all__ = ["CrowddError", "InputError", "PluginError", "SettingsError", "StoreError"]


class CrowddError(Exception):
    """The base of every error below."""


class SettingsError(CrowddError):
    """A project's settings are wrong, or ask a strategy for what it cannot do."""


class KindError(SettingsError):
    """A project's kind is not installed, or refuses its settings. Its stored data is whole."""


class InputError(CrowddError):
    """An event, a file or an argument cannot be used."""


class PluginError(CrowddError):
    """A strategy raised, or returned something that makes no sense."""


class StoreError(CrowddError):
    """Redis cannot be reached, or does not hold what was asked for."""


class ConflictError(StoreError):
    """What is stored does not allow what was asked for."""


def quoted(text: str, limit: int = 60) -> str:
    """Users' text as it goes into a message: in quotes, short, with no control characters."""
    short = text if len(text) <= limit else text[:limit] + "..."
    return '"' + "".join(c if c.isprintable() else repr(c)[1:-1] for c in short) + '"'


def one_of(known: Iterable[str], limit: int = 20) -> str:
    """A list of choices for a message."""
    names = [quoted(name)[1:-1] for name in known]
    return ", ".join(names[:limit]) + (", ..." if len(names) > limit else "")


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the near one, or else the choices."""
    names = list(known)
    typed = wrong[:100].lower()
    if len(longer := [name for name in names if name.startswith(f"{typed}_")]) > 1:
        return f"did you mean one of {one_of(longer)}?"
    if near := difflib.get_close_matches(typed, names[:1000], n=1):
        return f"did you mean {quoted(near[0])}?"
    return f"choose from {one_of(names)}" if names else "there are none"
