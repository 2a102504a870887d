"""Small concept problems as arrays, and their solutions by plain enumeration."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from crowdd.plugin import Belief, ConceptModel, Evidence, Problem, View, Votes

PAPER = np.array([[[0.7, 0.1, 0.2], [0.1, 0.7, 0.2], [0.15, 0.15, 0.7]], np.full((3, 3), 1 / 3)])


def problem(priors, type_prior=(0.3, 0.7), responses=PAPER, matrix=(), bounds=(), costs=None):
    priors = np.array(priors, dtype=float)
    concept = ConceptModel(
        feature_prior=priors,
        type_names=tuple(map(str, range(len(type_prior)))),
        type_prior=np.array(type_prior),
        responses=np.array(responses),
        costs=np.zeros(len(priors)) if costs is None else np.array(costs, dtype=float),
        constraint_matrix=np.array(matrix, dtype=float).reshape(-1, len(priors)),
        constraint_bounds=np.array(bounds, dtype=float),
    )
    return Problem("concept", ("T", "F", "DC"), concept)


def votes(rows):
    return Votes(*np.array(rows, dtype=np.int64).reshape(-1, 3).T)


@dataclass
class Case:
    problem: Problem
    experts: int
    answers: list  # of (feature, expert, answer)
    type_priors: dict = field(default_factory=dict)
    verified: dict = field(default_factory=dict)

    @property
    def features(self):
        return np.arange(len(self.problem.concept.feature_prior))

    def evidence(self, answers=None):
        verified = np.array([self.verified.get(i, -1) for i in self.features])
        seen = votes(self.answers[:answers])
        plain = Evidence.from_votes(seen, len(verified), self.experts, verified)
        return replace(plain, type_priors=self.type_priors)

    def fitted(self, backend, **options):
        made = backend(self.problem, backend.Options(**options))
        return made.fit(self.evidence(), np.random.default_rng(0))

    def updated(self, backend, step=1):
        """The belief after the answers have come step at a time."""
        made, rng = backend(self.problem), np.random.default_rng(0)
        belief = made.fit(self.evidence(0), rng)
        for start in range(0, len(self.answers), step):
            for array in (belief.probabilities, *belief.arrays.values()):
                array.flags.writeable = False
            added = votes(self.answers[start : start + step])
            belief = made.update(belief, self.evidence(start + step), added, rng)
        return belief

    def view(self, belief=None, in_flight=None, asking=None):
        belief = belief or Belief(self.problem.concept.feature_prior, np.zeros(self.experts))
        unasked = np.ones((len(self.features), self.experts), dtype=bool)
        for feature, expert, _ in self.answers:
            unasked[feature, expert] = False
        return View(
            evidence=self.evidence(),
            belief=belief,
            in_flight=np.zeros_like(self.features) if in_flight is None else np.array(in_flight),
            probabilities=lambda tasks: belief.probabilities[tasks],
            eligible_workers=lambda task: np.flatnonzero(unasked[task]),
            unseen_tasks=lambda worker: unasked[:, worker],
            asking=asking,
            free_workers=np.ones(self.experts, dtype=bool) if asking is None else None,
        )

    def enumerated(self):
        """The joint over concepts and the type posteriors, from every concept and type vector."""
        concept = self.problem.concept
        priors = [
            np.eye(3)[self.verified[i]] if i in self.verified else concept.feature_prior[i]
            for i in self.features
        ]
        priors += [self.type_priors.get(j, concept.type_prior) for j in range(self.experts)]
        count = len(self.features)
        grid = np.indices([len(prior) for prior in priors])
        table = np.prod([prior[values] for prior, values in zip(priors, grid, strict=True)], axis=0)
        for feature, expert, answer in self.answers:
            table *= concept.responses[grid[count + expert], grid[feature], answer]
        table /= table.sum()
        joint = table.sum(axis=tuple(range(count, table.ndim)))
        return joint, np.array(marginals(table)[count:])


def marginals(table):
    return [
        np.moveaxis(table, axis, 0).reshape(size, -1).sum(1)
        for axis, size in enumerate(table.shape)
    ]


def random_case(seed):
    """Up to 5 features, 4 experts and 3 types, with or without DC, some features verified."""
    rng = np.random.default_rng(seed)
    features, experts, types = rng.integers(1, [6, 5, 4])
    values = rng.choice([2, 3])
    priors, responses = np.zeros((features, 3)), np.zeros((types, 3, 3))
    priors[:, :values] = rng.dirichlet(np.ones(values), features)
    responses[:, :, :values] = rng.dirichlet(np.ones(values), (types, 3))
    pairs = rng.permutation(list(itertools.product(range(features), range(experts))))
    return Case(
        problem(priors, rng.dirichlet(np.ones(types)), responses),
        experts,
        [(i, j, rng.integers(values)) for i, j in pairs[: rng.integers(len(pairs) + 1)]],
        {j: rng.dirichlet(np.ones(types)) for j in range(experts) if rng.random() < 0.3},
        {i: rng.integers(values) for i in range(features) if rng.random() < 0.2},
    )


def crowd_case(seed, features, experts, answers, share=0.3, configured=None):
    """Answers to random pairs from a simulated crowd like the paper's."""
    rng = np.random.default_rng(seed)
    priors = rng.dirichlet(np.ones(3), features)
    truth = [rng.choice(3, p=prior) for prior in priors]
    ignorant = (rng.random(experts) >= share).astype(int)
    pairs = np.divmod(rng.choice(features * experts, answers, replace=False), experts)
    rows = [
        (i, j, rng.choice(3, p=PAPER[ignorant[j], truth[i]])) for i, j in zip(*pairs, strict=True)
    ]
    configured = configured or share
    return Case(problem(priors, (configured, 1 - configured)), experts, rows)


def feasible_configurations(concept):
    every = itertools.product([0, 1], repeat=len(concept.feature_prior))
    return np.array([x for x in every if concept.feasible(np.array(x))])


def surrogate(probabilities, configurations):
    """Equation 1."""
    true, false, either = probabilities.T
    return (np.where(configurations, true, false) + either).prod(axis=-1)
