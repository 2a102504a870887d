"""Work that is done on a copy of a project, in another process, and brought back."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from crowdd.engine import dispatch, stopping, verification
from crowdd.engine.agenda import Agenda
from crowdd.engine.beliefs import Fit
from crowdd.engine.calibration import Calibration
from crowdd.engine.evidence import change_of, votes_since
from crowdd.engine.project import Pace, Project
from crowdd.engine.records import Record


class Thought(NamedTuple):
    """All that Project.think changes."""

    records: list[Record]
    beliefs: dict[str, Any] | None
    calibration: Calibration | None
    agenda: Agenda
    caches: dict[str, dict[str, Any]]


def think(copy: Project, pace: Pace) -> Thought:
    known = len(copy.step.records)
    copy.think(pace)
    return Thought(
        copy.step.records[known:],
        copy.beliefs.dump(),
        copy.beliefs.calibration,
        copy.agenda,
        {hook: strategy.cache for hook, strategy in copy.toolkit.strategies.items()},
    )


def take_over(project: Project, thought: Thought) -> None:
    """Make a project, untouched since it was copied, as if it had done the thinking itself."""
    for record in thought.records:
        project.record(record)
    project.waiting.clear()
    project.ledger.touched.clear()
    project.ledger.roster_changed = False
    project.beliefs.restore(thought.beliefs)
    project.beliefs.calibration = thought.calibration
    project.agenda = thought.agenda
    for hook, cache in thought.caches.items():
        project.toolkit.strategies[hook].cache = cache


def rehearse(copy: Project, feed_waiting_input: Callable[[], object]) -> Fit:
    """Call each strategy that the project uses, to learn whether a halt is over.

    The input that waits is tried too, since it may be what the strategy failed on. The fit that
    is returned is from before it.
    """
    fit = copy.beliefs.fit(copy.toolkit)
    copy.adopt(deepcopy(fit))
    feed_waiting_input()
    copy.think(Pace())
    ledger, toolkit = copy.ledger, copy.toolkit
    turn = copy.look(refit=False)
    tasks = np.flatnonzero(ledger.tasks.present.values)[: dispatch.SHORTLIST]
    if toolkit.incremental:
        nothing = votes_since(ledger, ledger.answers.size)
        toolkit.update(copy.beliefs.belief, turn.evidence, nothing, turn.rng)
    elif len(tasks):
        toolkit.rescore(copy.beliefs.belief, turn.evidence, change_of(ledger, tasks))
    if len(tasks):
        stopping.judge(turn, tasks)
    askable = np.flatnonzero(ledger.tasks.open_mask())[: dispatch.SHORTLIST]
    if ledger.settings.dispatch != "open":
        askable = askable[~ledger.offers.nobody_left(askable)]
    if len(askable):
        [pick] = toolkit.select_tasks(turn.view(), askable, 1, turn.rng)
        if ledger.settings.dispatch == "push":
            workers = ledger.offers.eligible_workers(pick.task)
            toolkit.select_worker(turn.view(), pick, workers, turn.rng)
    if ledger.settings.verification_budget:
        verification.most_worth_verifying(turn, 1)
    return fit
