"""Seeded runs of a disorderly platform, through the public API alone.

`python -m tests.engine.recorded_runs` prints a digest of each run's outputs. Record them again
only when a change of behaviour is meant.
"""

import hashlib
import json
import random
from itertools import product

import msgspec

from crowdd import LocalProject
from crowdd import events as e
from tests.projects import BY_LEAD, REGISTRY

RUNS = list(product(["labeling", "concept"], ["pull", "push", "open"], range(4)))
# These are named, so that a better default strategy does not change the record.
SELECTORS = {
    "feature_selector": "random",
    "expert_selector": "random",
    "verification_selector": "random",
}
KINDS = {
    "labeling": {**BY_LEAD, "strategies": {"inference": "lead", **SELECTORS}},
    "concept": {
        "features": ["t0", "t1", "t2", "t3"],
        "confidence": 0.7,
        "strategies": {"inference": "naive-bayes", **SELECTORS},
    },
}


class Platform:
    def __init__(self, settings, dispatch, seed):
        self.rng = rng = random.Random(seed)
        settings = {
            **settings,
            "dispatch": dispatch,
            "lease_seconds": 6,
            "verification_lease_seconds": 9,
            "verification_budget": [0, 3, 12, "30%"][seed % 4],
            "verification_rounds": 2,
            "verification_start": rng.choice(["now", "after_answers"]),
            "answer_budget": rng.choice([None, None, 60]),
            "seed": seed,
            "screening": False,
        }
        self.project = LocalProject(settings, REGISTRY)
        self.labels = self.project.settings.label_names
        self.tasks = list(self.project.settings.features) or [f"t{n}" for n in range(30)]
        self.workers = [f"w{n}" for n in range(rng.choice([4, 9, 24]))]
        self.queries, self.requests, self.seen, self.now = {}, {}, [], 0

    def run(self, steps=90):
        """Everything that the project published, and what it said when it was read."""
        self.note(self.project.send([*map(e.TaskAdd, self.tasks)], now=0))
        for step in range(steps):
            self.now += self.rng.choice([0, 1, 1, 4])
            events = self.replies()
            if step < steps * 0.7:
                events += self.surprises()
                if self.rng.random() < 0.08:
                    self.note(self.project.configure(self.change_of_settings()))
            self.note(self.project.send(events, now=self.now))
            if step % 30 == 29:
                self.read()
        return self.seen

    def note(self, outputs):
        for output in outputs:
            self.seen.append([type(output).__name__, *_released_fields(output)])
            if isinstance(output, e.Query):
                self.queries[output.id] = output
            elif isinstance(output, e.QueryCancel):
                self.queries.pop(output.query, None)
            elif isinstance(output, e.VerificationRequest):
                self.requests[output.task] = output

    def read(self):
        results, summary = self.project.results(), self.project.summary()
        self.seen.append([results.label, results.status, _rounded(results.confidence.tolist())])
        self.seen.append([summary.open, summary.spent, summary.verifications, summary.finished])
        self.seen.append(summary.audit and _rounded(summary.audit.lower_bound))
        self.seen.append([[each.worker, _rounded(each.low)] for each in self.project.workers()])
        for task in results.tasks[:2]:
            answers = self.project.explain(task).answers
            self.seen.append([[each.state, _rounded(each.weight)] for each in answers])
        self.seen.append([self.project.review(2), self.project.review(2, audit=True)])

    def label_of(self, task, accuracy):
        truth = self.labels[int(task[1:]) % 2]
        return truth if self.rng.random() < accuracy else self.rng.choice(self.labels)

    def replies(self):
        rng, events = self.rng, []
        for key in [key for key in self.queries if rng.random() < 0.5]:
            query = self.queries.pop(key)
            task, worker = query.task, query.worker or rng.choice(self.workers)
            answer = e.Answer(task, worker, self.label_of(task, 0.6), id=key)
            events.append(e.Skip(task, worker) if rng.random() < 0.05 else answer)
        for task in [task for task in self.requests if rng.random() < 0.4]:
            del self.requests[task]
            verification = e.Verification(task, self.label_of(task, 1))
            events.append(e.VerificationSkip(task) if rng.random() < 0.1 else verification)
        asking = rng.sample(self.workers, 3 if self.project.settings.dispatch == "pull" else 1)
        return events + [e.WorkerReady(worker, rng.choice([1, 1, 3])) for worker in asking]

    def surprises(self):
        rng = self.rng
        task, worker = rng.choice(self.tasks), rng.choice(self.workers)
        history = [
            e.Answer(each, rng.choice(self.workers), self.label_of(each, 0.6), imported=True)
            for each in self.tasks
        ]
        choices = [
            [e.Answer(task, worker, self.label_of(task, 0), rng.choice([None, 1.0, 2.0]))],
            [e.Answer(task, worker, "no such label")],
            [e.AnswerRetract(task, worker)],
            [e.AnswerRetract(answer_id=f"local-{rng.randrange(100)}")],
            [e.Verification(task, self.label_of(task, 1), audit=rng.random() < 0.5)],
            [e.VerificationRetract(task)],
            [e.TaskAdd(task, rng.choice([None, tuple(rng.sample(self.workers, 3))]))],
            [e.TaskRemove(task)],
            [e.TaskReopen(task)],
            [e.WorkerAdd(worker, e.WorkerRecord(20, 0.9))],
            [e.WorkerAdd(worker, types={"knowledgeable": 1})],
            [e.WorkerExclude(worker)],
            [e.WorkerRestore(worker)],
            history if rng.random() < 0.3 else [],
        ]
        return rng.choice(choices) if rng.random() < 0.6 else []

    def change_of_settings(self):
        if self.project.settings.paused:
            return {"paused": False}
        return self.rng.choice(
            [
                {"paused": self.rng.random() < 0.3},
                {"repeats": "first"},
                {"max_answers": self.rng.randint(2, 9)},
                {"answer_budget": self.rng.choice([None, 80, 200])},
                {"verification_budget": self.rng.randint(0, 15)},
                {"confidence": self.rng.choice([0.6, 0.89, 0.95])},
            ]
        )


def _released_fields(output):
    """Fields that were added since the record was made have defaults, and are left out."""
    fields = msgspec.structs.fields(output)
    return [_rounded(getattr(output, field.name)) for field in fields if field.required]


def _rounded(value):
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return round(value, 6) + 0.0 if isinstance(value, float) else value


def digest(seen):
    return f"{len(seen)}:{hashlib.sha256(json.dumps(seen).encode()).hexdigest()[:16]}"


def digest_of_run(kind, dispatch, seed):
    return digest(Platform(KINDS[kind], dispatch, seed).run())


if __name__ == "__main__":
    print(json.dumps({"-".join(map(str, run)): digest_of_run(*run) for run in RUNS}, indent=2))
