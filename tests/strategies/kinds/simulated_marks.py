"""Simulated crowds for spans, boxes and text. Workers whose names begin with "s" are spammers."""

import numpy as np

from tests.strategies.kinds.simulated_choices import crowd_of

LABELS = ["a", "b", "c"]


def span(start, end, label="a"):
    return {"start": int(start), "end": int(end), "label": label}


def box(x, y, width, height, label="a"):
    numbers = {"x": x, "y": y, "width": width, "height": height}
    return {key: float(number) for key, number in numbers.items()} | {"label": label}


def _label(rng, true, slip):
    return LABELS[rng.integers(3)] if rng.random() < slip else true


def spans_crowd(seed=0, tasks=150, slips=(0.03, 0.3), nested=False, blind_to=None, **crowd):
    """Workers miss, shift and mislabel spans at their own rate, and invent a few.

    nested: each span with the label a holds one with b. Three in four overlook the label blind_to.
    """
    rng = np.random.default_rng(seed)
    slip = rng.uniform(*slips, crowd.get("workers", 24))

    def anywhere(count):
        starts = 30 * rng.choice(20, count, replace=False) + rng.integers(4, 8, count)
        return [span(at, at + rng.integers(12, 18), LABELS[rng.integers(3)]) for at in starts]

    truths = [anywhere(rng.poisson(4)) for _ in range(tasks)]
    for true in truths if nested else []:
        true += [span(s["start"] + 3, s["end"] - 3, "b") for s in true if s["label"] == "a"]

    def answer(task, worker, ignores):
        if ignores:
            return anywhere(rng.poisson(4))
        rate, found = slip[worker], []
        for start, end, label in map(dict.values, truths[task]):
            if rng.random() > (0.75 if label == blind_to else rate):
                shift = rng.integers(-2, 3, 2) * (rng.random() < rate / 2)
                found.append(span(start + shift[0], end + shift[1], _label(rng, label, rate / 2)))
        return found + [span(s["start"] + 600, s["end"] + 600) for s in anywhere(rng.poisson(rate))]

    return crowd_of({"kind": "spans", "labels": LABELS}, truths, answer, rng, **crowd)


def boxes_crowd(seed=0, tasks=150, slips=(0.02, 0.3), unit=1.0, too_large=1.0, **crowd):
    """Things lie anywhere, so some overlap. Everyone draws each side too_large times its length."""
    rng = np.random.default_rng(seed)
    slip = rng.uniform(*slips, crowd.get("workers", 24))

    def anywhere(count):
        numbers = np.hstack([rng.uniform(100, 800, (count, 2)), rng.uniform(30, 150, (count, 2))])
        return [box(*row * unit, LABELS[rng.integers(3)]) for row in numbers]

    truths = [anywhere(rng.poisson(3)) for _ in range(tasks)]

    def answer(task, worker, ignores):
        if ignores:
            return anywhere(rng.poisson(3))
        rate, found = slip[worker], []
        for *numbers, label in map(dict.values, truths[task]):
            corner, size = np.reshape(numbers, (2, 2))
            middle = corner + size * (0.5 + rng.normal(0, 0.02 + rate / 3, 2))
            size = size * too_large * rng.lognormal(0, 0.03 + rate / 2, 2)
            if rng.random() > rate:
                found.append(box(*middle - size / 2, *size, _label(rng, label, rate)))
        return found + anywhere(rng.poisson(rate))

    return crowd_of({"kind": "boxes", "labels": LABELS}, truths, answer, rng, **crowd)


def text_crowd(seed=0, tasks=150, slips=(0.01, 0.3), spaces=True, **crowd):
    """Workers drop, add and mishear words; half of them mishear a word in the same way."""
    rng = np.random.default_rng(seed)
    slip = rng.uniform(*slips, crowd.get("workers", 24))
    if spaces:
        vocabulary = ["".join(rng.choice(list("aeioubdgklmnst"), 5)) for _ in range(500)]
    else:
        vocabulary = [chr(0x4E00 + place) for place in range(500)]
    sentences = [rng.integers(500, size=rng.integers(6, 25)) for _ in range(tasks)]

    def written(words):
        words = [vocabulary[word] for word in words]
        return " ".join(words).capitalize() + "." if spaces else "".join(words) + "。"

    def answer(task, worker, ignores):
        if ignores:
            return written(rng.integers(500, size=rng.integers(2, 20)))
        words = []
        for word in sentences[task]:
            other = rng.integers(500)
            mistakes = [[], [word, other], [other], [word - 1], [word - 1]]
            words += mistakes[rng.integers(5)] if rng.random() < slip[worker] else [word]
        return written(words)

    return crowd_of({"kind": "text"}, list(map(written, sentences)), answer, rng, **crowd)


def mean_distance(crowd, project):
    """Over the unverified tasks."""
    results, kind = project.results(), project.engine.ledger.kind.answer_kind
    rows = zip(results.tasks, results.value, results.status, strict=True)
    return np.mean(
        [
            kind.distance(kind.check(value), kind.check(crowd.truth[task]))
            for task, value, status in rows
            if status != "verified"
        ]
    )
