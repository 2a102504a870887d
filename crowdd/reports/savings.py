"""What the answers would have cost under crowdd's stopping rule, and what a certificate would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple, Self

import numpy as np

from crowdd.files.tasks import additions
from crowdd.local import LocalProject
from crowdd.plugin import IntArray
from crowdd.reports import sample
from crowdd.reports.findings import Findings
from crowdd.simulation.history import CurvePoint, History
from crowdd.simulation.pull_replay import replay_pulled
from crowdd.simulation.replay import Progress, history_of, replay

FEWEST_TASKS = 50  # Fewer tasks give no saving, and fewer truths no accuracy.
REPLAYED_ANSWERS = 15_000  # If the rule could buy more, a random sample of tasks is replayed.
FEW_LABELS, LEAST_SHARE = 100, 0.2  # More labels make each answer slower, so fewer are replayed.
OFFERED_ANSWERS = 50  # A replay chooses among so many of a task's answers.
SAMPLED_TRUTHS = 300  # A sample is topped up to so many tasks with a truth.
REPLAYS, FEWEST_REPLAYS = 5, 3
TARGETS = (0.9, 0.95)
WORTH_SAYING = 0.05
# A replay shows the stopping rule alone, whatever else the project was told to spend or prove.
_LIMITS = ("answer_budget", "verification_budget", "spend_limit", "target_accuracy", "paused")

Obstacle = Literal["no answers", "chance", "one answer", "few tasks", "steered"]


class Spread(NamedTuple):
    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(fmean(values), min(values), max(values))


class Run(NamedTuple):
    """One replay, in shares: of the answers, of the scored tasks, and of the replayed tasks."""

    bought: float
    accuracy: float
    ran_out: float  # The rule wanted another answer, and the history had none.


class Savings(NamedTuple):
    runs: list[Run]
    saved: Spread
    accuracy: Spread
    ran_out: float

    @property
    def is_real(self) -> bool:
        return self.saved.low > 0 and self.saved.mean >= WORTH_SAYING


class CertifiedCost(NamedTuple):
    target: float
    checks: Spread


@dataclass(frozen=True)
class Outlook:
    """All that replays tell. With no truth, savings are scored by crowdd's labels from all answers.

    answers and tasks leave out the tasks that tested workers. truths counts those among the tasks,
    and scored those that were replayed, or is 0 if they are too few to measure anything.
    """

    obstacle: Obstacle | None
    answers: int
    tasks: int
    test_answers: int
    test_tasks: int
    truths: int
    scored: int = 0
    replayed: int = 0
    all_answers: float | None = None
    majority_vote: Sequence[CurvePoint] = ()
    savings: Savings | None = None
    certified: Sequence[CertifiedCost] = ()

    @property
    def margin(self) -> float:
        """Half the width of Agresti and Coull's 95% interval for the accuracy."""
        share = ((self.all_answers or 0) * self.scored + 2) / (self.scored + 4)
        return float(1.96 * np.sqrt(share * (1 - share) / (self.scored + 4)))


def outlook_of(found: Findings, progress: Progress | None = None) -> Outlook:
    per_task = found.evidence.answers_per_task
    tests = sample.worker_tests(found.evidence, found.deliverable)
    tasks = np.flatnonzero((per_task > 0) & ~tests)
    truths = int((found.true_labels[tasks] >= 0).sum())
    obstacle = _obstacle(found, tasks)
    counts = (int(per_task[tasks].sum()), len(tasks), int(per_task[tests].sum()), int(tests.sum()))
    has_truth = truths >= FEWEST_TASKS
    if obstacle and not has_truth:
        return Outlook(obstacle, *counts, truths)

    replays = _Replays(found, tasks, has_truth)
    seeds = range(found.settings.seed, found.settings.seed + replays.count)
    targets = TARGETS if has_truth else ()
    runs, certified, stopping_seeds = [], [], () if obstacle else seeds
    advance = progress or (lambda done, most: None)
    for seed in stopping_seeds:
        runs.append(replays.stopping(seed))
        advance(len(runs), len(stopping_seeds) + len(targets))
    for target in targets:
        certified.append(replays.certified(target, seeds[:FEWEST_REPLAYS]))
        advance(len(runs) + len(certified), len(stopping_seeds) + len(targets))
    return Outlook(
        obstacle,
        *counts,
        truths,
        scored=len(replays.truth) if has_truth else 0,
        replayed=len(replays.answers.task_names),
        all_answers=replays.accuracy(replays.all_answers) if has_truth else None,
        majority_vote=replays.majority_vote() if has_truth else (),
        savings=_summed_up(runs) if runs else None,
        certified=certified,
    )


def _obstacle(found: Findings, tasks: IntArray) -> Obstacle | None:
    if not len(tasks):
        return "no answers"
    if found.results.at_chance:  # Guesses that were not bought are no saving.
        return "chance"
    if found.evidence.answers_per_task[tasks].max() < 2:
        return "one answer"
    if len(tasks) < FEWEST_TASKS:
        return "few tasks"
    return "steered" if sample.was_steered(found, tasks) else None


def _summed_up(runs: list[Run]) -> Savings:
    saved, accuracy = [1 - run.bought for run in runs], [run.accuracy for run in runs]
    return Savings(runs, Spread.of(saved), Spread.of(accuracy), fmean(run.ran_out for run in runs))


class _Replays:
    """A sample of the tasks that is small enough to replay. No replay sees any gold."""

    def __init__(self, found: Findings, tasks: IntArray, has_truth: bool) -> None:
        evidence, names = found.evidence, found.evidence.task_names
        self._settings = settings = found.settings.changed(dict.fromkeys(_LIMITS))
        self._registry, self._is_right = found.registry, found.is_right
        self._most = settings.stopping.max_answers or OFFERED_ANSWERS

        by_name = np.array(sorted(tasks.tolist(), key=names.__getitem__))
        order = np.random.default_rng(settings.seed).permutation(by_name)
        buyable = np.minimum(evidence.answers_per_task[order], min(self._most, OFFERED_ANSWERS))
        share = max(min(FEW_LABELS / max(len(settings.label_names), 1), 1), LEAST_SHARE)
        size = max(FEWEST_TASKS, int((buyable.cumsum() <= share * REPLAYED_ANSWERS).sum()))
        chosen, rest = order[:size], order[size:]
        is_quick = buyable[:size].sum() * REPLAYS <= REPLAYED_ANSWERS * FEWEST_REPLAYS
        self.count = REPLAYS if is_quick else FEWEST_REPLAYS
        # Only the random tasks tell the saving: those with a truth may have had more answers.
        self._had = {names[task]: int(evidence.answers_per_task[task]) for task in chosen.tolist()}
        if has_truth:
            lacking = max(0, SAMPLED_TRUTHS - int((found.true_labels[chosen] >= 0).sum()))
            chosen = np.append(chosen, rest[found.true_labels[rest] >= 0][:lacking])

        self.answers = sample.answers_on(found, chosen)
        self._offered = sample.answers_on(found, chosen, max(OFFERED_ANSWERS, self._most))
        replayed = self.answers.task_names
        self._content = sample.content_on(evidence, replayed)
        self._predictions = sample.predictions_on(evidence, settings, set(replayed))
        self.all_answers = LocalProject(settings, self._registry)
        self.all_answers.load(self.answers, self._predictions, self._content)
        self.truth = (
            {name: found.truth[name] for name in replayed if name in found.truth}
            if has_truth
            else _labels(self.all_answers)
        )

    @cached_property
    def _history(self) -> History:
        return history_of(
            self._offered, self.truth, self._settings, self._registry, self._predictions
        )

    def accuracy(self, project: LocalProject) -> float:
        labels = _labels(project)
        return fmean(self._is_right(labels[task], truth) for task, truth in self.truth.items())

    def majority_vote(self) -> list[CurvePoint]:
        whole = history_of(self.answers, self.truth, self._settings, self._registry, ())
        return whole.majority_vote(np.random.default_rng(self._settings.seed))

    def stopping(self, seed: int) -> Run:
        facts = [*self._predictions, *(additions(self._content) if self._content else ())]
        settings = self._settings.changed({"seed": seed})
        project = replay_pulled(self._history, settings, facts, self._registry)
        ledger, results = project.engine.ledger, project.results()
        status = dict(zip(results.tasks, results.status, strict=True))
        got = {name: ledger.votes.per_task.cells[ledger.tasks.index[name]] for name in self._had}
        return Run(
            sum(got.values()) / sum(self._had.values()),
            self.accuracy(project),
            fmean(status[name] != "decided" and count < self._most for name, count in got.items()),
        )

    def certified(self, target: float, seeds: range) -> CertifiedCost:
        """The checks that prove the target for the tasks with a truth, with all answers in hand."""
        runs = [
            replay(
                self.answers,
                self.truth,
                self._settings.changed({"target_accuracy": target}),
                answer_budget="100%",
                seed=seed,
                registry=self._registry,
                content=self._content,
                predictions=self._predictions,
            )
            for seed in seeds
        ]
        return CertifiedCost(target, Spread.of([run.verified for run in runs]))


def _labels(project: LocalProject) -> Mapping[str, str]:
    results = project.results()
    return dict(zip(results.tasks, results.label, strict=True))
