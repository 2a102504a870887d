import pytest

from crowdd.errors import InputError
from crowdd.files.gold import read_gold


@pytest.fixture
def read(tmp_path):
    def read(content, tasks=("007", "a", "b"), labels=("cat", "dog"), declared=False):
        (tmp_path / "gold.csv").write_text(content, encoding="utf-8")
        return read_gold(tmp_path / "gold.csv", tasks, labels, declared=declared)

    return read


def test_a_sheet_that_went_through_a_spreadsheet_still_fits_the_answers(read):
    gold = read("\ufeffTask;Label;Audit;suggested\r\n7;Cat ;YES;\r\na;dog;no;cat\r\nb;;yes;dog\r\n")
    assert (gold.truths, gold.audits) == ({"007": "cat", "a": "dog"}, {"007"})
    assert gold.summary.endswith(
        "used 2 of 3 rows, 1 as a random audit. Left out: 1 with no label (row 4)."
    )


def test_gold_is_no_audit_unless_it_is_marked(read):
    assert read("task,label\na,cat\n").audits == set()


def test_a_number_that_two_tasks_share_is_matched_to_neither(read):
    gold = read("task,label\n7,cat\n07,dog\n", tasks=["007", "07"])
    assert gold.truths == {"07": "dog"}
    assert "1 for tasks with no answer (row 2)" in gold.summary


def test_a_class_that_no_worker_chose_is_added_unless_labels_are_declared(read):
    content = "task,label\na,cat\nb,bird\n"
    assert read(content).labels == ["cat", "dog", "bird"]
    with pytest.raises(InputError, match='row 3: label "bird" is not one of cat, dog'):
        read(content, declared=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("task,label\na,cat\nb,cat\na,dog\n", 'row 4: task "a" is "dog" here, but "cat"'),
        ("task,label\na,cat\nb,dgo\n", 'row 3: no worker gave .* did you mean "dog"'),
        ("task,label\na,cat\nb,**dog**\n", 'did you mean "dog"'),
        ("task,label\nx,cat\n", "none of its tasks has an answer"),
        ("task,label\na,1\nb,0\n", 'label "1" is not one of cat, dog'),
        ("task,label\na,cat\nb,cat|dog\n", "row 3: .* several choices"),
        ("task,label,audit\na,cat,maybe\n", 'row 2: audit is "maybe"'),
        ("task,suggested\na,cat\n", "no label column"),
        ("a,cat\nb,dog\n", "needs the header task,label"),
    ],
)
def test_unclear_gold_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
