"""Values in tables as people save them give the same result as a clean file, or a message."""

import json

import numpy as np
import pytest

import crowdd
from crowdd.files.inputs import gather_inputs
from crowdd.files.options import FileOptions
from crowdd.files.output import write_table
from crowdd.settings import Settings
from tests.cli.test_kinds import run, values_in

PEOPLE = ["Anna", "Ben", "Cy"]
PETS = ["bird", "cat", "dog", "fish"]
TASKS = [str(100 + task * 7 % 31) for task in range(30)]


def cells_of(kind):
    """For each task, the three workers' cells."""
    rng = np.random.default_rng(0)

    def cell(level):
        if kind == "multi":
            ticked = [pet for place, pet in enumerate(PETS) if (level % 15 + 1) >> place & 1]
            return "|".join(ticked[: 1 if rng.random() < 0.1 else None])
        if kind == "rating":
            return str(np.clip(level % 5 + 1 + rng.choice([-1, 0, 0, 0, 1]), 1, 5))
        if kind == "text":
            return f"room n{level} has door d{level} and key k{rng.integers(1000)}"
        return f"{level * 9 + rng.normal(20, 2):.2f}"

    return {
        task: [cell(level) for _ in PEOPLE]
        for task, level in zip(TASKS, rng.permutation(30).tolist(), strict=True)
    }


def long_rows(cells):
    return [(t, w, cell) for t, row in cells.items() for w, cell in zip(PEOPLE, row, strict=True)]


@pytest.fixture
def aggregate(tmp_path):
    def aggregate(kind, rows, *flags, header=("task", "worker", "value"), ok=True):
        write_table(path := tmp_path / "answers.csv", list(header), rows)
        result = run("aggregate", path, "--kind", kind, "--json", *flags, ok=ok)
        return json.loads(result.stdout)["tasks"] if ok else result.stderr

    return aggregate


@pytest.mark.parametrize("kind", ["number", "rating", "multi", "text"])
def test_a_column_for_each_worker_and_any_name_for_the_answers(kind, aggregate):
    cells = cells_of(kind)
    expected = aggregate(kind, long_rows(cells))
    wide = [[task, *row] for task, row in cells.items()]
    assert aggregate(kind, wide, header=["parcel", *PEOPLE]) == expected
    name = "text" if kind == "text" else "score"
    assert aggregate(kind, long_rows(cells), header=["item", "rater", name]) == expected


def test_a_column_of_other_numbers_is_not_taken_for_a_worker(aggregate):
    rows = [[task, *row, 20 + n * 8] for n, (task, row) in enumerate(cells_of("number").items())]
    message = aggregate("number", rows, header=["task", *PEOPLE, "shelf"], ok=False)
    assert "(shelf) do not follow" in message
    assert "--worker-column Anna --worker-column Ben --worker-column Cy" in message


def test_ticks_in_rows_in_columns_or_with_a_rare_delimiter(aggregate):
    rows = long_rows(cells_of("multi"))
    expected = aggregate("multi", rows)
    by_row = [(task, worker, pet) for task, worker, cell in rows for pet in cell.split("|")]
    assert aggregate("multi", by_row) == expected
    assert aggregate("multi", by_row, "--allow-repeats") != expected
    by_column = [(*key, *(int(pet in cell) for pet in PETS)) for *key, cell in rows]
    assert aggregate("multi", by_column, header=["task", "worker", *PETS]) == expected
    by_name = [(*key, *(pet * (pet in cell) for pet in PETS)) for *key, cell in rows]
    assert aggregate("multi", by_name, header=["task", "worker", *PETS]) == expected
    for delimiter in (" ", "/", " + "):
        typed = [(*key, cell.replace("|", delimiter)) for *key, cell in rows]
        assert aggregate("multi", typed) == expected


def test_a_label_of_two_words_stays_whole(aggregate):
    rows = [(n, "w", cell) for n, cell in enumerate(["dog", "hot dog", "ice cream", "tea"])]
    assert aggregate("multi", rows)["1"]["value"] == ["hot dog"]


def test_gaps_among_grades_are_left_out_and_codes_are_refused(aggregate):
    rows = long_rows(cells_of("rating"))
    expected = aggregate("rating", rows)
    assert aggregate("rating", [*rows, (TASKS[0], "Dee", "N/A")]) == expected
    for code in ("-1", "9"):
        coded = [*rows, (TASKS[0], "Dee", code)]
        assert f"the grade {code} is far" in aggregate("rating", coded, ok=False)
        assert aggregate("rating", coded, "--no-answer", code) == expected


def test_a_scale_with_words_at_its_ends(aggregate):
    rows = long_rows(cells_of("rating"))
    worded = [(*key, {"1": "1 (worst)", "5": "5 (best)"}.get(cell, cell)) for *key, cell in rows]
    means = [[task["mean"] for task in aggregate("rating", r).values()] for r in (rows, worded)]
    assert means[0] == means[1]


@pytest.mark.parametrize("separator", ".,")
def test_thousands_are_told_from_decimals_by_the_hundreds_beside_them(separator, aggregate):
    rows = [(n, "w", f"{n:,}".replace(",", separator)) for n in range(700, 1400, 100)]
    assert [each["value"] for each in aggregate("number", rows).values()] == [r[0] for r in rows]


def test_numbers_with_a_unit_are_not_called_labels(aggregate):
    message = aggregate("number", [(n, "w", f"${n}.50") for n in range(5)], ok=False)
    assert ("leave out units" in message, "--kind" in message) == (True, False)


def test_classes_that_are_confused_within_families_are_not_taken_for_grades(tmp_path):
    rng = np.random.default_rng(0)
    rows = [(t, w, t % 4 ^ (rng.random() < 0.3)) for t in range(300) for w in range(3)]
    write_table(path := tmp_path / "breeds.csv", ["task", "worker", "label"], rows)
    assert "--kind" not in run("aggregate", path).stderr


def test_a_small_file_of_grades_that_is_sorted_by_its_truths_is_noticed(tmp_path):
    rows = long_rows(dict(enumerate(sorted(cells_of("rating").values()) * 3)))
    write_table(path := tmp_path / "grades.csv", ["task", "worker", "label"], rows)
    assert "--kind rating" in run("aggregate", path).stderr


def test_spans_as_lists_are_known_for_spans(tmp_path, aggregate):
    rows = [("t", worker, '[[0, 4, "person"]]') for worker in PEOPLE]
    write_table(path := tmp_path / "spans.csv", ["task", "worker", "value"], rows)
    assert "--kind" not in run("aggregate", path, "--kind", "spans").stderr
    assert "--kind spans" in aggregate("multi", rows, ok=False)


def test_a_box_from_zooniverse_has_its_tool_as_its_label(aggregate):
    box = {"x": 1, "y": 2, "width": 30, "height": 40}
    rows = [("t", worker, json.dumps([box | {"tool_label": "fox"}])) for worker in PEOPLE]
    assert aggregate("boxes", rows)["t"]["value"] == [box | {"label": "fox"}]
    turned = [("t", "w", json.dumps([box | {"angle": 20}]))]
    assert "rotated" in aggregate("boxes", turned, ok=False)


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [("spans", "spans", [{"start": 0, "end": 4, "label": "a"}]), ("text", "user_input", "Hello.")],
)
def test_what_was_marked_or_typed_in_prodigy(kind, field, value, tmp_path):
    record = {"id": "t", "_input_hash": 1, "answer": "accept", "_view_id": "ner_manual"}
    lines = [json.dumps(record | {"_annotator_id": each, field: value}) for each in PEOPLE]
    (path := tmp_path / "out.jsonl").write_text("\n".join(lines))
    assert values_in(run("aggregate", path, "--kind", kind, "--json")) == {"t": value}
    assert f"--kind {kind}" in run("aggregate", path, ok=False).stderr


def test_a_comparison_with_a_label_and_no_task_is_told_what_it_needs():
    answer = {"type": "answer", "worker": "w", "left": "a", "right": "b", "label": "a"}
    [refusal] = crowdd.LocalProject({"kind": "pairwise"}).send([answer], now=0)
    assert "as its `value`" in refusal.reason


def said_about(tmp_path, rows, *flags):
    write_table(path := tmp_path / "said.csv", ["task", "worker", "value"], rows)
    return run("aggregate", path, *flags).stderr


@pytest.mark.parametrize(
    ("kind", "gap"), [("number", "-999"), ("number", "9999"), ("number", "-1"), ("text", "NA")]
)
def test_a_code_for_a_gap_among_values_gets_a_hint(kind, gap, tmp_path):
    rows = long_rows(cells_of(kind))
    assert "--no-answer" not in said_about(tmp_path, rows, "--kind", kind)
    assert f"--no-answer {gap}" in said_about(tmp_path, [*rows, ("t", "w", gap)], "--kind", kind)


def test_a_cell_that_could_be_two_numbers_is_never_read_silently(tmp_path):
    rows = [("a", "w", "2,5"), ("b", "w", "1.200")]
    assert 'row 3: read "1.200" as 1200' in said_about(tmp_path, rows, "--kind", "number")

    def imported(**settings):
        settings = Settings.from_dict({"kind": "number", **settings})
        inputs = gather_inputs([tmp_path / "said.csv"], FileOptions(), settings, [], [], None, len)
        return [answer.value for batch in inputs.answer_batches() for answer in batch]

    with pytest.raises(crowdd.InputError, match='decimal_mark = ","'):
        imported()
    assert imported(kind_options={"decimal_mark": ","}) == [2.5, 1200]
    assert imported(kind_options={"decimal_mark": "."}) == [2.5, 1.2]


@pytest.mark.parametrize("marks", [",.", ".,", " ,"])
def test_a_column_for_each_worker_with_separators_of_thousands(marks, aggregate):
    numbers = {
        task: [1000 + 40 * float(c) for c in row] for task, row in cells_of("number").items()
    }
    expected = aggregate("number", long_rows(numbers))
    typed = str.maketrans(",.", marks)
    wide = [[t, *(f"{n:,.2f}".translate(typed) for n in row)] for t, row in numbers.items()]
    found = aggregate("number", wide, header=["task", *PEOPLE])
    assert [each["value"] for each in found.values()] == [e["value"] for e in expected.values()]


def test_sets_as_pandas_saves_them_and_vectors_of_ticks(tmp_path, aggregate):
    rows = [("a", "w", "{'cat', 'dog'}"), ("b", "w", "set()"), ("c", "w", "('dog',)")]
    assert [each["value"] for each in aggregate("multi", rows).values()] == [
        ["cat", "dog"], [], ["dog"]
    ]  # fmt: skip
    assert "--kind" not in said_about(tmp_path, rows, "--kind", "multi")
    assert '"cat" and "cat."' in said_about(
        tmp_path, [*rows, ("d", "w", "cat.")], "--kind", "multi"
    )
    vectors = [("a", "w", "[1, 0, 1]"), ("b", "w", "[0, 1, 0]")]
    assert "a 0 or a 1 for each label" in aggregate("multi", vectors, ok=False)


def test_arrays_as_pandas_saves_those_from_parquet(aggregate):
    values = [["cat", "dog"], ["it's", "owl"], ["dog"], []]
    rows = [(n, "w", str(np.array(value, dtype=object))) for n, value in enumerate(values)]
    assert [each["value"] for each in aggregate("multi", rows).values()] == values


def test_a_file_of_numbers_for_each_worker(tmp_path, aggregate):
    cells = {task: [*row[:2], f"{row[2]}1"] for task, row in cells_of("number").items()}
    (folder := tmp_path / "team").mkdir()
    for place, worker in enumerate(PEOPLE):
        rows = [(task, row[place]) for task, row in cells.items()]
        write_table(folder / f"{worker}.csv", ["id", "value"], rows)
    found = values_in(run("aggregate", folder, "--kind", "number", "--json"))
    expected = aggregate("number", long_rows(cells))
    assert found == pytest.approx({task: each["value"] for task, each in expected.items()})


@pytest.mark.parametrize(
    ("kind", "value"),
    [("multi", ["a", "b"]), ("spans", [{"start": n, "end": n + 2, "label": "a"} for n in (0, 5)])],
)
def test_a_vote_of_two_entries_is_not_a_worker_and_a_label(kind, value, aggregate):
    for votes in ([value] * 3, [[worker, value] for worker in PEOPLE]):
        rows, flags = [("t", json.dumps(votes))], ("--votes-column", "votes")
        found = aggregate(kind, rows, *flags, header=["id", "votes"])["t"]
        assert (found["value"], found["answers"]) == (value, 3)


def test_rows_that_another_column_tells_apart_are_not_joined(aggregate, tmp_path):
    rows = long_rows(cells_of("multi"))
    expected = aggregate("multi", rows)
    grid = [(*key, pet, int(pet in cell)) for *key, cell in rows for pet in PETS]
    header = ["task", "worker", "label", "ticked"]
    assert 'differ in "ticked"' in aggregate("multi", grid, header=header, ok=False)
    assert aggregate("multi", grid, "--where", "ticked=1", header=header) == expected
    write_table(path := tmp_path / "grid.csv", header, grid)
    named = run("aggregate", path, "--kind", "multi", "--task-column", "task")
    assert 'differ in "ticked"' in named.stderr
    coded = [(*row[:3], PETS.index(row[2]), n) for n, row in enumerate(grid) if row[3]]
    assert aggregate("multi", coded, header=[*header[:3], "code", "line"]) == expected


def test_a_row_for_each_worker_with_numbers_of_any_size(aggregate):
    rows = [(worker, 5000 + n, 1.5 + n / 100, 30 + n) for n, worker in enumerate(PEOPLE)]
    found = aggregate("number", rows, "--row-per-worker", header=["worker", "beans", "tree", "tea"])
    assert [each["value"] for each in found.values()] == pytest.approx([5001, 1.51, 31], rel=0.05)


def test_a_worker_who_alone_types_thousands_with_a_comma_is_not_dropped(aggregate):
    rows = [(f"t{n}", n, n + 3, f"{n + 1:,}") for n in range(1100, 9000, 700)]
    message = aggregate("number", rows, header=["task", *PEOPLE], ok=False)
    assert "(Cy) do not follow" in message
