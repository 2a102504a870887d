"""Choose the feature and the expert together, weighing an answer's two uses.

An answer settles its feature, and it shows how good its expert is. The pair (i, j) scores

    stake_i * skill_j  +  EXPLORATION * need * promise_j * unanswered_j * test_i

stake: what the feature's true value would add to the recommendation.
skill: how well the expert is expected to tell T from F, 1 for the best type.
need: what stops exploration by itself. It is (shortfall * scarcity)^2, where shortfall is how far
    the best pair on offer falls short of the best type answering the highest stake, and scarcity
    is 1 less a newcomer's quality.
promise: the mean times the variance of the expert's quality. It is highest for one who is
    probably good but not proven, so a promising expert is tested to the end before the next.
unanswered: what the expert would be worth if good: the stakes that they have not answered, as far
    as these exceed what the best pair on offer gives.
test: how well an answer on this feature tells the best type from the worst.

The constants come from a search over simulated crowds of 12 to 32 features and 15% to 60% of
knowledgeable experts. The optimum is flat, so they are rounded.
"""

import numpy as np

from crowdd.plugin import BoolArray, FeatureSelector, FloatArray, IntArray, Pick, View, best_first
from crowdd.strategies.experts.askable import askable
from crowdd.strategies.features.minval import chance_of_error
from crowdd.strategies.recommenders.configurations import (
    all_marginals,
    log_consistency,
    setting_gains,
)
from crowdd.strategies.recommenders.knapsack import shadow_price

EXPLORATION = 5.0
ALTERNATIVE = 0.7  # later pairs will be a little worse than the best one now
LATER_TEST = 1 / 3  # an answer on a doubtful feature tests its expert too, once that is settled
CANDIDATES = 48  # experts weighed in one choice
MOST_PICKS = 24


class Joint(FeatureSelector):
    """The feature and expert that help most; it tests new experts while good ones are scarce."""

    name = "joint"
    kinds = ("concept",)
    needs = ("types",)

    def prepare(self) -> None:
        responses, quality = self.concept.responses, self.concept.type_quality
        self.best_type, self.worst_type = responses[quality.argmax()], responses[quality.argmin()]
        self.best_skill = max(self._skill(np.eye(len(quality))).max(), 1e-12)
        self.best_test = max(self._test(np.eye(3)).max(), 1e-12)

    def select(
        self, view: View, tasks: IntArray, count: int, rng: np.random.Generator
    ) -> IntArray | list[Pick]:
        marginals = all_marginals(view)
        stakes = self._stakes(marginals)[tasks] / (1 + view.in_flight[tasks])
        picks = []
        if view.free_workers is not None and stakes.max() > 0:
            # Only an eighth of the slots are filled now. The engine calls again for the rest, and
            # a second query on one of these features may then be the best.
            wanted = min(-(-count // 8), MOST_PICKS)
            picks = self._pairs(view, tasks, marginals[tasks], stakes / stakes.max(), wanted, rng)
        return picks or best_first(tasks, stakes, count, rng)

    def _pairs(
        self,
        view: View,
        tasks: IntArray,
        marginals: FloatArray,
        stakes: FloatArray,
        count: int,
        rng: np.random.Generator,
    ) -> list[Pick]:
        experts, unasked = _candidates(view, int(tasks[stakes.argmax()]), rng)
        types, quality = self._types(view, experts), view.belief.worker_quality[experts]
        unasked = unasked[:, tasks]

        settling = (self._skill(types) / self.best_skill)[:, None] * stakes
        on_offer = (settling * unasked).max(initial=0)
        need = ((1 - on_offer) * (1 - view.belief.newcomer_quality)) ** 2
        promise = quality * np.maximum(types @ self.concept.type_quality**2 - quality**2, 0)
        unanswered = unasked @ np.maximum(stakes - ALTERNATIVE * on_offer, 0)
        tests = LATER_TEST + (1 - LATER_TEST) / self.best_test * self._test(marginals)
        testing = (EXPLORATION * need * promise * unanswered)[:, None] * tests
        scores = np.where(unasked, settling + testing, -1)

        picks: list[Pick] = []
        while len(picks) < count and (top := scores.max(initial=-1)) >= 0:
            tied = np.flatnonzero(scores >= top * (1 - 1e-9))
            row, column = divmod(int(tied[rng.integers(len(tied))]), len(tasks))
            # Votes do not show what an expert has skipped or let lapse.
            unseen = view.unseen_tasks(int(experts[row]))[tasks]
            if unseen[column]:
                picks.append(Pick(int(tasks[column]), int(experts[row])))
                scores[row], scores[:, column] = -1, -1
            else:
                scores[row, ~unseen] = -1
        return picks

    def _types(self, view: View, experts: IntArray) -> FloatArray:
        """(experts, types). Unless the backend is incremental, it lacks those who came lately."""
        fitted = view.belief.arrays["types"]
        types = np.tile(self.concept.type_prior, (len(experts), 1))
        is_fitted = experts < len(fitted)
        types[is_fitted] = fitted[experts[is_fitted]]
        return types

    def _stakes(self, marginals: FloatArray) -> FloatArray:
        """(features,): naive EVPI over the present value, less 1, with constraints as prices."""
        true, false, either = marginals.T
        matrix, bounds = self.concept.constraint_matrix, self.concept.constraint_bounds
        violated = np.flatnonzero(matrix @ (true >= false) > bounds)
        if not len(violated):
            error = chance_of_error(marginals)
            return error / (1 - error)
        gains = setting_gains(log_consistency(marginals))
        prices = [shadow_price(gains, matrix[row], bounds[row]) for row in violated]
        if_set = np.exp(-np.clip(prices @ matrix[violated], -30, 30))
        regret = np.minimum(
            false + either * np.maximum(1 - if_set, 0),
            if_set * true + either * np.maximum(if_set - 1, 0),
        )
        stakes: FloatArray = regret / np.maximum(if_set * (true + either), false + either)
        return stakes

    def _skill(self, types: FloatArray) -> FloatArray:
        """(experts,): 1 less the Bhattacharyya overlap of their answers to a T and to an F."""
        responses = self.concept.responses
        overlap = np.sqrt((types @ responses[:, 0]) * (types @ responses[:, 1]))
        skill: FloatArray = np.maximum(1 - overlap.sum(axis=1), 0)
        return skill

    def _test(self, marginals: FloatArray) -> FloatArray:
        """(features,): the chi-squared distance between the best and the worst type's answers."""
        good, bad = marginals @ self.best_type, marginals @ self.worst_type
        distance: FloatArray = ((good - bad) ** 2 / (good + bad + 1e-300)).sum(axis=1)
        return distance


def _candidates(view: View, top: int, rng: np.random.Generator) -> tuple[IntArray, BoolArray]:
    """The best free experts, one of whom can take the top feature, and `_unasked` for them."""
    quality = view.belief.worker_quality
    has_more = view.evidence.answers_per_worker < view.evidence.n_tasks
    free = np.flatnonzero(has_more & np.asarray(view.free_workers))
    experts = best_first(free, quality[free], CANDIDATES, rng)
    unasked = _unasked(view, experts)
    if unasked[:, top].any():
        return experts, unasked
    others = askable(view, top)
    experts = np.concatenate([experts, best_first(others, quality[others], 1, rng)])
    return experts, _unasked(view, experts)


def _unasked(view: View, experts: IntArray) -> BoolArray:
    """(experts, features): where the expert has no vote."""
    votes = view.evidence.votes
    rows = np.full(view.evidence.n_workers, len(experts))  # everyone else shares a spare row
    rows[experts] = np.arange(len(experts))
    unasked = np.ones((len(experts) + 1, view.evidence.n_tasks), dtype=bool)
    unasked[rows[votes.worker], votes.task] = False
    return unasked[:-1]
