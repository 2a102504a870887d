"""Predictions inside Label Studio's files, in the shapes that its export and its API give."""

import json

import pytest

from crowdd.events import Prediction
from crowdd.files.answers import read_answers
from crowdd.files.inputs import Inputs
from crowdd.files.options import FileOptions


def result(label, question="pet", **more):
    return [{"from_name": question, "type": "choices", "value": {"choices": [label]}, **more}]


def predicted(number, model, label, score=None, **more):
    return {"id": number, "model_version": model, "score": score, "result": result(label, **more)}


def task(number, predictions, *more, **annotation):
    first = {"completed_by": 1, "lead_time": 1.5, "result": result(("dog", "cat")[number % 2])}
    annotations = [first | annotation, *more]
    return {"id": number, "data": {}, "annotations": annotations, "predictions": predictions}


@pytest.fixture
def read(tmp_path):
    def read(tasks, **options):
        (tmp_path / "export.json").write_text(json.dumps(tasks))
        reading = FileOptions(**options)
        return Inputs(read_answers(tmp_path / "export.json", reading), reading, None, print)

    return read


def test_other_models_latest_predictions_are_taken_and_never_crowdds_own(read):
    first = [
        predicted(10, "bert", "Dog", 0.7),
        predicted(9, "bert", "cat", 0.9),
        predicted(3, "crowdd", "cat", 0.99),
        predicted(4, "crowdd-verify", "cat", 0.6),
    ]
    second = [
        predicted(5, None, "cat", 87),
        predicted(6, "llm", "dog", 0.5) | {"result": result("dog", score=0.8)},
        predicted(7, "sizes", "dog", question="size"),
        predicted(8, "odd", "fish"),
        {"id": 11, "result": None},
    ]
    inputs = read([task(1, first), task(2, second)])
    assert inputs.predictions == [
        Prediction("1", "bert", label="dog", confidence=0.7),
        Prediction("2", "unnamed", label="cat"),
        Prediction("2", "llm", label="dog", confidence=0.8),
    ]
    assert inputs.labels == ["cat", "dog"]
    assert "It has 3 predictions by bert, unnamed, llm." in inputs.told[0]
    assert "Did not use 1 prediction with a label that is not one of" in inputs.told[1]
    assert read([task(1, first), task(2, second)], ignore_predictions=True).predictions == []


def test_an_export_with_ids_gives_the_predictions_beside_its_annotations_and_says_so(read):
    inputs = read(
        [
            task(1, [1, 3], prediction=predicted(1, "bert", "cat", 0.8)),
            task(2, [2], prediction=predicted(2, "crowdd", "dog", 0.9)),
        ]
    )
    assert inputs.predictions == [Prediction("1", "bert", label="cat", confidence=0.8)]
    assert "only the ids of 1 prediction" in inputs.told[1]


def test_an_annotation_made_in_bulk_is_no_vote_but_one_that_a_person_accepted_is(read):
    copied = {"completed_by": 2, "parent_prediction": 1, "lead_time": None, "result": result("cat")}
    tasks = [task(1, [1], copied, parent_prediction=1), task(2, [])]
    assert list(read(tasks).answers.worker_names) == ["1"]
    assert list(read(tasks, ignore_predictions=True).answers.worker_names) == ["1", "2"]
