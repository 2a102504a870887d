"""Simulated workers who compare items. Their noise is logistic, which the backend's is not."""

import numpy as np
from scipy.stats import kendalltau

from crowdd import LocalProject, events


def project(**settings):
    return LocalProject({"kind": "pairwise", **settings})


class World:
    """spread: the standard deviation of the items' worth, in log odds.

    The last `spammers` workers ignore the items, and the first `contrary` pick the worse one.
    """

    def __init__(
        self, items, spread=1.5, workers=12, spammers=0, contrary=0, bias=0.0, tie=0.0, seed=0
    ):
        self.rng = rng = np.random.default_rng(seed)
        self.worth = {f"i{n}": worth for n, worth in enumerate(rng.normal(0, spread, items))}
        self.workers = [f"w{n}" for n in range(workers)]
        sharpness = rng.uniform(0.6, 1.4, workers)
        sharpness[workers - spammers :] = 0
        sharpness[:contrary] *= -1
        self.sharpness = dict(zip(self.workers, sharpness, strict=True))
        self.bias, self.tie = bias, tie

    def answer(self, left, right, worker, effect=0.0, **fields):
        gap = self.worth[left] - self.worth[right] + effect
        seen = self.sharpness[worker] * gap + self.bias + self.rng.logistic()
        value = "tie" if abs(seen) < self.tie else left if seen > 0 else right
        pair = {"left": left, "right": right, "value": value}
        return {"type": "answer", "worker": worker, **pair, **fields}

    def truth(self, left, right):
        value = max(left, right, key=self.worth.get)
        return {"type": "verification", "left": left, "right": right, "value": value}

    def random_pairs(self, count):
        names = list(self.worth)
        left = self.rng.integers(len(names), size=count)
        right = (left + self.rng.integers(1, len(names), size=count)) % len(names)
        return [(names[one], names[other]) for one, other in zip(left, right, strict=True)]

    def history(self, count):
        workers = self.rng.choice(self.workers, count).tolist()
        pairs = zip(self.random_pairs(count), workers, strict=True)
        return [self.answer(*pair, worker) for pair, worker in pairs]

    def tau(self, results):
        return kendalltau([self.worth[item] for item in results.tasks], results.value)[0]

    def run(self, project, after_step=lambda: None, at_once=1):
        """Serve the project until it finishes, or after_step says so. Returns all its outputs."""
        outputs, now = [], 0.0
        replies = [{"type": "task.add", "task": item} for item in self.worth]
        replies += [{"type": "worker.add", "worker": worker} for worker in self.workers]
        while not any(type(each) is events.ProjectFinished for each in outputs[-1:]):
            now += 1
            assert now < 100_000, "the project does not finish"
            new = project.send(replies, now)
            if project.settings.dispatch == "pull" and not project.summary().finished:
                ready = {"type": "worker.ready", "count": at_once}
                new += project.send([ready | {"worker": each} for each in self.workers], now)
            assert not [each for each in new if type(each) is events.Rejected]
            outputs += new
            replies = list(filter(None, map(self.reply, new)))
            if after_step():
                break
        return outputs

    def reply(self, output):
        if type(output) is events.Query:
            worker = output.worker or str(self.rng.choice(self.workers))
            return self.answer(output.left, output.right, worker, task=output.task)
        if type(output) is events.VerificationRequest:
            return self.truth(output.left, output.right)
        return None
