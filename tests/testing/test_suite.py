"""Every built-in passes the suite, and each check catches a plugin that is broken in its way."""

import random

import numpy as np
import pytest

from crowdd import InputError, plugin
from crowdd.plugin import Belief, Choice, Pick
from crowdd.registry import load_plugins
from crowdd.testing import assert_conforms, check, suite

BUILT_INS = {
    f"{hook}:{name}": offer.strategy
    for (hook, name), offer in load_plugins().offers.items()
    if offer.origin.package == "crowdd"
}
FAULTS = {}


@pytest.mark.parametrize("name", BUILT_INS)
def test_built_in_passes_without_a_warning(name):
    found = check(BUILT_INS[name])
    assert [str(each) for each in found if each.outcome in ("failed", "warning")] == []
    passed = {each.kind for each in found if (each.check, each.outcome) == ("snapshot", "passed")}
    assert passed == set(BUILT_INS[name].kinds)


def caught_by(title, words, outcome="failed"):
    def note(strategy):
        strategy.__doc__ = strategy.__doc__ or (None if words == "docstring" else "Broken.")
        FAULTS[strategy] = (title, outcome, words)
        return strategy

    return note


class Counting(plugin.InferenceBackend):
    """A sound backend, for the others to break."""

    name = "trial"
    kinds = ("labeling",)

    def fit(self, evidence, rng):
        counts = self.counts(evidence)
        return Belief(counts / counts.sum(axis=1, keepdims=True), arrays=self.arrays(evidence))

    def counts(self, evidence):
        counts = np.ones((evidence.n_tasks, len(self.problem.labels)))
        np.add.at(counts, (evidence.votes.task, evidence.votes.label), self.weights(evidence))
        return counts

    def weights(self, evidence):
        return 1

    def arrays(self, evidence):
        return {}


class Tasks(plugin.FeatureSelector):
    """A sound feature selector."""

    name = "trial"
    kinds = ("labeling",)

    def select(self, view, tasks, count, rng):
        return tasks[:count]


class Workers(plugin.ExpertSelector):
    name = "trial"
    kinds = ("labeling",)


class Configurations(plugin.Recommender):
    name = "trial"
    kinds = ("concept",)


@caught_by("setup", "docstring", "warning")
class Undescribed(Tasks):
    pass


@caught_by("setup", "raised KeyError")
class RaisesInPrepare(Tasks):
    def prepare(self):
        return self.cache["missing"]


@caught_by("setup", 'needs "telepathy"')
class NeedsWhatNoBackendHas(Tasks):
    needs = ("telepathy",)


@caught_by("setup", "the engine cannot work with it")
class SkipsTheBaseConstructor(Counting):
    def __init__(self, problem, options):
        self.problem = problem


@caught_by("valid results", "shape")
class Transposed(Counting):
    def fit(self, evidence, rng):
        return Belief(super().fit(evidence, rng).probabilities.T)


@caught_by("valid results", "sum to 1")
class Unnormalised(Counting):
    def fit(self, evidence, rng):
        return Belief(self.counts(evidence))


@caught_by("valid results", "with two labels")
class AssumesThreeLabels(Counting):
    def counts(self, evidence):
        return np.ones((evidence.n_tasks, 3))


@caught_by("valid results", "read-only (at test_suite.py:")
class SortsInPlace(Tasks):
    def select(self, view, tasks, count, rng):
        tasks[:] = tasks[::-1]


@caught_by("valid results", "not among those offered")
class ReturnsPositions(Tasks):
    def select(self, view, tasks, count, rng):
        return np.arange(count)


@caught_by("valid results", "not among its eligible_workers")
class AdvisesAForbiddenPair(Tasks):
    def select(self, view, tasks, count, rng):
        return [Pick(tasks[0], int(view.belief.worker_quality.argmax()))]


@caught_by("valid results", "not among those offered")
class AsksTheBestOfAll(Workers):
    def select(self, view, pick, workers, rng):
        return int(view.belief.worker_quality.argmax())


@caught_by("valid results", "not among those offered")
class FollowsAnyAdvice(Workers):
    def select(self, view, pick, workers, rng):
        return workers[0] if pick.worker is None else pick.worker


@caught_by("valid results", "twice")
class VerifiesATaskTwice(plugin.VerificationSelector):
    name = "trial"

    def select(self, view, tasks, count, rng):
        return tasks[[0] * count]


@caught_by("valid results", "values must be")
class LabelsEveryTask(plugin.Recommender):
    name = "trial"
    kinds = ("labeling",)

    def recommend(self, view, tasks, rng):
        return Choice(view.belief.probabilities.argmax(axis=1))


@caught_by("empty project", "with an empty project")
class NeedsAVote(Counting):
    def weights(self, evidence):
        return 1 + evidence.votes.worker.min() * 0


@caught_by("extreme evidence", "NaN")
class DividesByTheSpread(Counting):
    def weights(self, evidence):
        labels = evidence.votes.label
        return np.nan if len(labels) > 1 and not np.ptp(labels) else 1


@caught_by("growing project", "newer than the fit")
class RescoresFromOldArrays(Counting):
    def arrays(self, evidence):
        return {"weights": np.ones(evidence.n_workers)}

    def rescore(self, belief, evidence, change):
        assert belief.arrays["weights"][change.votes.worker].all()
        return super().rescore(belief, evidence, change)


@caught_by("growing project", "newer than the fit")
class UpdatesWithoutGrowing(Counting, plugin.IncrementalBackend):
    def update(self, belief, evidence, added, rng):
        return belief


@caught_by("constraints", "breaks the constraints")
class IgnoresConstraints(Configurations):
    def recommend(self, view, tasks, rng):
        return Choice((view.probabilities(tasks).argmax(axis=1) == 0).astype(int), 0.5)


@caught_by("constraints", "with constraint rows")
class KnowsOnlyBudgets(Configurations):
    def recommend(self, view, tasks, rng):
        return Choice(np.zeros(len(tasks), int), 0.5)


@caught_by("inputs untouched", "fit changed evidence.votes.worker")
class UnlocksTheVotes(Counting):
    def arrays(self, evidence):
        evidence.votes.worker.flags.writeable = True
        evidence.votes.worker.sort()
        return {}


@caught_by("inputs untouched", "select changed view.belief.arrays.mine")
class WritesToTheBelief(Tasks):
    def select(self, view, tasks, count, rng):
        view.belief.arrays["mine"] = np.zeros(1)
        return tasks[:count]


@caught_by("same seed", "given rng")
class UsesTheGlobalGenerator(Workers):
    def select(self, view, pick, workers, rng):
        return random.choice(workers.tolist())


@caught_by("snapshot", "restored from a snapshot")
class KeepsItsModelOnSelf(Counting):
    def arrays(self, evidence):
        self.model = "fitted"
        return {}

    def rescore(self, belief, evidence, change):
        assert self.model
        return super().rescore(belief, evidence, change)


@caught_by("snapshot", "Belief.arrays")
class QuietlyLosesItsModel(Counting):
    sharpness = 1

    def arrays(self, evidence):
        self.sharpness = 2
        return {}

    def rescore(self, belief, evidence, change):
        odds = super().rescore(belief, evidence, change) ** self.sharpness
        return odds / odds.sum(axis=1, keepdims=True)


@caught_by("snapshot", "after a restart", "warning")
class TakesTurns(Workers):
    turn = 0

    def select(self, view, pick, workers, rng):
        self.turn += 1
        return workers[min(self.turn // 10, len(workers) - 1)]


@caught_by("cache", "cannot be pickled")
class CachesAFunction(Tasks):
    def select(self, view, tasks, count, rng):
        return self.cache.setdefault("first", lambda tasks, count: tasks[:count])(tasks, count)


@caught_by("cache", "self.cache emptied")
class ReliesOnItsCache(Tasks):
    def prepare(self):
        self.cache["step"] = 1

    def select(self, view, tasks, count, rng):
        return tasks[: count : self.cache["step"]]


@caught_by("cache", "results change", "warning")
class KeepsStateInItsCache(Tasks):
    def select(self, view, tasks, count, rng):
        first_seen = self.cache.setdefault("tasks", view.evidence.n_tasks)
        return tasks[:count] if first_seen == view.evidence.n_tasks else tasks[-count:]


@caught_by("live project", "raised AssertionError")
class AssumesOneQueryAtATime(Tasks):
    def select(self, view, tasks, count, rng):
        assert view.in_flight.sum() <= 1
        return tasks[:count]


@caught_by("provided arrays", "has shape")
class ProvidesTheWrongShape(Counting):
    provides = ("confusion",)

    def arrays(self, evidence):
        return {"confusion": np.ones(evidence.n_workers)}


@caught_by("provided arrays", "sum to 1")
class ProvidesCounts(Counting):
    provides = ("confusion",)

    def arrays(self, evidence):
        return {"confusion": np.ones((evidence.n_workers, *[len(self.problem.labels)] * 2))}


@caught_by("follows the crowd", "after a fit", "warning")
class RenumbersTheLabels(Counting):
    def counts(self, evidence):
        counts = np.ones((evidence.n_tasks, len(self.problem.labels)))
        _, seen = np.unique(evidence.votes.label, return_inverse=True)
        np.add.at(counts, (evidence.votes.task, seen), 1)
        return counts


@caught_by("follows the crowd", "after an update or rescore", "warning")
class IgnoresNewVotes(Counting):
    def rescore(self, belief, evidence, change):
        return belief.probabilities[change.tasks]


@caught_by("bystanders", "without votes")
class AveragesOverIdleWorkers(Counting):
    def weights(self, evidence):
        return len(evidence.votes) / max(evidence.n_workers, 1)


@caught_by("order of arrival", "another order", "warning")
class TrustsEarlyWorkers(Counting):
    def weights(self, evidence):
        return 1 / (1 + np.unique(evidence.votes.worker, return_inverse=True)[1])


def notes(strategy, options=None):
    return [each for each in check(strategy, options) if each.outcome != "passed"]


@pytest.mark.parametrize("strategy", FAULTS, ids=lambda strategy: strategy.__name__)
def test_a_broken_strategy_is_caught(strategy):
    title, outcome, words = FAULTS[strategy]
    found = {each.check: each for each in notes(strategy)}
    assert title in found, found
    assert found[title].outcome == outcome
    assert words in found[title].detail
    if outcome == "warning":
        assert "failed" not in {each.outcome for each in found.values()}


def test_every_check_has_a_broken_strategy():
    checks = suite.COMMON_CHECKS + suite.CONCEPT_CHECKS + suite.BACKEND_CHECKS
    assert {each.__name__.replace("_", " ") for each in checks} == {
        title for title, _, _ in FAULTS.values()
    }


@pytest.mark.parametrize("strategy", [Counting, Tasks])
def test_the_strategies_are_sound_before_they_are_broken(strategy):
    assert notes(strategy) == []


def test_a_strategy_may_refuse_some_projects():
    class Binary(Counting):
        """Two labels only."""

        def prepare(self):
            if len(self.problem.labels) != 2:
                raise plugin.SettingsError("it needs two labels")

    class Unconstrained(IgnoresConstraints):
        """No constraints."""

        def prepare(self):
            if len(self.concept.constraint_bounds):
                raise plugin.SettingsError("it takes no constraints")

    assert notes(Binary) == []
    assert [(each.check, each.outcome) for each in notes(Unconstrained)] == [
        ("constraints", "skipped")
    ]


def test_options_reach_the_strategy():
    class Greedy(Tasks):
        """Takes too many if asked to."""

        class Options(plugin.StrategyOptions, frozen=True):
            extra: int = 0

        def select(self, view, tasks, count, rng):
            return tasks[: count + self.options.extra]

    assert notes(Greedy) == []
    assert "2 tasks were chosen" in notes(Greedy, {"extra": 1})[0].detail
    assert 'did you mean "extra"' in notes(Greedy, {"extar": 1})[0].detail


def test_a_class_that_cannot_load_is_a_failure():
    assert "does not implement select" in notes(Workers)[0].detail
    assert "not a subclass" in notes(dict)[0].detail


def test_assert_conforms_raises_for_failures_and_warns_for_warnings():
    with pytest.raises(AssertionError, match=r"inference trial \(labeling\): valid results"):
        assert_conforms(Transposed)
    with pytest.warns(UserWarning, match="no docstring"):
        assert_conforms(Undescribed)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match='did you mean "dawid-skene"'):
        check("david-skene")
