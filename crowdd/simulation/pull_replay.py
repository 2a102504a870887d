"""Play a history as a project runs by default: workers turn up, and crowdd picks their tasks."""

from collections.abc import Sequence

import numpy as np

from crowdd import events
from crowdd.errors import InputError
from crowdd.local import LocalProject
from crowdd.registry import Registry
from crowdd.settings import Settings
from crowdd.simulation.history import History

# One task in so many is out at once: a live crowd, too, works on many at a time.
_TASKS_PER_ARRIVAL = 20


def replay_pulled(
    history: History,
    settings: Settings,
    facts: Sequence[events.Inbound] = (),
    registry: Registry | None = None,
) -> LocalProject:
    """The project once no worker gets any more work. facts are sent after the tasks.

    Workers turn up at random, each as often as their share of the recorded answers, and can be
    given only the tasks that they did answer.
    """
    project = LocalProject(settings.changed({"dispatch": "pull", "max_in_flight": None}), registry)
    rng = np.random.default_rng(settings.seed)
    names = history.worker_names
    activity = np.bincount(history.votes.worker, minlength=len(names))
    index = {name: worker for worker, name in enumerate(names)}
    at_once = max(1, len(history.task_names) // _TASKS_PER_ARRIVAL)
    replies: list[events.Inbound] = [*history.offers(), *facts]
    spent = -1
    # A refit can reopen a task, so those who left look in again until none of them gets work.
    while spent < (spent := project.engine.ledger.votes.spent):
        weights = activity.astype(float)
        while weights.any():
            arrivals = rng.choice(len(names), at_once, p=weights / weights.sum())
            ready = [events.WorkerReady(names[worker]) for worker in arrivals.tolist()]
            outputs = project.send([*replies, *ready], now=0.0)
            replies = [reply for reply in map(history.reply, outputs) if reply]
            for output in outputs:
                if type(output) is events.Rejected:
                    raise InputError(output.reason)
                if type(output) is events.NoWork and not _may_ask_again(output):
                    weights[index[output.worker]] = 0
            if not replies:
                weights[arrivals] = 0
    return project


def _may_ask_again(refusal: events.NoWork) -> bool:
    return refusal.passed_over or (refusal.reason == "all_in_flight" and not refusal.benched)
