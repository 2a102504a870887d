"""Gold and predictions obey the flags that say which answers to take."""

import pytest

from tests.files.crowd import ANSWERS, LABELS, TRUTH, long, read, table

__all__ = ["read"]  # a fixture

PLAIN = long("task,worker,label", lambda *answer: answer)
TWO_QUESTIONS = table(
    "task,worker,label,question", [(*each, asked) for each in ANSWERS for asked in ("near", "far")]
)


def verified(found):
    rows = [line.split(",") for line in found.stdout.splitlines()]
    return {row[0]: row[1] for row in rows if row[4] == "verified"}


@pytest.mark.parametrize("flags", ["--question near", "--where question=near"])
def test_the_truths_and_predictions_of_another_question_are_left_out(read, flags):
    files = {"a": TWO_QUESTIONS, "b": "task,question,label\nt1,near,elm\nt2,far,oak\n"}
    assert verified(read(files, f"{flags} --gold b", ["a"])) == {"t1": "elm"}
    assert "by b on 1 task" in read(files, f"{flags} --predictions b", ["a"]).said


def test_gold_with_a_column_for_each_question(read):
    files = {"a": TWO_QUESTIONS, "b": "task,far,near\nt1,ash,elm\n"}
    assert verified(read(files, "--question near --gold b", ["a"])) == {"t1": "elm"}


def test_gold_that_may_be_of_another_question_is_pointed_out(read):
    for gold, notice in (
        ("task,far\nt1,ash\n", 'b (label in "far")'),
        ("task,question,label\nt1,far,ash\n", 'b has no "near" in "question"'),
    ):
        files = {"a": TWO_QUESTIONS, "b": gold}
        assert notice in read(files, "--question near --gold b", ["a"]).said
    assert notice in read(files, "--where question=near --gold b", ["a"]).said


def test_what_is_no_answer_is_no_truth(read):
    files = {"a": PLAIN, "b": "task,label\nt1,unsure\nt2,ash\n"}
    assert verified(read(files, "--no-answer unsure --gold b", ["a"])) == {"t2": "ash"}
    carried = "task,worker,value,gold\nt1,ana,3,-999\nt2,ana,5,4\n"
    assert read(carried, "--kind number --no-answer -999").gold == {"t2": "4"}


def test_gold_that_counts_rows_from_1_is_noticed(read):
    labels = [LABELS[row % 3] for row in range(12)]
    files = {"a": table("ana,bo", [(label, label) for label in labels])}
    for first in (0, 1):
        files["b"] = table("task,label", list(enumerate(labels[:8], first)))
        assert ("contradicts the workers" in read(files, "--gold b", ["a"]).said) == first
    files = {"a": PLAIN, "b": table("task,label", (TRUTH | {"t1": "elm"}).items())}
    assert "contradicts" not in read(files, "--gold b", ["a"]).said


@pytest.mark.parametrize(("flags", "holds"), [("-o x.json", "CSV"), ("--json -o x.xlsx", "JSON")])
def test_an_output_that_is_not_what_its_name_says_is_pointed_out(read, flags, holds):
    assert f"holds {holds}" in read(PLAIN, flags).said
