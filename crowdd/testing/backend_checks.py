"""The checks for inference backends alone."""

import numpy as np

from crowdd import events
from crowdd.engine.belief.evidence import change_of
from crowdd.plugin import FloatArray
from crowdd.settings import Settings
from crowdd.testing.common_checks import same
from crowdd.testing.findings import Outcome, Verdict
from crowdd.testing.samples import Crowd
from crowdd.testing.stage import Case, Stage


def provided_arrays(case: Case) -> None:
    provides = getattr(case.offer.strategy, "provides", ())
    if not provides:
        return
    stage = Stage(case)
    stage.start()
    ledger, labels = stage.project.ledger, len(stage.settings.label_names)
    shapes = {
        "types": (ledger.workers.size, len(stage.settings.all_expert_types)),
        "confusion": (ledger.workers.size, labels, labels),
        "joint": (3,) * len(stage.settings.features),
    }
    for name in shapes.keys() & provides:
        array = stage.project.beliefs.belief.arrays[name]
        if array.shape != shapes[name]:
            raise Verdict("failed", f"{name!r} has shape {array.shape}, not {shapes[name]}")
        totals = array.sum(axis=None if name == "joint" else -1)
        if (array < 0).any() or not np.allclose(totals, 1, atol=1e-4):
            raise Verdict("failed", f"{name!r} does not hold probabilities that sum to 1")


def follows_the_crowd(case: Case) -> None:
    # The last variant of a labeling project has labels that nobody gives.
    settings = [*case.variants.values()][-1 if case.kind == "labeling" else 0]
    stage = Stage(case, settings)
    crowd = stage.crowd
    if crowd.compares_items:
        _winner_comes_first(stage)
        return
    steps = (("a fit", crowd.tasks[:-1], True), ("an update or rescore", crowd.tasks[-1:], False))
    for step, tasks, refit in steps:
        stage.play(crowd.agreed(tasks), refit)
        now, kind = stage.project.update_belief(refit=False), stage.project.ledger.kind
        rows = np.array([now.ledger.tasks.index[task] for task in tasks])
        supposed = now.strategies, now.evidence, change_of(now.ledger, rows), now.values
        likeliest = now.beliefs.likeliest(_rows(stage, tasks), *supposed)
        for task, number in zip(tasks, likeliest.tolist(), strict=True):
            if not kind.is_right(now.values.form(number), kind.checked(crowd.truth(task), None)):
                label = now.values.text(number)
                agreed = f"every worker gave a task the label {crowd.truth(task)}"
                raise Verdict("warning", f"{agreed}, but after {step} the likeliest is {label}")


def _winner_comes_first(stage: Stage) -> None:
    stage.play(stage.crowd.agreed(["t0"]))
    step = stage.project.update_belief(refit=False)
    items = np.array([step.ledger.tasks.index[item] for item in ("t0", "t1")])
    winner, loser = map(step.values.plain, step.recommend(items).tolist())
    if not winner > loser:
        raise Verdict("warning", "every worker preferred one item, but its score is not higher")


def bystanders(case: Case) -> None:
    """Removed tasks and excluded workers stay in the evidence, as ones without votes."""
    crowd = Crowd(case.settings, case.registry)
    idle = crowd.added_tasks([f"t{number}" for number in range(30, 60)])
    idle += [events.WorkerAdd(f"w{number}") for number in range(30, 60)]
    facts = [*idle[::2], *crowd.history(), *idle[1::2]]
    _compare(case, facts, "failed", "tasks and workers without votes move")


def order_of_arrival(case: Case) -> None:
    if getattr(case.offer.strategy, "sequential", False):
        raise Verdict("skipped", "the backend is sequential")
    facts = Crowd(case.settings, case.registry).history()[::-1]
    _compare(case, facts, "warning", "the same answers in another order move")


def _compare(case: Case, facts: list[events.Inbound], outcome: Outcome, cause: str) -> None:
    history = Crowd(case.settings, case.registry).history()
    usual, other = _fitted(case, case.settings, history), _fitted(case, case.settings, facts)
    if same(usual, other):
        return
    if not same(usual, _fitted(case, case.settings.changed({"seed": 1}), history)):
        raise Verdict("skipped", "the backend draws random numbers")
    raise Verdict(outcome, f"{cause} a probability by {np.abs(usual - other).max():.2g}")


def _fitted(case: Case, settings: Settings, facts: list[events.Inbound]) -> FloatArray:
    stage = Stage(case, settings)
    stage.play(facts)
    return _rows(stage, stage.crowd.tasks)


def _rows(stage: Stage, tasks: list[str]) -> FloatArray:
    index = stage.project.ledger.tasks.index
    return stage.project.beliefs.belief.probabilities[[index[task] for task in tasks]]
