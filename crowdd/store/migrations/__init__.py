"""Bring what an earlier release stored to the present format, one format at a time.

A migration works on plain values and names no class of the engine, so it never has to change.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from crowdd.store.migrations import from_1

State = dict[str, Any]


class Migration(NamedTuple):
    project: Callable[[State], State]  # It takes a snapshot, or the project inside a backup.
    step: Callable[[State], State]  # It takes an entry of the journal.


def _unchanged(state: State) -> State:
    return state


# The first leads from format 1 to format 2, and so on.
_MIGRATIONS = [
    Migration(from_1.project, from_1.step),
    # Format 3 only adds parts, events and settings, each of which has a default.
    Migration(_unchanged, _unchanged),
    # So does format 4, for answers that are values. A large belief may be stored by its cells.
    Migration(_unchanged, _unchanged),
]
FORMAT = len(_MIGRATIONS) + 1


def migrated_project(state: State, version: int) -> State:
    for migration in _MIGRATIONS[version - 1 :]:
        state = migration.project(state)
    return state


def migrated_step(step: State, version: int) -> State:
    for migration in _MIGRATIONS[version - 1 :]:
        step = migration.step(step)
    return step
