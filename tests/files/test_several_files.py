import json

import pytest

from tests.files.crowd import ALL_VOTES, ANSWERS, TRUTH, WORKERS, lines, long, read, table

__all__ = ["read"]  # a fixture


def each_worker(write, name="{}.csv"):
    """write(number, [(task, label)]) gives the content of one worker's file."""
    return {
        name.format(worker): write(n, [(t, v) for t, w, v in ANSWERS if w == worker])
        for n, worker in enumerate(WORKERS)
    }


def plain(n, own):
    return table("id,label", own)


def turned(n, own):
    return list(enumerate(own[n:] + own[:n], 1))


def label_studio(number, own, first_id):
    result = lambda v: [{"from_name": "tree", "value": {"choices": [v]}}]  # noqa: E731
    return [
        {
            "id": first_id + i,
            "data": {"text": t},
            "annotations": [{"completed_by": 1, "result": result(v)}],
        }
        for i, (t, v) in turned(number, own)
    ]


SHAPES = {
    "plain": plain,
    "in any order": lambda n, own: table("Label,Item ID", [row[::-1] for row in own[::-1]]),
    "a column named for each": lambda n, own: table(f"image,{WORKERS[n]}", own),
    "one object": lambda n, own: dict(own),
    "mixed kinds": lambda n, own: (
        plain(n, own) if n else lines({"id": t, "label": v} for t, v in own)
    ),
    "numbered apart": lambda n, own: table(
        "id,text,label", [(i, *row) for i, row in turned(n, own)]
    ),
    "doccano's CSV": lambda n, own: table(
        "id,text,label,Comments", [(10 * n + i, *row, "") for i, row in turned(n, own)]
    ),
    "Label Studio on each computer": lambda n, own: label_studio(n, own, 0),
    "Label Studio in each project": lambda n, own: label_studio(n, own, 10 * n),
    "Prodigy with no sessions": lambda n, own: lines(
        {"text": t, "_input_hash": t[1], "accept": [v], "answer": "accept"} for t, v in own
    ),
    "Potato": lambda n, own: lines(
        {"id": t, "label_annotations": {"tree": {v: "1"}}} for t, v in own
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_file_for_each_annotator_gives_the_same_answers(read, shape):
    found = read(each_worker(SHAPES[shape], "{}.txt"))
    assert found.answers == ANSWERS, found.said
    assert "worker by file name" in found.said


def test_one_annotators_file_asks_for_the_others(read):
    assert "give the others' files" in read(each_worker(plain), "", ["ana.csv"]).said


def test_a_folder_is_its_tables_apart_from_gold_and_the_like(read):
    files = each_worker(plain, "in/{}/export.csv") | {
        "in/README.txt": "Three people.",
        "in/notes.md": "",
        "in/.~lock.csv": "",
        "in/gold.csv": table("task,label", TRUTH.items()),
        "in/checked.csv": "task,label\nt1,oak\n",
    }
    found = read(files, "--gold in/checked.csv", ["in"])
    assert found.votes() == ALL_VOTES
    assert found.answers == ANSWERS
    assert "Did not read 3 files in in: README.txt, gold.csv, notes.md" in found.said
    assert "one of the inputs" in read(files, "-o in/ana/export.csv", ["in"]).said


def test_results_in_the_folder_do_not_vote(read):
    files = each_worker(plain, "in/{}.csv")
    assert read(files, "-o in/labels.csv", ["in"]).answers == ANSWERS
    assert "holds crowdd's results" in read(files, "", ["in"]).said


def test_batches_keep_their_workers_and_errors_name_the_file(read):
    files = {f"{n}.csv": table("task,worker,label", ANSWERS[n::2]) for n in range(2)}
    assert read(files).answers == ANSWERS
    files["1.csv"] += "t7,ana,fir\nt7,,oak\n"
    assert "1 with no worker (1.csv, row 12)" in read(files).said
    assert '1.csv, row 11: label "fir"' in read(files, "--labels oak,elm,ash").said


def test_an_older_and_a_newer_export_count_once(read):
    files = {
        "old.csv": table("task,worker,label", ANSWERS[:15]),
        "new.csv": long("task,worker,label", lambda *r: r),
    }
    assert read(files).stdout == read(files, "", ["new.csv"]).stdout


def test_one_name_in_every_file_takes_a_flag_unless_it_is_a_tools_account(read):
    files = each_worker(lambda n, own: table("task,label,worker", [(*row, "me") for row in own]))
    assert read(files, "--worker-per-file").answers == ANSWERS
    assert "pass --worker-per-file" in read(files).said
    twice = table("task,worker,label,time", [(t, 1, v, 5) for t, v in TRUTH.items()])
    assert "1 worker" in read({"old": twice, "new": twice}).said


def test_a_member_who_labelled_nothing_does_no_harm(read):
    files = each_worker(plain) | {
        "admin.csv": table("id,label", [(t, "") for t in TRUTH]),
        "di.csv": "id,label\n",
    }
    assert read(files).answers == ANSWERS


def test_the_label_of_each_file_may_need_naming(read):
    files = each_worker(lambda n, own: table("id,tree,sharp", [(*row, "yes") for row in own]))
    assert "--label-column, from: tree, sharp" in read(files).said
    assert read(files, "--label-column tree").answers == ANSWERS


def asking(question):
    return table(
        f"HITId,AssignmentId,WorkerId,Answer.{question}", [(t, 0, w, v) for t, w, v in ANSWERS]
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": asking("tree"), "b": asking("bush")}, "one question at a time"),
        (
            {"a": "r1,r2\noak,oak\nelm,elm\n", "b": "r1,r2\nelm,elm\noak,oak\n"},
            "no column names the tasks",
        ),
        (
            {
                n: table("task,worker,label", [(t, w, n) for t, w, _ in ANSWERS])
                for n in ("oak", "elm")
            },
            "another file has the same worker",
        ),
        ({"a": json.dumps({"t1": "oak"}), "./a": json.dumps({"t1": "oak"})}, "given twice"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(read, files, message):
    assert message in read(files).said


def test_tasks_that_are_numbered_apart_are_matched_by_prose_of_any_name(read):
    def write(n, own):
        return table("id,review,label", [(i, f"a leaf of {t}", v) for i, (t, v) in turned(n, own)])

    assert read(each_worker(write)).votes() == ALL_VOTES


def test_a_label_that_every_annotator_was_given_is_not_their_answer(read):
    files = each_worker(
        lambda n, own: table("id,label,my_label", [(t, TRUTH[t], v) for t, v in own])
    )
    assert 'may be "my_label"' in read(files).said
    assert read(files, "--label-column my_label").answers == ANSWERS
    assert not read(files, "--label-column label").refused


def test_a_file_with_labels_all_its_own_is_refused(read):
    found = read(each_worker(lambda n, own: plain(n, [(t, v if n else v[0]) for t, v in own])))
    assert found.refused
    assert "ana.csv has no label in common" in found.said


def test_annotators_own_explanations_do_not_part_their_tasks(read):
    def write(n, own):
        return table("id,why,label", [(t, f"my view {n} of {t}", v) for t, v in own])

    assert read(each_worker(write)).answers == ANSWERS
