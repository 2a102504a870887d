"""The ways in which a worker may use a scale, each as a matrix of answers given truths."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdd.plugin import FloatArray, IntArray, Votes
from crowdd.strategies.inference.logarithms import softmax
from crowdd.strategies.lazy import csr_array, ndtr

# Each with its prior weight. Biases and spreads are shares of the whole scale.
_BIASES = {-0.25: 1, -0.15: 2, -0.07: 4, 0.0: 8, 0.07: 4, 0.15: 2, 0.25: 1}
_SPREADS = {0.01: 1, 0.04: 1, 0.08: 2, 0.13: 3, 0.2: 3, 0.3: 2, 0.5: 1}
_STRETCHES = {0.8: 1, 1.0: 6, 1.4: 1}
_SLIP = 0.03  # Anyone gives a grade at random this often.
_AT_RANDOM, _ALWAYS_THE_SAME, _REVERSED = 0.05, 0.02, 0.005
_MOST_FAVOURITES = 11

ROUNDS = 12
PRIOR_WORKERS = 50  # The prior over the types counts for so many workers.
PRIOR_TASKS = 25  # Even shares of the grades count for so many tasks.


class RaterTypes(NamedTuple):
    responses: FloatArray  # (types, truth, answer)
    prior: FloatArray  # (types,)


def blurred(n_grades: int, bias: float, spread: float, stretch: float = 1.0) -> FloatArray:
    """(truth, answer): the nearest grade to a normal impression of the truth."""
    grades = np.linspace(0, 1, n_grades)
    centres = 0.5 + stretch * (grades - 0.5) + bias
    edges = np.concatenate([[-np.inf], (grades[1:] + grades[:-1]) / 2, [np.inf]])
    chances: FloatArray = np.diff(ndtr((edges - centres[:, None]) / spread), axis=1)
    return chances


def rater_types(n_grades: int) -> RaterTypes:
    ways = list(product(_BIASES, _SPREADS, _STRETCHES))
    weights = np.array([_BIASES[a] * _SPREADS[b] * _STRETCHES[c] for a, b, c in ways])
    favourites = np.linspace(-0.5, 0.5, min(n_grades, _MOST_FAVOURITES))
    responses = np.array(
        [
            *(blurred(n_grades, *way) for way in ways),
            *(blurred(n_grades, favourite, 0.04, 0) for favourite in favourites),
            blurred(n_grades, 0, 0.13, -1),
            np.full((n_grades, n_grades), 1 / n_grades),
        ]
    )
    others = [*np.full(len(favourites), _ALWAYS_THE_SAME / len(favourites)), _REVERSED, _AT_RANDOM]
    prior = np.concatenate([weights / weights.sum() * (1 - sum(others)), others])
    return RaterTypes((1 - _SLIP) * responses + _SLIP / n_grades, prior)


class Raters(NamedTuple):
    """What EM has learned. A pair is a worker with a grade that they have given.

    A worker's matrix is the posterior mean over the types, and then the mean of a Dirichlet prior
    for their own counts.
    """

    types: NDArray[np.float32]  # (workers + 1, types); the last row is a newcomer's
    pairs: IntArray  # worker * grades + answer, ascending
    weights: FloatArray  # (pairs, truth): the log chance of the answer
    shares: FloatArray  # (grades,): of the truths

    def log_chances(self, known: RaterTypes, workers: IntArray, grades: IntArray) -> FloatArray:
        """(votes, truth). An answer that is new for its worker is judged by their type alone."""
        workers = np.minimum(workers, len(self.types) - 1).astype(np.int64)
        keys = workers * len(self.shares) + grades
        place = self.pairs.searchsorted(keys)
        seen = place < len(self.pairs)
        seen[seen] = self.pairs[place[seen]] == keys[seen]
        found = np.empty((len(keys), len(self.shares)))
        found[seen] = self.weights[place[seen]]
        found[~seen] = np.log(_expected(self.types, known, workers[~seen], grades[~seen]))
        return found


def fitted_raters(
    known: RaterTypes, votes: Votes, truths: IntArray, n_workers: int, strength: float
) -> Raters:
    """Each task has votes, whose labels are grades. truths: (tasks,), a grade or -1."""
    n_grades, verified = known.responses.shape[1], truths >= 0
    keys = votes.worker.astype(np.int64) * n_grades + votes.label
    pairs, pair, given = np.unique(keys, return_inverse=True, return_counts=True)
    worker, grade = np.divmod(pairs, n_grades)
    on_tasks = csr_array((np.ones(len(pair)), (pair, votes.task)), (len(pairs), len(truths)))
    of_worker = csr_array(
        (np.ones(len(pairs)), (worker, np.arange(len(pairs)))), (n_workers + 1, len(pairs))
    )
    active = np.unique(worker)
    by_grade = [(each, np.flatnonzero(grade == each)) for each in np.unique(grade).tolist()]
    log_responses, usual = np.log(known.responses), known.prior
    start = np.log(0.9 * blurred(n_grades, 0, 0.2) + 0.1 / n_grades).T[grade]
    posterior = softmax(on_tasks.T @ start / np.sqrt(on_tasks.sum(axis=0))[:, None], axis=1)
    smoothing = blurred(n_grades, 0, 0.04)
    for _ in range(ROUNDS):
        posterior[verified] = np.eye(n_grades)[truths[verified]]
        counts = np.asarray(on_tasks @ posterior)
        fit = np.zeros((n_workers + 1, len(usual)))
        for answer, rows in by_grade:
            fit[worker[rows]] += counts[rows] @ log_responses[:, :, answer].T
        # The truths behind the counts are estimates, so the counts are taken at half their worth.
        types = softmax(fit / 2 + np.log(usual), axis=1)
        usual = (types[active].sum(axis=0) + PRIOR_WORKERS * known.prior) / (
            len(active) + PRIOR_WORKERS
        )
        # A vote must not vouch for itself, so each pair's counts leave out its average vote.
        own, pseudo = counts / given[:, None], strength * n_grades
        expected = _expected(types, known, worker, grade)
        totals = (of_worker @ counts)[worker]
        weights = np.log((counts - own + pseudo * expected) / (totals - own + pseudo))
        shares = posterior.sum(axis=0) @ smoothing + PRIOR_TASKS / n_grades
        posterior = softmax(on_tasks.T @ weights + np.log(shares), axis=1)
    return Raters(types.astype(np.float32), pairs, weights, shares / shares.sum())


def _expected(
    types: NDArray[Any], known: RaterTypes, workers: IntArray, grades: IntArray
) -> FloatArray:
    """(votes, truth): the chance of each answer, going by its worker's type."""
    expected = np.empty((len(workers), known.responses.shape[1]))
    for grade in np.unique(grades).tolist():
        rows = grades == grade
        expected[rows] = types[workers[rows]] @ known.responses[:, :, grade]
    return expected
