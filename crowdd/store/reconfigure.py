"""Change a project's settings, and keep the stored ones equal to those in force.

A change is stored at once, but takes effect at its place in the input. All of it can be checked
beforehand except the limit on tasks times labels, since the input ahead of it may add tasks.
"""

from collections import deque
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import msgspec

from crowdd import limits
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.strategy_runner import StrategyRunner
from crowdd.errors import SettingsError
from crowdd.registry import Registry
from crowdd.relabeling import relabeled
from crowdd.settings import Settings
from crowdd.store import batches, catalog, scripts
from crowdd.store.connection import Server
from crowdd.store.keys import Keys, position
from crowdd.store.log import ProjectLog

_ENTRIES_PER_READ = 1_000


def configure(
    server: Server, name: str, changes: Mapping[str, Any], registry: Registry
) -> Settings:
    """Queue a change, and return the new settings. Raises SettingsError unless they will apply."""
    return _change(server, name, lambda settings: settings.changed(changes), changes, registry)


def relabel(server: Server, name: str, renames: Mapping[str, str], registry: Registry) -> Settings:
    """Queue a renaming or merging of labels in the same way."""
    return _change(server, name, partial(relabeled, renames=renames), ["renamed_labels"], registry)


def _change(
    server: Server,
    name: str,
    change: Callable[[Settings], Settings],
    changes: Collection[str],
    registry: Registry,
) -> Settings:
    entry = None
    while not entry:  # Another change may come first.
        stored, earlier = catalog.stored_settings(server, name)
        settings = change(earlier)
        settings.check_follows(earlier)
        if set(changes) != {"paused"}:  # A project whose plugin is gone can still be paused.
            StrategyRunner(settings, registry)
        names_labels = "labels" in changes or "confidence_by_label" in changes
        may_be_refused = names_labels and _is_too_large(limits.TASKS, settings)
        if may_be_refused:
            ledger, _ = _forecast(server, name, registry, _last_entry(server, name))
            if _is_too_large(ledger.tasks.size, settings):
                raise SettingsError(f"{_limit_message(ledger, settings)}; nothing was changed")
        entry = _queue(server, name, stored, settings)
    if may_be_refused:
        _confirm_labels(server, name, registry, entry, settings)
    return settings


def reconcile(server: Server, name: str, ledger: Ledger) -> Settings | None:
    """If the stored settings are not in force, store and queue what can be, and return that.

    They differ when their labels were refused, or when someone trimmed them from the input.
    """
    while True:
        stored, wanted = catalog.stored_settings(server, name)
        if wanted == ledger.settings:
            return None
        try:
            wanted.check_follows(ledger.settings)
            fits = not _is_too_large(ledger.tasks.size, wanted)
        except SettingsError:
            fits = False
        if not fits:
            wanted = batches.with_labels_of(ledger.settings, wanted.to_stored()) or ledger.settings
        if _queue(server, name, stored, wanted):
            return wanted


def _confirm_labels(
    server: Server, name: str, registry: Registry, entry: bytes, settings: Settings
) -> None:
    """Now that the change has its place in the input, its fate can be known exactly."""
    is_exact = False
    while not is_exact:
        ledger, is_exact = _forecast(server, name, registry, entry)
    if ledger.settings.labels[: len(settings.labels)] != settings.labels:
        reconcile(server, name, ledger)
        raise SettingsError(
            f"the project grew meanwhile, and {_limit_message(ledger, settings)}; "
            "its labels stay as they were, and `crowdd project show` gives the other settings"
        )


def _forecast(server: Server, name: str, registry: Registry, last: bytes) -> tuple[Ledger, bool]:
    """The ledger once the input is read up to an entry, and whether no input can be missing."""
    log = ProjectLog(server, name)
    project = log.load(registry)
    cursor = log.cursor
    if position(cursor) >= position(last):
        return project.ledger, True
    while position(cursor) < position(last):
        page = server.read({log.keys.input: cursor}, _ENTRIES_PER_READ).get(log.keys.input, [])
        if isinstance(page, Exception):
            raise page
        entries = deque(entry for entry in page if position(entry[0]) <= position(last))
        if not entries:
            break
        while entries:
            project.begin(0.0)
            cursor = batches.feed(project, entries, cursor).cursor
    # A daemon that moved on meanwhile has trimmed entries that the copy needed.
    return project.ledger, server.client.hget(log.keys.meta, "cursor") == log.cursor


def _queue(server: Server, name: str, stored: str, settings: Settings) -> bytes | None:
    """The id of the new entry, or None if the stored settings have changed."""
    encoded = msgspec.json.encode(settings.to_stored())
    entry: bytes | None = server.run(scripts.CONFIGURE, Keys(name).fixed, stored, encoded)
    return entry


def _last_entry(server: Server, name: str) -> bytes:
    newest = server.client.xrevrange(Keys(name).input, count=1)
    return newest[0][0] if newest else b"0-0"


def _is_too_large(tasks: int, settings: Settings) -> bool:
    return tasks * len(settings.label_names) > limits.CELLS


def _limit_message(ledger: Ledger, settings: Settings) -> str:
    return (
        f"{ledger.tasks.size:,} tasks times {len(settings.label_names):,} labels is over the "
        f"limit of {limits.CELLS:,}"
    )
