"""Files of content, as --tasks takes them."""

import json

import numpy as np
import pandas as pd
import pytest

from crowdd import InputError, limits
from crowdd.files.options import FileOptions
from crowdd.files.tasks import additions, read_tasks

TEXTS = {"1": ('He said "no", twice', None), "2": ("two\nlines", None)}
FEATURES = {"1": (None, (0.5, -2.0)), "2": (None, (1250.25, 0.0))}


def read(path, answered=("1", "2"), **options):
    return read_tasks(path, answered, FileOptions(**options))


def held(path, **options):
    return {e.task: (e.text, e.features) for e in additions(read(path, **options).content)}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="tasks.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('task,text\n1,"He said ""no"", twice"\n2,"two\nlines"\n', TEXTS),
        ('Reviews\n\nID;Tweet\n1.0;"He said ""no"", twice"\n;\n2.0;"two\nlines"\n', TEXTS),
        (',Text,label,task\n0,"He said ""no"", twice",1,1\n1,"two\nlines",0,2\n', TEXTS),
        ("\n".join(json.dumps({"task": t, "text": c[0]}) for t, c in TEXTS.items()), TEXTS),
        (
            "task,tweet\n1,one\n2,007\n3,two\n",
            {"1": ("one", None), "2": ("007", None), "3": ("two", None)},
        ),
        ("task,a,b\n1,0.5,-2\n2,1250.25,0\n", FEATURES),
        ("task\t0\t1\n1\t.5\t-2e0\n\n2\t1250.25\tFalse\ntask\t0\t1\n1\t0.5\t-2\n", FEATURES),
        ("task;a;b\n1;0,5;-2\n2;1250,25;0\n", FEATURES),
        (",task,a,Truth,b\n0,1,0.5,1,-2\n1,2,1250.25,0,0\n", FEATURES),
        ('task,embedding\n1,"[0.5, -2]"\n2,"[1250.25, 0]"\n', FEATURES),
        (json.dumps([{"task": t, "features": c[1]} for t, c in FEATURES.items()]), FEATURES),
        ("task,a,b\n1,0.5,-2\n2,,\n", FEATURES | {"2": (None, None)}),
    ],
)
def test_a_file_is_read_however_it_was_saved(saved, text, expected):
    assert held(saved(text)) == expected


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_many_rows_with_repeating_numbers_keep_their_order(tmp_path, suffix):
    features = np.random.default_rng(0).integers(4, size=(1_500, 3)) / 2
    frame = pd.DataFrame(features, columns=["a", "b", "c"]).assign(task=range(1_500))
    write = {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[suffix]
    write(tmp_path / f"tasks{suffix}")
    np.testing.assert_array_equal(read(tmp_path / f"tasks{suffix}").content.features, features)


@pytest.mark.parametrize("tasks", [["1", "2"], [1, 2], [1.0, 2.0], [b"1", b"2"]])
def test_an_npz_file_may_hold_its_tasks_in_any_plain_type(tmp_path, tasks):
    np.savez(tmp_path / "f.npz", task=tasks, features=[each for _, each in FEATURES.values()])
    assert held(tmp_path / "f.npz") == FEATURES


def test_the_columns_that_name_the_answers_tasks_name_these_too(saved):
    path = saved("doc,line,text\nd,1,one\nd,2,two\n")
    assert held(path, answered=["d | 1"], task_column=("doc", "line"))["d | 2"] == ("two", None)


def test_the_user_is_told_what_was_used_and_what_was_not(saved):
    file = read(saved("task,text,label\n1,one,cat\n3,three,dog\n"))
    assert '(task in "task", text in "text"): 2 tasks, 1 with no answer.' in file.summary
    assert "did not learn from label" in file.notices[0]
    assert 'no content for 1 task with answers (first: "2")' in file.notices[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("task,a,b\n1,1,2\n2,3,NaN\n", 'row 3: column "b" is empty, NaN'),
        ("task,a,b\n1,1,2\n2,3\n", 'row 3: column "b" is empty'),
        ("task,a,b\n1,1e39,2\n", 'row 2: column "a" is .* too large'),
        ("task,a,b\n1,1,2\n2,red,4\n", 'row 3: "red" in the column "a" is not a number'),
        ("task,a,remarks\n1,1,\n2,3,checked\n", '"remarks" is not a number; remove the column'),
        ("task,a\n1,1\n2,3\n3,unknown\n", 'row 4: "unknown" .* not a number; write it'),
        ('task,a,b\n1,"1,250",2\n2,3,4\n', "thousands or decimals"),
        ('task,features\n1,"[1, 2]"\n2,[3]\n', "row 3: 1 feature, where the first task has 2"),
        ("task,features\n1,wifi\n", "no list of numbers"),
        ("task,text\n1,one\n1,uno\n", "row 3: .* other content in row 2"),
        ("task,text\n7,seven\n", "none of its tasks has an answer"),
        ("task,text\n", "no task with text or features"),
        ("task,label\n1,0\n2,1\n", "neither a text column nor"),
        ("a,b\n1,2\n3,4\n", "no task column"),
        pytest.param(
            f"task,text\n1,{'x' * (limits.TEXT_LENGTH + 1)}\n", "row 2: the text has", id="long"
        ),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_place(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(text))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"task": [1], "x": [[1]]}, "needs the arrays task and features"),
        ({"task": [1, 2], "features": [[1]]}, "a row for each of the 2 tasks"),
        ({"task": [1, 2], "features": [[1, 2], [np.nan, 1]]}, "index 1: feature 1 is"),
        ({"task": np.array(["1"], object), "features": [[1]]}, r"astype\(str\)"),
        ({"task": [1], "features": np.ones((1, limits.VECTOR_LENGTH + 1))}, "8,192 is the most"),
    ],
)
def test_a_bad_npz_file_is_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "f.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "f.npz")


def test_a_file_that_only_calls_itself_npz_is_refused(saved):
    with pytest.raises(InputError, match="cannot read"):
        read(saved("task,text\n", "f.npz"))
