import csv
import datetime
import io
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import crowdd
from crowdd.cli.main import cli

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SKILL = (0.95, 0.9, 0.85, 0.5, 0.5)
TRUTH = {task: task % 2 for task in range(100, 160)}


def answers():
    rng = np.random.default_rng(0)
    rows = [
        (task, worker, truth if rng.random() < skill else 1 - truth)
        for task, truth in TRUTH.items()
        for worker, skill in enumerate(SKILL)
    ]
    return dict(zip(("task", "worker", "label"), map(list, zip(*rows, strict=True)), strict=True))


@pytest.fixture(params=[pd, pl], ids=["pandas", "polars"])
def library(request):
    return request.param


def labels_of(frame):
    return dict(zip(frame["task"].to_list(), frame["label"].to_list(), strict=True))


def test_a_frame_gives_what_the_same_csv_gives(library, tmp_path):
    pd.DataFrame(answers()).to_csv(tmp_path / "a.csv", index=False)
    printed = CliRunner().invoke(cli, ["aggregate", str(tmp_path / "a.csv")]).stdout
    rows = list(csv.DictReader(io.StringIO(printed)))
    result = crowdd.aggregate(library.DataFrame(answers()))
    assert isinstance(result, library.DataFrame)
    assert list(result.columns) == list(rows[0])
    assert labels_of(result) == {int(row["task"]): int(row["label"]) for row in rows}
    expected = [float(row["confidence"]) for row in rows]
    assert result["confidence"].to_list() == pytest.approx(expected, abs=1e-3)
    assert sum(TRUTH[task] == label for task, label in labels_of(result).items()) >= 55


def dates(series):
    return [datetime.date(2024, 1, 1) + datetime.timedelta(each) for each in series]


@pytest.mark.parametrize(
    "retype",
    [
        lambda f: f.astype({"task": "uint16", "worker": "int8", "label": bool}),
        lambda f: f.astype({"task": float, "worker": "Int64", "label": "float32"}),
        lambda f: f.astype("category"),
        lambda f: f.astype(str).assign(task=lambda f: "00" + f.task),
        lambda f: f.astype({"task": "int64[pyarrow]", "worker": object, "label": "boolean"}),
        lambda f: f.assign(task=pd.to_datetime(dates(f.task)), label=f.label + 0.5),
        lambda f: f.assign(task=f.task + 2**62, worker=dates(f.worker)),
    ],
)
def test_ids_and_labels_keep_their_types(library, retype):
    frame = retype(pd.DataFrame(answers()))
    frame = frame if library is pd else pl.from_pandas(frame)
    found = crowdd.Aggregation(frame)
    results, workers, review = found.results(), found.workers(), found.review(3)
    for made, column in ((results, "task"), (results, "label"), (workers, "worker")):
        assert made[column].dtype == frame[column].dtype
        assert set(made[column].to_list()) == set(frame[column].to_list())
    assert review["suggested"].dtype == frame["label"].dtype
    assert review["task"].dtype == frame["task"].dtype


def test_the_guessers_are_rated_lowest(library):
    workers = crowdd.Aggregation(library.DataFrame(answers())).workers()
    assert list(workers.columns) == ["worker", "answers", "accuracy", "low", "high"]
    ranked = sorted(zip(workers["accuracy"].to_list(), workers["worker"].to_list(), strict=True))
    assert {worker for _, worker in ranked[:2]} == {3, 4}


def test_gold_may_be_a_frame_a_mapping_or_a_series_and_may_add_a_label(library):
    frame = library.DataFrame(answers())
    for gold in ({100: 1}, pd.Series({100: 1}), pl.DataFrame({"task": [100], "label": [1]})):
        result = crowdd.aggregate(frame, gold)
        assert (labels_of(result)[100], result["status"][0]) == (1, "verified")
    with pytest.warns(UserWarning, match="No worker gave the true label"):
        assert labels_of(crowdd.aggregate(frame, {100: 2, 101: 1}))[100] == 2


def test_the_review_list_comes_back_as_gold_and_an_audit_as_an_audit(library):
    frame = library.DataFrame(answers())

    def filled(sheet):
        assert all(each is None or each != each for each in sheet["label"].to_list())
        truths = [TRUTH[task] for task in sheet["task"].to_list()]
        return (
            sheet.assign(label=truths)
            if library is pd
            else sheet.with_columns(label=pl.Series(truths))
        )

    first = filled(crowdd.Aggregation(frame).review(5))
    audit = filled(crowdd.Aggregation(frame, first).review(20, audit=True))
    assert "suggested" not in audit.columns
    found = crowdd.Aggregation(frame, [first, audit])
    assert found.results()["status"].to_list().count("verified") == 25
    assert found.project.summary().audit.answered == 20


def test_missing_values_are_no_votes(library):
    values = answers()
    values["label"][0] = None
    assert crowdd.aggregate(library.DataFrame(values))["answers"].to_list()[:2] == [4, 5]


def test_a_pivot_gives_what_its_long_form_gives_and_says_who_the_workers_are():
    long = pd.DataFrame(answers())
    pivots = (
        long.pivot(index="task", columns="worker", values="label"),
        long.pivot(index="task", columns="worker"),
        pl.from_pandas(long).pivot("worker", index="task").lazy(),
    )
    for wide in pivots:
        with pytest.warns(UserWarning, match=r"5 columns \(0, 1, 2, 3, 4\)"):
            found = crowdd.Aggregation(wide)
        assert labels_of(found.results()) == labels_of(crowdd.aggregate(long))
        assert {str(each) for each in found.workers()["worker"].to_list()} == set("01234")
    indexed = long.set_index(["task", "worker"]).sample(frac=1, random_state=0)
    assert labels_of(crowdd.aggregate(indexed)) == labels_of(crowdd.aggregate(long))


def test_a_wide_frame_with_no_ids_has_its_index_for_tasks():
    frame = pd.DataFrame({"r1": [*"abab"], "r2": [*"abab"], "batch": [1, 2, 2, 2]}, [9, 7, 5, 3])
    with pytest.warns(UserWarning):
        result = crowdd.aggregate(frame, where={"batch": 2})
    assert labels_of(result) == {7: "b", 5: "a", 3: "b"}


def test_gold_and_the_review_sheet_know_a_row_by_its_index():
    frame = pd.DataFrame({"r1": [*"abab"], "r2": [*"abaa"]}, [1, 2, 3, 4])
    with pytest.warns(UserWarning, match="task in the index"):
        sheet = crowdd.Aggregation(frame).review(1).assign(label="b")
    with pytest.warns(UserWarning):
        result = crowdd.aggregate(frame, gold=[{1: "b"}, sheet])
    assert labels_of(result[result.status == "verified"]) == {1: "b", 4: "b"}


def test_sets_and_lists_of_numpy_s_numbers_are_several_choices():
    values = [{1, 2}, set(), [np.int64(2)]]
    frame = pd.DataFrame({"task": [0, 1, 2], "worker": "ana", "value": values})
    assert crowdd.aggregate(frame, kind="multi")["value"].tolist() == [[1, 2], [], [2]]


def test_counts_give_the_labels_that_name_their_columns():
    long = pd.DataFrame(answers()).astype({"label": str})
    with pytest.warns(UserWarning):
        result = crowdd.aggregate(pd.crosstab(long.task, long.label), format="vote-counts")
    assert labels_of(result) == long.groupby("task").label.agg(lambda s: s.mode()[0]).to_dict()


def test_a_column_of_lists_is_read_as_votes(library):
    frame = library.DataFrame({"id": [7, 8], "votes": [[1, 1, 2], [2, 2, 2]]})
    with pytest.warns(UserWarning, match="name no workers|unknown"):
        assert labels_of(crowdd.aggregate(frame)) == {7: 1, 8: 2}


def test_messages_name_arguments_and_following_them_works(library):
    values = answers()
    frame = library.DataFrame(
        {"img": values["task"], "who": values["worker"], "said": values["label"]}
    )
    with pytest.raises(crowdd.InputError, match="name it with worker_column, from: img, who"):
        crowdd.aggregate(frame)
    named = crowdd.aggregate(frame, task_column="img", worker_column="who", label_column="said")
    assert labels_of(named) == labels_of(crowdd.aggregate(library.DataFrame(values)))

    values["label"][:2] = [-1, -1]
    with pytest.warns(UserWarning, match="pass no_answer='-1'") as caught:
        crowdd.aggregate(library.DataFrame(values))
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="ignore"):
        assert crowdd.aggregate(library.DataFrame(values), no_answer=-1)["answers"][0] == 3


def test_labels_and_settings_are_obeyed(library):
    frame = library.DataFrame(answers())
    with pytest.raises(crowdd.InputError, match='row 0: label "0" is not one of 1, 2'):
        crowdd.aggregate(frame, labels=[1, 2])
    majority = crowdd.aggregate(frame, settings={"strategies": {"inference": "majority-vote"}})
    votes = pd.DataFrame(answers()).groupby("task").label.median().astype(int).to_dict()
    assert labels_of(majority) == votes


def test_a_mistake_is_named(library):
    with pytest.raises(crowdd.InputError, match="pandas or Polars DataFrame, not str"):
        crowdd.aggregate("answers.csv")
    with pytest.raises(TypeError, match='did you mean "task_column"'):
        crowdd.aggregate(library.DataFrame(answers()), task_col="task")
    for empty in ({}, {"task": [], "worker": [], "label": []}):
        with pytest.raises(crowdd.InputError, match="no rows"):
            crowdd.aggregate(library.DataFrame(empty))


def test_neither_library_is_imported_by_crowdd():
    code = "import sys, crowdd; crowdd.aggregate; print({'pandas', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("layout", ["columns", "lists", "text"])
def test_content_labels_a_task_that_no_one_answered(library, layout):
    tasks = [*TRUTH, 500, 501]
    rows = np.random.default_rng(0).normal(size=(62, 2)) + 5 * (np.array(tasks) % 2)[:, None]
    content = {
        "columns": {"size": rows[:, 0], "legs": rows[:, 1].round().astype(int)},
        "lists": {"embedding": rows.tolist()},
        "text": {"text": [("it purrs", "it barks")[task % 2] for task in tasks]},
    }[layout]
    frame = library.DataFrame({"task": tasks, **content})
    labels = labels_of(crowdd.aggregate(library.DataFrame(answers()), tasks=frame))
    assert (labels[500], labels[501]) == (0, 1)


def test_a_missing_feature_is_refused_with_its_row(library):
    content = library.DataFrame({"task": [100, 101], "size": [1.0, 2.0], "legs": [4.0, None]})
    with pytest.raises(crowdd.InputError, match=r'row 1: column "legs" is empty'):
        crowdd.aggregate(library.DataFrame(answers()), tasks=content)


def test_a_column_called_value_needs_no_warning():
    frame = pd.DataFrame({"task": "film", "worker": ["a", "b", "c"], "value": [3, 3, 4]})
    assert crowdd.aggregate(frame, kind="rating")["value"].tolist() == [3]
