"""A project at a glance, with what in it needs a person. It needs no copy of the project."""

from typing import Literal

from msgspec import Struct

from crowdd.files.text import counted
from crowdd.store.catalog import Status
from crowdd.store.keys import Keys
from crowdd.web.services import Services

_SHORTFALLS = {
    "budget": "The budget ran out before the work was done; raise it to go on.",
    "no_workers": "Some tasks have no worker left to answer them; add workers.",
    "unverifiable": "Experts have skipped so many tasks that the target cannot be proved.",
}

# By how a warning of the status starts, a code and words for someone who has only the console.
_REWORDED = {
    "no daemon is running": (
        "no_daemon",
        "No daemon is running, so the project stands still. Whatever is sent to it is kept. "
        "Tell whoever runs crowdd.",
    ),
    "the order wants more answers": (
        "answers_wanted",
        "crowdd wants more answers, and no worker is asking for work. If no more will come, "
        "set the most answers in all to 0, to go on with the expert alone.",
    ),
    "work remains, but only benched workers": (
        "stalled",
        "Work remains, but only benched workers are left to do it. Add others, or restore some.",
    ),
}


class Attention(Struct, frozen=True):
    code: str
    message: str


class Overview(Struct, frozen=True):
    """commit changes whenever the daemon changes the project."""

    status: Status
    state: Literal["running", "paused", "finished", "halted"]
    commit: int
    attention: list[Attention]


def overview_of(services: Services, name: str) -> Overview:
    client, keys = services.server.client, Keys(name)
    # The commit is read first, so that a caller who goes by it never misses a change.
    commit = client.hget(keys.meta, "commit") or b""
    status = services.client.status(name)
    return Overview(
        status,
        "halted"
        if status.halted
        else "paused"
        if status.paused
        else "finished"
        if status.finished
        else "running",
        int(commit) if commit.isdigit() else 0,
        _attention(status, client.xlen(keys.rejects)),
    )


def _attention(status: Status, rejects: int) -> list[Attention]:
    found = []
    if status.halted:
        found.append(Attention("halted", f"The project is halted: {status.halted}"))
    if status.finished == "budget" and status.answer_budget == 0 and not status.target:
        # Nothing ran out: the project was told that no more answers would come.
        doubtful = f"The answers leave {counted(status.unresolved, 'task')} unresolved"
        found.append(Attention("unresolved", f"{doubtful}, and no more will be bought."))
    elif status.finished in _SHORTFALLS:
        found.append(Attention(status.finished, _SHORTFALLS[status.finished]))
    if waiting := status.verifications_requested:
        found.append(
            Attention("verifications", f"An expert is needed for {counted(waiting, 'task')}.")
        )
    if rejects:
        found.append(Attention("rejects", f"The project has refused {counted(rejects, 'event')}."))
    return [*found, *map(_from_warning, status.warnings)]


def _from_warning(warning: str) -> Attention:
    for start, (code, message) in _REWORDED.items():
        if warning.startswith(start):
            return Attention(code, message)
    return Attention("warning", f"{warning[0].upper()}{warning[1:]}.")
