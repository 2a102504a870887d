"""Work that is done on a copy of a project, in another process, and brought back."""

import io
import pickle
from collections.abc import Callable
from copy import deepcopy

import numpy as np

from crowdd.engine.audit import rounds
from crowdd.engine.belief.beliefs import Fit
from crowdd.engine.belief.evidence import change_of, votes_since
from crowdd.engine.dispatch.placing import SHORTLIST
from crowdd.engine.project import Project
from crowdd.engine.step import LoadHints


def advance(copy: Project, hints: LoadHints) -> bytes:
    """Make a step on a copy. Returns what take_over needs: its records and its working state."""
    known = len(copy.step.records)
    copy.advance(hints)
    caches = {hook: strategy.cache for hook, strategy in copy.strategies.by_hook.items()}
    # The ledger stays behind. Whatever refers to it will refer to the project's own.
    places = {id(each): place for place, each in enumerate([copy.ledger, *copy.ledger.parts])}

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            return places.get(id(value))

    outcome = io.BytesIO()
    Pickler(outcome, pickle.HIGHEST_PROTOCOL).dump(
        (copy.step.records[known:], copy.working, caches)
    )
    return outcome.getvalue()


def take_over(project: Project, outcome: bytes) -> None:
    """Make a project, untouched since it was copied, as if it had made the step itself."""
    strategies = project.strategies

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return [project.ledger, *project.ledger.parts][place]

    records, project.working, caches = Unpickler(io.BytesIO(outcome)).load()
    project.record_all(records)
    project.waiting.clear()
    project.ledger.changes.mark_as_judged()
    for hook, cache in caches.items():
        strategies.by_hook[hook].cache = cache


def rehearse(copy: Project, feed_waiting_input: Callable[[], object]) -> Fit:
    """Call each strategy that the project uses, to learn whether a halt is over.

    The input that waits is tried too, since it may be what the strategy failed on. The fit that
    is returned is from before it.
    """
    fit = copy.beliefs.fit(copy.strategies)
    copy.adopt(deepcopy(fit))
    feed_waiting_input()
    copy.advance(LoadHints())
    ledger, strategies, belief = copy.ledger, copy.strategies, copy.beliefs.crowd
    step = copy.update_belief(refit=False)
    tasks = np.flatnonzero(ledger.tasks.present.values)[:SHORTLIST]
    if strategies.incremental:
        nothing = votes_since(ledger, ledger.answers.size)
        strategies.update(belief, step.evidence, nothing, step.rng)
    elif len(tasks):
        strategies.rescore(belief, step.evidence, change_of(ledger, tasks))
    if len(tasks):
        copy.goal.judge(step, tasks)
    copy.working.screening.rehearse(step)
    if ledger.verifications.budget:
        rounds.most_worth_verifying(step, 1)
    return fit
