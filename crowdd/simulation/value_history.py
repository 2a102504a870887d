"""A history whose answers are values: a result is right if it is within the tolerance."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial

import numpy as np

from crowdd.engine.belief.estimates import ValueBeliefs
from crowdd.engine.belief.evidence import evidence_of
from crowdd.engine.strategy_checks import EstimateColumns
from crowdd.engine.strategy_runner import StrategyRunner
from crowdd.local import LocalProject
from crowdd.plugin import Change, IntArray, Stored, Votes
from crowdd.simulation.history import CurvePoint, History


class ValueHistory(History):
    def is_right(self, labels: Iterable[tuple[str, str]]) -> list[bool]:
        kind = self._ledger.kind
        return [
            kind.is_right(kind.checked(text, None), self._truth_forms[task])
            for task, text in labels
            if task in self.truth
        ]

    def point(self, project: LocalProject) -> CurvePoint:
        ledger, beliefs = project.engine.ledger, project.engine.beliefs
        assert isinstance(beliefs, ValueBeliefs)
        tasks, values = np.array([ledger.tasks.index[n] for n in self.truth]), ledger.values.draft()
        forms = list(map(values.form, beliefs.references(tasks, values).tolist()))
        return self._point(ledger.votes.spent, ledger.verifications.spent, forms)

    def last_point(self, project: LocalProject) -> CurvePoint:
        results, ledger = project.results(), project.engine.ledger
        texts = dict(zip(results.tasks, results.label, strict=True))
        forms = [ledger.kind.checked(texts[task], None) for task in self.truth]
        return self._point(ledger.votes.spent, ledger.verifications.spent, forms)

    def _plain_point(self, chosen: IntArray) -> CurvePoint:
        """What the kind's baseline makes of these votes."""
        votes = Votes(self.votes.task[chosen], self.votes.worker[chosen], self.votes.label[chosen])
        forms = self._baseline(Change(np.arange(len(self.task_names)), votes, votes.task)).values
        return self._point(len(chosen), 0, [forms[task] for task in self._scored_tasks.tolist()])

    @cached_property
    def _baseline(self) -> Callable[[Change], EstimateColumns]:
        ledger = self._ledger
        baseline = {"strategies": {"inference": ledger.kind.problem.answer_kind.baseline}}
        runner = StrategyRunner(ledger.settings.changed(baseline), self._registry)
        evidence = evidence_of(ledger)
        model = runner.learn(evidence, np.random.default_rng(0))
        return partial(runner.estimate, model, evidence)

    def _point(self, answers: int, verified: int, estimates: Sequence[Stored]) -> CurvePoint:
        kind, pairs = self._ledger.kind, [*zip(estimates, self._truth_forms.values(), strict=True)]
        right = np.mean([kind.is_right(*pair) for pair in pairs])
        distance = np.mean([kind.distance(*pair) for pair in pairs])
        return CurvePoint(answers, verified, float(right), float(distance))
