"""The prediction event and the part of the ledger that keeps it."""

import json
import math

import numpy as np
import pytest

from crowdd import LocalProject, events, limits
from crowdd.engine.belief.evidence import evidence_of
from crowdd.engine.ingest.decoding import decode_entry
from crowdd.engine.ledger.ledger import Ledger
from crowdd.store import snapshots

LABELS = ["cat", "dog", "fox"]


def prediction(task="t", model="m", **fields):
    return {"type": "prediction", "task": task, "model": model, **fields}


def held(ledger, tasks=None):
    found, given = {}, evidence_of(ledger).load_predictions(tasks)
    for task, model, label, chance in zip(
        given.task, given.model, given.label, given.probability, strict=True
    ):
        said = found.setdefault((ledger.tasks.names[task], given.models[model]), {})
        said[ledger.settings.labels[label]] = None if math.isnan(chance) else round(chance, 4)
    return found


def test_the_three_forms_are_kept_and_cost_nothing():
    project = LocalProject({"labels": LABELS, "answer_budget": 1})
    project.send(
        [
            prediction("a", probabilities={"cat": 0.25, "dog": 0, "fox": np.float32(0.75)}),
            prediction("b", label="dog", confidence=0.5),
            prediction(3, 4, label="fox"),
        ]
    )
    assert held(project.engine.ledger) == {
        ("a", "m"): {"cat": 0.25, "fox": 0.75},
        ("b", "m"): {"dog": 0.5},
        ("3", "4"): {"fox": None},
    }
    summary = project.summary()
    assert (summary.open, summary.spent, summary.workers, summary.cost) == (3, 0, 0, 0)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "needs `probabilities` or a `label`"),
        ({"label": "dgo"}, 'label "dgo" is not one of'),
        ({"probabilities": {"dgo": 1}}, 'label "dgo" is not one of'),
        ({"probabilities": [0.5, 0.5]}, "Expected `object | null`, got `array`"),
        ({"probabilities": {"cat": math.nan}}, 'the probability of "cat" is NaN'),
        ({"probabilities": {"cat": -2.5}}, "not between 0 and 1"),
        ({"probabilities": {"cat": 0.9, "dog": 0.9}}, "sum to 1.8"),
        ({"probabilities": dict.fromkeys(LABELS, 0.1)}, "sum to 0.3"),
        ({"probabilities": {}}, "sum to 0"),
        ({"probabilities": {"cat": 0.9, "dog": 0.1}, "label": "dog"}, "not the likeliest"),
        ({"label": "cat", "confidence": math.nan}, "`confidence` is NaN"),
        ({"label": "cat", "confidence": 90}, "<= 1.0"),
    ],
)
def test_a_bad_prediction_is_refused_alone(fields, cause):
    entry = [prediction("a", label="cat"), prediction("b", "other", **fields)]
    project = LocalProject({"labels": LABELS})
    project.engine.begin(0)
    [(place, reason)] = project.engine.accept_all(decode_entry(b"json", json.dumps(entry).encode()))
    assert place == 1
    assert cause in reason
    ledger = project.engine.ledger
    assert (ledger.tasks.names, ledger.predictions.models) == (["a"], ["m"])


def test_limits_refuse_the_new_and_still_take_a_replacement(monkeypatch):
    monkeypatch.setattr(limits, "MODELS", 1)
    monkeypatch.setattr(limits, "PREDICTED_PROBABILITIES", 2)
    outputs = LocalProject({"labels": LABELS}).send(
        [
            prediction("a", probabilities={"cat": 0.5, "dog": 0.5}),
            prediction("a", "second", label="cat"),
            prediction("b", label="cat"),
            prediction("a", label="cat"),
            prediction("b", label="cat"),
        ]
    )
    assert [each.index for each in outputs if isinstance(each, events.Rejected)] == [1, 2]


def test_the_latest_predictions_hold_also_after_a_restore_and_new_labels():
    rng, expected = np.random.default_rng(0), {}
    project, sent = LocalProject({"labels": LABELS}), []
    for _ in range(4_000):
        task, model = f"t{rng.integers(300)}", f"m{rng.integers(3)}"
        named = rng.choice(LABELS, rng.integers(1, 3), replace=False).tolist()
        expected[task, model] = {label: round(1 / len(named), 4) for label in named}
        sent.append(prediction(task, model, probabilities=dict.fromkeys(named, 1 / len(named))))
    project.send(sent)
    project.configure({"labels": [*LABELS, "owl"]})
    ledger = project.engine.ledger
    restored = Ledger.restore(snapshots.decode(snapshots.encode(ledger.dump()))[1])
    assert held(ledger) == held(restored) == held(restored, np.arange(300)) == expected
    assert project.results().probabilities.shape == (300, 4)


def test_a_removed_task_stays_removed_and_shows_no_prediction():
    project = LocalProject({"labels": LABELS})
    project.send([prediction(label="cat"), {"type": "task.remove", "task": "t"}])
    project.send(prediction(label="dog"))
    assert (project.summary().tasks, held(project.engine.ledger)) == (0, {})
    project.send({"type": "task.add", "task": "t"})
    assert held(project.engine.ledger) == {("t", "m"): {"dog": None}}


def test_equal_probabilities_take_a_prediction_back():
    project = LocalProject({"labels": LABELS})
    project.send([prediction(label="cat"), prediction(probabilities=dict.fromkeys(LABELS, 0.33))])
    assert held(project.engine.ledger) == {}
    assert project.results().tie.all()


def test_a_concept_project_refuses_predictions():
    outputs = LocalProject({"features": ["a"]}).send(prediction("a", label="T"))
    [refusal] = [each for each in outputs if isinstance(each, events.Rejected)]
    assert "only a labeling project" in refusal.reason


def test_no_model_may_take_the_name_of_crowdds_own():
    project = LocalProject({"labels": LABELS})
    outputs = project.send([prediction(model="crowdd:content", label="cat")])
    assert "the model that crowdd learns" in repr(outputs)
    assert held(project.engine.ledger) == {}


def test_the_one_unnamed_label_is_the_prediction_if_it_is_the_likeliest():
    project = LocalProject({"labels": ["ham", "spam"]})
    project.send([prediction(probabilities={"spam": 0.25})])
    assert held(project.engine.ledger) == {("t", "m"): {"ham": 0.75, "spam": 0.25}}
