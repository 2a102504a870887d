"""Small look-alikes of the platforms' exports."""

import csv
import json

import pytest

from crowdd.errors import InputError
from crowdd.files.answers import read_answers
from crowdd.files.options import FileOptions
from tests.files.test_answers import triples


@pytest.fixture
def read(tmp_path):
    def read(rows, separator=",", **options):
        with (tmp_path / "export").open("w", newline="") as stream:
            if isinstance(rows[0], dict):
                json.dump(rows, stream)
            else:
                csv.writer(stream, delimiter=separator).writerows(rows)
        return read_answers(tmp_path / "export", FileOptions(**options))

    return read


def test_mechanical_turk_leaves_out_rejected_work_and_takes_one_question(read):
    header = ["HITId", "AssignmentId", "WorkerId", "AssignmentStatus", "Input.label"]
    rows = [
        [*header, "Answer.pet", "Answer.tags", "Approve", "Reject"],
        ["H1", "1", "A", "Approved", "x", "cat", "old|big"],
        ["H1", "2", "B", "Rejected", "x", "dog", "wet"],
        ["H2", "3", "B", "Submitted", "y", '[{"kind": {"label": "dog"}}]', "wet"],
        ["H2", "4", "C", "Submitted", "y", "cat", "wet", "", "careless"],
    ]
    with pytest.raises(InputError, match=r"2 questions.*--question, from: pet, tags"):
        read(rows)
    with pytest.raises(InputError, match=r"row 2: .* several choices"):
        read(rows, question="tags")
    for flag in ({"question": "pet"}, {"question": "Answer.pet"}, {"label_column": "answer.pet"}):
        file = read(rows, **flag)
        assert triples(file) == [("H1", "A", "cat"), ("H2", "B", "dog")]
        assert file.left_out == {"rejected": 1, "marked to be rejected": 1}


def test_toloka_leaves_out_expired_work_and_gives_its_gold(read):
    rows = [
        ["ASSIGNMENT:task_id", "INPUT:text", "OUTPUT:grade", "GOLDEN:grade"],
        ["t1", "two\r\nlines", "2", "3", "w1", "APPROVED"],
        ["t1", "two\r\nlines", "", "3", "w2", "EXPIRED"],
        ["", "", "", "", "", ""],
        ["t2", "one", "3", "", "w2", "SUBMITTED"],
    ]
    rows[0] += ["ASSIGNMENT:worker_id", "ASSIGNMENT:status"]
    file = read(rows, "\t")
    assert triples(file) == [("t1", "w1", "2"), ("t2", "w2", "3")]
    assert (file.gold, file.left_out) == ({"t1": "3"}, {"expired": 1})
    by_input = read([row[1:] for row in rows], "\t")
    assert by_input.answers.task_names == ["two\r\nlines", "one"]


def test_appen_takes_the_column_that_varies_within_a_task(read):
    rows = [
        ["_unit_id", "_id", "_tainted", "_trust", "_worker_id", "label", "is_pet", "is_pet_gold"],
        ["u1", "1", "false", "0.9", "10", "shown", "yes", "no"],
        ["u1", "2", "false", "0.8", "11", "shown", "no", "no"],
        ["u2", "3", "true", "0.2", "12", "hidden", "no", ""],
    ]
    file = read(rows)
    assert triples(file) == [("u1", "10", "yes"), ("u1", "11", "no")]
    assert (file.gold, file.left_out) == ({"u1": "no"}, {"tainted": 1})
    rows[2][5] = "other"
    with pytest.raises(InputError, match="--question, from: label, is_pet"):
        read(rows)
    rows[1][6] = "fur\ntail"
    with pytest.raises(InputError, match="several choices"):
        read(rows, question="is_pet")


def test_zooniverse_keeps_anonymous_volunteers_and_workflows_apart(read):
    def row(name, subject, gold="", workflow="10", **values):
        annotations = [{"task": task, "value": value} for task, value in values.items()]
        return [name, "", workflow, gold, json.dumps(annotations), subject]

    rows = [
        ["user_name", "user_id", "workflow_id", "gold_standard", "annotations", "subject_ids"],
        row("not-logged-in-1", "5", T0="Yes", T1=[{"x": 1, "y": 2, "tool": 0}]),
        row("not-logged-in-2", "5", T0="No"),
        row("staff", "5", gold="true", T9=[{"task": "T0", "value": "No"}]),
    ]
    file = read(rows, question="T0")
    assert triples(file) == [("5", "not-logged-in-1", "Yes"), ("5", "not-logged-in-2", "No")]
    assert file.gold == {"5": "No"}
    with pytest.raises(InputError, match="a span, a box"):
        read(rows, question="T1")
    with pytest.raises(InputError, match="from: 10/T0, 10/T1, 11/T0"):
        read([*rows, row("ann", "5", workflow="11", T0="Red")])


def annotation(by, value, **more):
    result = [{"from_name": "pet", "type": "choices", "value": value}] if value else []
    return {"completed_by": by, "result": result, **more}


def test_label_studio_json_leaves_out_skips_and_gives_its_ground_truth(read):
    annotations = [
        annotation(3, {"choices": ["cat"]}),
        annotation({"id": 4, "email": "a@example.com"}, {"choices": ["dog"]}),
        annotation(5, None, was_cancelled=True),
        annotation(6, {"choices": ["dog"]}, ground_truth=True),
    ]
    file = read([{"id": 52, "data": {"text": "t"}, "annotations": annotations}])
    assert triples(file) == [("52", "3", "cat"), ("52", "4", "dog")]
    assert file.gold == {"52": "dog"}
    assert file.left_out == {"skipped": 1, "used as gold instead": 1}


@pytest.mark.parametrize(
    "value",
    [
        {"choices": ["cat", "dog"]},
        {"start": 0, "end": 3, "labels": ["cat"]},
        {"start": 0, "end": 3, "choices": ["cat"]},
        {"x": 1, "y": 1, "width": 5, "height": 5, "rectanglelabels": ["cat"]},
        {"text": ["free words"]},
    ],
)
def test_label_studio_answers_that_are_not_one_choice_are_refused(read, value):
    with pytest.raises(InputError, match=r"record 1: .* one label an answer"):
        read([{"id": 1, "data": {}, "annotations": [annotation(3, value)]}])


def test_label_studio_flat_exports_agree(read):
    header = ["annotation_id", "annotator", "id", "lead_time", "pet", "text"]
    rows = [[1, 3, 52, 2.5, "cat", "a"], [2, 4, 52, 1.0, "dog", "a"], [3, 3, 53, 1.0, "dog", "b"]]
    expected = [("52", "3", "cat"), ("52", "4", "dog"), ("53", "3", "dog")]
    assert triples(read([header, *rows])) == expected
    assert triples(read([dict(zip(header, row, strict=True)) for row in rows])) == expected
