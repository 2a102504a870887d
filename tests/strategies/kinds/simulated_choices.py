"""Simulated crowds for multi-select answers, ratings and numbers."""

from dataclasses import dataclass

import numpy as np

from crowdd import LocalProject, events


@dataclass
class Crowd:
    """said[task][worker] is an answer. Workers whose names begin with "s" ignore the task."""

    settings: dict
    truth: dict
    said: dict

    def answers(self):
        return [
            events.Answer(task, worker, value=value)
            for task, by_worker in self.said.items()
            for worker, value in by_worker.items()
        ]

    def aggregated(self, verified=0, **settings):
        """A project with all the answers, and the truths of the first tasks."""
        fixed = {"answer_budget": 0, "screening": False, "audit_share": 0}
        project = LocalProject(self.settings | fixed | settings)
        truths = list(self.truth.items())[:verified]
        checks = [{"type": "verification", "task": task, "value": value} for task, value in truths]
        outputs = project.send(self.answers() + checks, now=0)
        assert not [each for each in outputs if isinstance(each, events.Rejected)]
        return project

    def live(self, **settings):
        """A project that has asked for what it wanted, until it stopped."""
        asking = {"dispatch": "push", "max_in_flight": 20, "max_per_worker": 20}
        project = LocalProject(self.settings | asking | settings)
        inbound = [events.TaskAdd(task, tuple(workers)) for task, workers in self.said.items()]
        while inbound:
            queries = [each for each in project.send(inbound, now=0) if type(each) is events.Query]
            inbound = [
                events.Answer(task, worker, value=self.said[task][worker])
                for task, worker in ((query.task, query.worker) for query in queries)
            ]
        return project

    def outcome(self, project):
        """The confidence of each unverified task, and whether it is right."""
        results, kind = project.results(), project.engine.ledger.kind.answer_kind
        right = [
            kind.is_right(kind.check(value), kind.check(self.truth[task]))
            for task, value in zip(results.tasks, results.value, strict=True)
        ]
        unverified = np.array(results.status) != "verified"
        return results.confidence[unverified], np.array(right)[unverified]

    def error(self, project, detail=None):
        """The root of the mean squared error, over the unverified tasks."""
        results = project.results()
        values = [each[detail] for each in results.details] if detail else results.value
        errors = np.array(values) - [self.truth[task] for task in results.tasks]
        return float(np.sqrt(np.mean(errors[np.array(results.status) != "verified"] ** 2)))


def crowd_of(settings, truths, answer, rng, *, workers=24, overlap=5, spammers=0.0):
    """answer(task, worker, ignores_the_task) gives a value."""
    ignores = np.arange(workers) < spammers * workers
    said = {
        f"t{task}": {
            f"{'s' if ignores[worker] else 'w'}{worker}": answer(task, worker, ignores[worker])
            for worker in rng.choice(workers, overlap, replace=False)
        }
        for task in range(len(truths))
    }
    return Crowd(settings, dict(zip(said, truths, strict=True)), said)


def multi_crowd(seed=0, tasks=300, n_labels=6, finds=(0.6, 0.95), blind_to=None, **crowd):
    """Workers miss far more than they invent. Nobody but one in five notices the label blind_to."""
    rng, workers = np.random.default_rng(seed), crowd.get("workers", 24)
    labels = np.array([f"l{place}" for place in range(n_labels)])
    shares = 1 / np.arange(2, n_labels + 2)
    applies = rng.random((tasks, n_labels)) < shares * 1.5 / shares.sum()
    found = rng.uniform(*finds, (workers, 1)) * np.where(labels == blind_to, 0.25, 1)
    invented = rng.uniform(0, 0.3 / n_labels, workers)

    def answer(task, worker, ignores):
        chances = np.where(applies[task], found[worker], invented[worker])
        return labels[rng.random(n_labels) < (2 / n_labels if ignores else chances)].tolist()

    truths = [labels[row].tolist() for row in applies]
    return crowd_of({"kind": "multi", "labels": labels.tolist()}, truths, answer, rng, **crowd)


def lured_crowd(seed=0, tasks=300, lure=1.0, **crowd):
    """Weak workers. On each task, every label's log odds of a tick move for all of them alike."""
    rng, workers = np.random.default_rng(seed), crowd.get("workers", 24)
    labels = np.array(list("abcdef"))
    applies = rng.random((tasks, len(labels))) < 0.94 / np.arange(2, 8)
    found, invented = rng.uniform(0.4, 0.7, workers), rng.uniform(0.05, 0.2, workers)
    lures = rng.lognormal(0, lure, applies.shape)

    def answer(task, worker, ignores):
        chances = np.where(applies[task], found[worker], invented[worker])
        odds = lures[task] * chances / (1 - chances)
        return labels[rng.random(len(labels)) < odds / (1 + odds)].tolist()

    truths = [labels[row].tolist() for row in applies]
    return crowd_of({"kind": "multi", "labels": labels.tolist()}, truths, answer, rng, **crowd)


def rating_crowd(seed=0, tasks=300, grades=5, noise=0.13, shared_bias=0.0, **crowd):
    """The noise is a share of the scale, and the shared bias is in grades."""
    rng, workers = np.random.default_rng(seed), crowd.get("workers", 24)
    truths = np.round(1 + (grades - 1) * rng.beta(1.6, 1.4, tasks)).astype(int)
    bias = shared_bias + (grades - 1) * rng.normal(0, 0.07, workers)
    spread = (grades - 1) * noise * rng.lognormal(0, 0.4, workers)

    def answer(task, worker, ignores):
        if ignores:
            return int(rng.integers(1, grades + 1))
        return int(
            np.clip(round(rng.normal(truths[task] + bias[worker], spread[worker])), 1, grades)
        )

    settings = {"kind": "rating", "labels": [str(grade + 1) for grade in range(grades)]}
    return crowd_of(settings, truths.tolist(), answer, rng, **crowd)


def number_crowd(
    seed=0, tasks=300, unlike=1.0, typos=0.0, shared_bias=0.0, in_proportion=False, **crowd
):
    """Truths are about 50, give or take 15. With unlike=0 all workers are the same.

    in_proportion: the truths span three powers of ten, and errors are about a tenth of them.
    """
    rng, workers = np.random.default_rng(seed), crowd.get("workers", 24)
    levels = rng.normal(50, 15, tasks)
    bias = shared_bias + rng.normal(0, 3 * unlike, workers)
    spread = 4 * rng.lognormal(0, 0.5 * unlike, workers)

    def written(level):
        return round(float(np.exp(level / 10) if in_proportion else level), 2)

    def answer(task, worker, ignores):
        error = rng.normal(bias[worker], spread[worker]) / (4 if in_proportion else 1)
        number = written(rng.uniform(10, 110) if ignores else levels[task] + error)
        return number * 100 if rng.random() < typos else number

    settings = {"kind": "number", "tolerance": "10%" if in_proportion else 4}
    return crowd_of(settings, list(map(written, levels)), answer, rng, **crowd)


def copying_crowd(seed=0, tasks=300, accuracy=(0.7, 0.98), **crowd):
    """Totals on receipts, which are copied exactly or with a slip."""
    rng, workers = np.random.default_rng(seed), crowd.get("workers", 24)
    truths, careful = rng.lognormal(3, 1, tasks).round(2), rng.uniform(*accuracy, workers)

    def answer(task, worker, ignores):
        if ignores:
            return int(rng.integers(100))
        true = float(truths[task])
        slips = [true * 100, true * 10, true + int(rng.integers(1, 10)), true + rng.random()]
        return true if rng.random() < careful[worker] else round(float(rng.choice(slips)), 2)

    return crowd_of({"kind": "number", "tolerance": 0}, truths.tolist(), answer, rng, **crowd)
