"""Long tables whose task, label or question is not where it seems, and lists of votes."""

import json
import random
from itertools import chain

import pandas as pd
import pytest

from crowdd.files.formats.shared import anonymous
from tests.files.crowd import (
    ALL_VOTES,
    ANSWERS,
    LABELS,
    TRUTH,
    VOTES,
    WORKERS,
    lines,
    long,
    read,
    table,
    wide,
)

__all__ = ["read"]  # a fixture


@pytest.mark.parametrize(
    ("header", "key"),
    [
        ("doc_id,sent_no", lambda n: [n // 3, n % 3]),
        ("task,part", lambda n: [n // 2, n % 2]),
        ("task,photo", lambda n: ["trees", f"{n}.jpg"]),
        ("task,photo", lambda n: [n // 3, f"{n}.jpg"]),
        ("task,part", lambda n: [min(n, 4), n // 5]),
    ],
)
def test_a_wrong_task_column_stops_with_the_flags_that_mend_it(read, header, key):
    content = long(f"{header},worker,label", lambda t, w, v: [*key(int(t[1]) - 1), w, v])
    found = read(content)
    assert "dropped as repeats" in found.said
    assert read(content, found.advice()).votes() == ALL_VOTES


def test_gold_names_a_task_by_both_its_columns_or_as_the_results_do(read):
    files = {
        "a.csv": long("doc,line,worker,label", lambda t, w, v: ["d", t, w, v]),
        "both.csv": "doc,line,label\nd,t1,elm\n",
        "one.csv": "task,label\nd | t3,elm\n",
    }
    flags = "--task-column doc --task-column line --gold both.csv --gold one.csv"
    found = read(files, flags, ["a.csv"])
    assert "d | t1,elm,1" in found.stdout
    assert "d | t3,elm,1" in found.stdout


@pytest.mark.parametrize("header", ["id,facet,worker,label", "item,task,worker,label"])
def test_questions_in_a_column_of_any_name_are_not_pooled(read, header):
    rows = [r for t, w, v in ANSWERS for r in ([t, "tree", w, v], [t, "sharp", w, "yes"])]
    found = read(table(header, rows))
    assert found.refused
    if "--where" not in found.said:
        found = read(table(header, rows), "--task-column item")
    flags = found.advice() + " --task-column item" * header.startswith("item")
    assert read(table(header, rows), flags).answers == ANSWERS


def test_a_row_for_each_of_two_choices_is_not_read_as_repeats(read):
    rows = [row for t, w, v in ANSWERS for row in ([t, w, v], [t, w, "fir"])]
    assert "dropped as repeats" in read(table("task,worker,label", rows)).said
    assert (
        "leave out --wide" in read(long("task,worker,a1,a2", lambda *r: [*r, r[2]]), "--wide").said
    )


def test_real_repeats_are_read(read):
    once = [list(answer) for answer in ANSWERS]
    wrong = [[t, w, "oak"] for t, w, _ in ANSWERS]
    assert (
        read(table("task,worker,label", once * 3)).stdout
        == read(table("task,worker,label", once)).stdout
    )
    rounds = [[*row, n] for n, rows in enumerate((wrong, once)) for row in rows]
    assert not read(table("task,worker,label,round", rounds)).refused
    thrice = table("task,worker,label", wrong + wrong + once)
    assert "--allow-repeats" in read(thrice).said
    assert read(thrice, "--allow-repeats").stdout == read(table("task,worker,label", once)).stdout


@pytest.mark.parametrize("header", ["category,verdict", "label,answer", "class,tree"])
def test_what_the_task_showed_is_not_taken_for_the_label(read, header):
    content = long(f"task,worker,{header}", lambda t, w, v: [t, w, f"kind {int(t[1]) % 2}", v])
    assert "--label-column" in read(content).said
    assert read(content, f"--label-column {header.split(',')[1]}").answers == ANSWERS


@pytest.mark.parametrize(
    "cells",
    [
        ["cat,dog", "dog,cat"],
        ["cat; dog", "dog; owl"],
        ["cat,dog", "cat", "owl"],
        ["cat|dog", "dog|cat"],
        ["1,2,3", "3,1", "1"],
        ["cat dog", "dog cat", "cat", "dog"],
        ["cat + dog", "dog+cat", "cat", "dog"],
    ],
)
def test_several_choices_are_no_classes(read, cells):
    found = read(table("task,worker,label", [["t", n, cell] for n, cell in enumerate(cells)]))
    assert "several choices" in found.said


@pytest.mark.parametrize(
    "cells", [["Yes, mostly", "No, mostly", "Yes"], ["1,5", "1", "5,1"], ["1,000", "2,000"]]
)
def test_a_comma_inside_a_label_is_no_list(read, cells):
    found = read(table("task,worker,label", [["t", n, cell] for n, cell in enumerate(cells)]))
    assert len(found.answers) == len(cells)


@pytest.mark.parametrize("gap", ["NULL", "N/A", "nan", "-1", "-99", "?", "<NA>"])
def test_a_marker_of_a_gap_gets_a_hint_that_works(read, gap):
    content = long("task,worker,label", lambda *row: row) + f"t1,di,{gap}\n"
    assert (
        read(content, read(content).advice().replace("<NA>", "'<NA>'").replace("''", "'")).answers
        == ANSWERS
    )


def test_minus_one_beside_one_is_a_label(read):
    assert "--no-answer" not in read("task,worker,label\na,x,-1\nb,x,1\n").said


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("tree:::oak,tree:::elm,tree:::ash", lambda chosen, label: "true" if chosen else ""),
        ("tree.oak,tree.elm,tree.ash", lambda chosen, label: LABELS.index(label) if chosen else ""),
        ("data.oak,data.elm,data.ash", lambda chosen, label: "1.0" if chosen else ""),
        ("tree.oak,tree.elm,tree.ash", lambda chosen, label: chosen),
        ("oak,elm,ash", lambda chosen, label: int(chosen)),
    ],
)
def test_a_column_for_each_option_is_one_question(read, header, cell):
    content = long(
        f"user,instance_id,{header}", lambda t, w, v: [w, t, *(cell(v == x, x) for x in LABELS)]
    )
    assert read(content).answers == ANSWERS


def test_options_may_be_called_no_and_several_questions_are_taken_apart(read):
    def row(t, w, v):
        return [
            t,
            w,
            *(x if x == v else "" for x in LABELS),
            *(["yes", ""] if v == "oak" else ["", "no"]),
        ]

    content = long("instance_id,user_id,tree.oak,tree.elm,tree.ash,old.yes,old.no", row)
    assert "--question, from: tree, old" in read(content).said
    assert read(content, "--question tree").answers == ANSWERS
    assert [v for *_, v in read(content, "--question old").answers].count("no") == 13
    assert "several choices" in read(content + "t7,ana,oak,elm,,,\n", "--question tree").said


def pairs(votes):
    return list(zip(WORKERS, votes, strict=True))


def objects(votes, worker="worker", label="label"):
    return [{worker: w, label: v} for w, v in pairs(votes)]


def own(worker):
    return {t: v for t, w, v in ANSWERS if w == worker}


FRAME = pd.DataFrame(ANSWERS, columns=["task", "worker", "label"])
WITH_WORKERS = {
    "objects": lines(
        {"id": t, "label": TRUTH[t], "annotations": objects(v)} for t, v in VOTES.items()
    ),
    "objects with ids": lines(
        {"id": t, "judgments": [{"id": t + o["user"], **o} for o in objects(v, "user", "value")]}
        for t, v in VOTES.items()
    ),
    "two lists": lines({"uid": t, "annotators": WORKERS, "labels": v} for t, v in VOTES.items()),
    "lists in an object": lines(
        {"id": t, "annotators": {"label": v, "annotator_id": WORKERS}} for t, v in VOTES.items()
    ),
    "an object by worker": lines(
        {"id": t, "annotations": dict(pairs(v))} for t, v in VOTES.items()
    ),
    "labels by worker": lines({"id": t, "votes": dict(pairs(v))} for t, v in VOTES.items()),
    "pairs": lines({"id": t, "votes": pairs(v)} for t, v in VOTES.items()),
    "two cells": wide(
        "id,annotators,annotations", lambda n, t, v: [t, ",".join(WORKERS), ",".join(v)]
    ),
    "keyed": json.dumps({t: dict(pairs(v)) for t, v in VOTES.items()}),
    "keyed, with text": json.dumps(
        {t: {"text": f"leaf {t}", **dict(pairs(v))} for t, v in VOTES.items()}
    ),
    "keyed objects": json.dumps({t: objects(v) for t, v in VOTES.items()}),
    "keyed pairs": json.dumps({t: pairs(v) for t, v in VOTES.items()}),
    "keyed cells": json.dumps(
        {
            t: {"annotators": ",".join(WORKERS), "annotations": ",".join(v), "hard_label": TRUTH[t]}
            for t, v in VOTES.items()
        }
    ),
    "keyed twice": json.dumps(
        {t: {w: {"label": x, "seconds": 3} for w, x in pairs(v)} for t, v in VOTES.items()}
    ),
    "keyed, in a wrapper": json.dumps(
        {"version": 1, "data": {t: dict(pairs(v)) for t, v in VOTES.items()}}
    ),
    "keyed by worker": json.dumps(
        {w: [{"task": t, "label": v} for t, v in own(w).items()] for w in WORKERS}
    ),
    "a worker's list": lines(
        {"worker": w, "answers": [{"item": t, "label": v} for t, v in own(w).items()]}
        for w in WORKERS
    ),
    "pandas' columns": FRAME.to_json(),
    "pandas' index": FRAME.to_json(orient="index"),
    "pandas' split": FRAME.to_json(orient="split"),
    "lists of columns": json.dumps(FRAME.to_dict("list")),
}
WITHOUT_WORKERS = {
    "labels": lines({"text": f"leaf {t}", "labels": v} for t, v in VOTES.items()),
    "no ids": lines({"votes": v} for v in VOTES.values()),
    "keyed": json.dumps(VOTES),
    "Python": wide("id,ratings", lambda n, t, v: [t, list(v)]),
    "NumPy": wide("id,ratings", lambda n, t, v: [t, str(list(v)).replace(",", "")]),
    "beside counts": lines(
        {"uid": t, "label_count": [v.count(x) for x in LABELS], "old_labels": v}
        for t, v in VOTES.items()
    ),
}


@pytest.mark.parametrize("shape", WITH_WORKERS)
def test_votes_nested_in_a_row_are_read_with_their_workers(read, shape):
    found = read(WITH_WORKERS[shape])
    assert found.answers == ANSWERS, found.said


@pytest.mark.parametrize("shape", WITHOUT_WORKERS)
def test_votes_that_name_no_worker_are_read_with_a_notice(read, shape):
    found = read(WITHOUT_WORKERS[shape])
    assert found.votes() == ALL_VOTES
    assert "name no workers" in found.said


def test_the_order_of_a_list_of_votes_changes_nothing(read):
    ordered = json.dumps({task: sorted(votes) for task, votes in VOTES.items()})
    assert read(ordered).stdout == read(json.dumps(VOTES)).stdout


def test_very_many_votes_that_name_no_worker_share_a_pool_of_names(read, monkeypatch):
    monkeypatch.setattr(anonymous, "_MOST_VOTES", 10)
    monkeypatch.setattr(anonymous, "_POOL", 5)
    found = read(json.dumps(VOTES))
    assert found.votes() == ALL_VOTES
    assert len({worker for _, worker, _ in found.answers}) <= 5
    assert "repeat" not in found.said


def test_lists_for_two_questions_are_not_pooled(read):
    asked = [("tree", VOTES), ("sharp", dict.fromkeys(VOTES, ("yes", "yes")))]
    content = lines(
        {"id": t, "question": q, "votes": v} for q, each in asked for t, v in each.items()
    )
    assert "--question, from: sharp, tree" in read(content).said
    assert read(content, "--question tree").votes() == ALL_VOTES


def test_json_keyed_by_worker_is_not_read_transposed(read):
    content = json.dumps({w: own(w) for w in WORKERS})
    assert "--row-per-worker" in read(content).said
    assert read(content, "--row-per-worker").answers == ANSWERS
    assert read(json.dumps({f"worker_{w}": own(w) for w in WORKERS})).votes() == ALL_VOTES


@pytest.mark.parametrize(
    "record",
    [
        lambda n: {"labels": ["oak", "elm"][: 1 + n % 2]},
        lambda n: {"labels": [n % 2, 1, 0]},
        lambda n: {"votes": [n % 3, 3 - n % 3]},
        lambda n: {"tokens": ["a", "tall", "oak"], "labels": ["O", "O", "TREE"]},
        lambda n: {"labels": {"oak": n / 10, "elm": 1 - n / 10}},
    ],
)
def test_lists_that_are_not_votes_are_refused(read, record):
    assert read(lines({"id": f"t{n}", **record(n)} for n in range(6))).refused


@pytest.mark.parametrize("separator", [",", "; ", "|", " "])
def test_votes_in_plain_text_take_a_flag(read, separator):
    content = wide("id,said", lambda n, t, v: [t, separator.join(v)])
    assert read(content, read(content).advice()).votes() == ALL_VOTES
    assert read(content, "--votes-column said").votes() == ALL_VOTES


def test_parquet_is_read_and_written(read, tmp_path):
    FRAME.set_index("task").to_parquet(tmp_path / "long.parquet")
    assert read({}, "-o out.parquet", ["long.parquet"]).answers == ANSWERS
    assert dict(pd.read_parquet(tmp_path / "out.parquet")[["task", "label"]].to_numpy()) == TRUTH
    nested = pd.DataFrame({"id": list(VOTES), "annotations": list(map(objects, VOTES.values()))})
    nested.to_parquet(tmp_path / "nested.parquet")
    assert read({}, "", ["nested.parquet"]).answers == ANSWERS
    assert "not a Parquet file" in read("PAR1 cut short").said


@pytest.mark.parametrize("cells", [["A > B", "B > A", "A", "B"], ["1/2", "2/1", "1", "2"]])
def test_labels_whose_order_means_something_are_no_lists(read, cells):
    found = read(table("task,worker,label", [["t", n, cell] for n, cell in enumerate(cells)]))
    assert len(found.answers) == len(cells)


@pytest.mark.parametrize("gap", [".", "\\N", "undefined", "(blank)"])
def test_other_programs_marks_for_a_gap_get_a_hint(read, gap):
    content = long("task,worker,label", lambda *answer: answer) + f"t1,di,{gap}\n"
    assert "If it marks a gap, pass --no-answer" in read(content).said


@pytest.mark.parametrize("name", ["votes", "label_count"])
@pytest.mark.parametrize("shape", [list, lambda counts: dict(zip(LABELS, counts, strict=True))])
def test_counts_of_votes_in_one_field_are_no_votes(read, name, shape):
    counts = [(4, 0, 1), (0, 3, 0), (1, 0, 5), (3, 1, 0), (0, 5, 1), (0, 0, 4)]
    found = read(lines({"id": n, name: shape(each)} for n, each in enumerate(counts)))
    assert found.refused
    assert "--format vote-counts" in found.said


def test_a_key_of_two_columns_is_noticed_though_no_worker_repeats(read):
    cells = [(query, doc, w) for query in range(5) for doc in range(6) for w in range(3)]
    header = "query_id,doc_id,worker,label"
    content = table(header, [(q, d, f"w{(q + d) % 5}-{w}", LABELS[q % 3]) for q, d, w in cells])
    assert len(read(content, read(content).advice()).votes()) == 30
    assert len(read(content, "--task-column doc_id").votes()) == 6
    header = header.replace("query", "batch")
    assert read(content.replace("query", "batch").replace("oak", "elm", 1)).refused
    batches = table(header, [(q, d, f"w{(q + d) % 5}-{w}", LABELS[d % 3]) for q, d, w in cells])
    assert len(read(batches).votes()) == 6


@pytest.mark.parametrize("flags", ["", "--kind number"])
@pytest.mark.parametrize(("name", "is_refused"), [("query_id", 1), ("query", 1), ("unit2_id", 0)])
def test_a_small_file_with_a_key_of_two_columns_is_never_pooled_silently(
    read, name, is_refused, flags
):
    rng = random.Random(0)
    cells = [(query, doc, w) for query in range(3) for doc in range(4) for w in range(3)]
    rows = [(q, d, f"w{(q + d) % 3}-{w}", rng.randint(0, 1)) for q, d, w in cells]
    found = read(content := table(f"{name},doc_id,worker,label", rows), flags)
    assert found.refused == is_refused
    assert len(read(content, f"{flags} {found.advice()}").votes()) == 12


def test_a_label_with_a_comma_is_given_in_quotes(read):
    content = long("task,worker,label", lambda t, w, v: [t, w, v.replace("oak", "oak, red")])
    assert "with double quotes around" in read(content, "--labels 'oak, red,elm,ash'").said
    assert ("t1", "ana", "oak, red") in read(content, """--labels '"oak, red", elm,ash'""").answers


def test_quotes_that_hold_no_comma_are_part_of_a_label(read):
    content = long("task,worker,label", lambda t, w, v: [t, w, f'"{v}" tree'])
    found = read(content, """--labels '"oak" tree,"elm" tree,"ash" tree'""")
    assert ("t1", "ana", '"oak" tree') in found.answers


SENTENCES = [
    (f"d{doc}", part, {f"w{3 * part + w}": LABELS[(doc + w // 2) % 3] for w in range(3)})
    for doc in range(3)
    for part in range(2)
]
BY_ANSWER = [(doc, part, *vote) for doc, part, votes in SENTENCES for vote in votes.items()]
EVERYONE = [f"w{n}" for n in range(6)]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("document,sentence_number,worker,label", BY_ANSWER),
        ("task,sentence_number,worker,label", BY_ANSWER),
        ("document,line,worker,label", BY_ANSWER),
        ("document,sentence,worker,label", BY_ANSWER[::3]),
        ("document,sentence,worker,label,question", [(*row, "tree") for row in BY_ANSWER]),
        ("document,sentence,votes", [(d, p, json.dumps(votes)) for d, p, votes in SENTENCES]),
        (
            "document,sentence,worker_1,label_1,worker_2,label_2,worker_3,label_3",
            [(d, p, *chain(*votes.items())) for d, p, votes in SENTENCES],
        ),
        (
            ",".join(["document,sentence", *EVERYONE]),
            [(d, p, *map(votes.get, EVERYONE)) for d, p, votes in SENTENCES],
        ),
    ],
)
def test_the_sentences_of_a_document_are_not_pooled_silently_in_any_layout(read, header, rows):
    content, flags = table(header, rows), "--question tree" * header.endswith("question")
    assert len(read(content, f"{flags} {read(content, flags).advice()}").votes()) == 6


@pytest.mark.parametrize("name", ["label_id", "species_id"])
def test_the_code_of_a_label_is_no_half_of_a_key(read, name):
    rng = random.Random(0)
    said = [(task, f"w{w}", rng.choice([task % 3, 0, 1])) for task in range(40) for w in range(5)]
    found = read(table(f"item,worker,{name},label", [(*row, LABELS[row[2]]) for row in said]))
    assert len(found.votes()) == 40
    assert "pooled" not in found.said
    options = [(task, worker, 3 * task + code, LABELS[code]) for task, worker, code in said]
    assert len(read(table("item,worker,option_id,label", options)).votes()) == 40
