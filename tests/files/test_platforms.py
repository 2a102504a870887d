"""The shapes in which platforms write their exports, each with the same crowd."""

import json

import pytest

from tests.files.crowd import ALL_VOTES, ANSWERS, LABELS, VOTES, WORKERS, lines, long, read, table

__all__ = ["read"]  # a fixture


def turk(columns, cells):
    return long(f"HITId,AssignmentId,WorkerId,{columns}", lambda t, w, v: [t, t + w, w, *cells(v)])


def flags(label):
    return {each: each == label for each in LABELS}


def spelled(label):
    return map(json.dumps, flags(label).values())


def zooniverse(value):
    return long(
        "subject_ids,user_name,workflow_id,annotations",
        lambda t, w, v: [t, w, 7, json.dumps([{"task": "T0", "value": value(v)}])],
    )


def annotation(worker, value, **more):
    return {"completed_by": worker, "result": [{"from_name": "tree", "value": value}], **more}


def studio(make, key="annotations"):
    return [
        {"id": t, "data": {"text": f"leaf {t}"}, key: list(map(make, WORKERS, v))}
        for t, v in VOTES.items()
    ]


def flat(columns, cells, task=lambda t: t):
    header = f"annotation_id,annotator,id,lead_time,{columns}"
    return long(header, lambda t, w, v: [t + w, w, task(t), 1.5, *cells(t, w, v)])


def prodigy(more):
    return lines(
        {"text": t, "_input_hash": t[1], "_session_id": w, "answer": "accept", **more(t, w, v)}
        for t, w, v in ANSWERS
    )


def argilla_flat(task, votes):
    return {
        "id": task,
        "status": "completed",
        "tree.responses": [*votes, "oak"],
        "tree.responses.users": [*WORKERS, "di"],
        "tree.responses.status": ["submitted"] * 3 + ["discarded"],
        "tree.suggestion": "oak",
    }


EXPORTS = {
    "crowd-form with a comment": (
        turk(
            "Answer.tree.oak,Answer.tree.elm,Answer.tree.ash,Answer.why",
            lambda v: [*spelled(v), "bark"],
        ),
        "--question tree",
    ),
    "crowd-radio-button": (turk("Answer.oak.on,Answer.elm.on,Answer.ash.on", spelled), ""),
    "crowd-radio-button with values": (
        turk("Answer.oak.oak,Answer.elm.elm,Answer.ash.ash", spelled),
        "",
    ),
    "taskAnswers with buttons": (
        turk(
            "Answer.taskAnswers",
            lambda v: [json.dumps([{k: {"on": x} for k, x in flags(v).items()}])],
        ),
        "",
    ),
    "taskAnswers with a classifier": (
        turk("Answer.taskAnswers", lambda v: [json.dumps([{"tree": {"label": v}}])]),
        "--question taskAnswers",
    ),
    "taskAnswers with two questions": (
        turk("Answer.taskAnswers", lambda v: [json.dumps([{"tree": {"label": v}, "why": "bark"}])]),
        "--question tree",
    ),
    "survey with details": (zooniverse(lambda v: [{"choice": v, "answers": {"HOWMANY": "1"}}]), ""),
    "survey's detail": (
        zooniverse(lambda v: [{"choice": "tree", "answers": {"KIND": v}}]),
        "--question T0:KIND",
    ),
    "dropdown": (zooniverse(lambda v: [{"value": "0f3", "label": v, "option": True}]), ""),
    "taxonomy of one level": (studio(lambda w, v: annotation(w, {"taxonomy": [[v]]})), ""),
    "imported": (
        studio(lambda w, v: annotation({"email": w}, {"choices": [v]}, ground_truth=True)),
        "",
    ),
    "from a storage": (
        lines(
            annotation(w, {"choices": [v]}, id=t + w, task={"id": t, "data": {}})
            for t, w, v in ANSWERS
        ),
        "",
    ),
    "flat, with a comment": (
        flat("tree,why", lambda t, w, v: [v, f"{w} on {t}"]),
        "--question tree",
    ),
    "Prodigy's choice": (prodigy(lambda t, w, v: {"label": "TREE", "accept": [v]}), ""),
    "Argilla, flat": (lines(argilla_flat(t, v) for t, v in VOTES.items()), ""),
    "Argilla, flat in a CSV": (
        table(
            ",".join(argilla_flat("", ())), [argilla_flat(t, v).values() for t, v in VOTES.items()]
        ),
        "",
    ),
    "Argilla 1": (
        lines(
            {
                "external_id": t,
                **{
                    q: [
                        {"user_id": w, "value": x, "status": "submitted"}
                        for w, x in zip(WORKERS, v, strict=True)
                    ]
                    for q in ("tree", "bush")
                },
            }
            for t, v in VOTES.items()
        ),
        "--question tree",
    ),
    "Potato": (
        lines({"instance_id": t, "user_id": w, "labels": {"tree": {v: v}}} for t, w, v in ANSWERS),
        "",
    ),
    "an extract from Zooniverse": (
        long(
            "user_name,task,subject_id,data.oak,data.elm,data.ash,data.aggregation_version",
            lambda t, w, v: [w, "T0", t, *("1.0" if x == v else "" for x in LABELS), "5.3.1"],
        ),
        "",
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_answers(read, name):
    found = read(*EXPORTS[name])
    assert found.answers == ANSWERS, found.said


@pytest.mark.parametrize(
    "content",
    [
        studio(lambda w, v: annotation(w, {"taxonomy": [["Tree", v]]})),
        studio(lambda w, v: annotation(w, {"choices": [["Tree"], ["Tree", v]]})),
        flat("tree", lambda t, w, v: [json.dumps(["Tree", v])]),
        flat("tree", lambda t, w, v: [json.dumps([{"taxonomy": [["Tree", v]]}])]),
    ],
    ids=range(4),
)
def test_a_path_through_levels_is_one_label_which_gold_may_name_by_its_end(read, content):
    found = read(
        {"export": content, "gold.csv": "task,label\nt1,elm\n"}, "--gold gold.csv", ["export"]
    )
    assert found.answers == [(t, w, f"Tree / {v}") for t, w, v in ANSWERS]
    assert "t1,Tree / elm,1" in found.stdout


@pytest.mark.parametrize("flags", ["", "--kind multi"])
def test_nested_choices_read_alike_from_the_flat_and_the_full_export(read, flags):
    path = {"oak": ["Tree", "oak"], "elm": ["Tree", "Other"], "ash": ["Other"]}
    full = read(studio(lambda w, v: annotation(w, {"choices": [path[v]]})), flags)
    assert full.answers == [(t, w, " / ".join(path[v])) for t, w, v in ANSWERS]
    assert read(flat("tree", lambda t, w, v: [json.dumps(path[v])]), flags).answers == full.answers


def test_a_choice_for_each_region_is_no_path(read):
    content = flat("tree", lambda t, w, v: [v if w == "bo" else json.dumps(["fir", v])])
    assert "several choices" in read(content).said
    assert ("t1", "ana", "fir|oak") in read(content, "--kind multi").answers


def test_pairwise_gives_the_side_that_was_chosen(read):
    side = {"oak": "left", "elm": "right", "ash": "right"}
    expected = [(t, w, side[v]) for t, w, v in ANSWERS]
    assert read(studio(lambda w, v: annotation(w, {"selected": side[v]}))).answers == expected
    assert (
        read(flat("q", lambda t, w, v: [json.dumps([{"selected": side[v]}])])).answers == expected
    )


@pytest.mark.parametrize("more", [{"worker": None}, {"worker": 1, "ground_truth": True}])
def test_annotations_that_name_no_one_are_each_a_strangers(read, more):
    found = read(studio(lambda w, v: annotation(value={"choices": [v]}, **more), "completions"))
    assert found.votes() == ALL_VOTES


@pytest.mark.parametrize("column", ["text", "review"])
@pytest.mark.parametrize("question", ["", " --question tree"])
def test_an_id_of_the_users_own_does_not_merge_tasks(read, column, question):
    content = flat(f"tree,{column}", lambda t, w, v: [v, t], task=lambda t: int(t[1]) % 4)
    found = read(content, question)
    assert "replaced Label Studio's" in found.said
    assert read(content, found.advice() + question).answers == ANSWERS


def test_each_label_that_prodigy_suggested_is_a_question(read):
    def verdict(label):
        return prodigy(
            lambda t, w, v: {"label": label, "answer": "accept" if v == label else "reject"}
        )

    content = f"{verdict('oak')}\n{verdict('elm')}"
    assert "--question, from: elm, oak" in read(content).said
    expected = [(t, w, "accept" if v == "elm" else "reject") for t, w, v in ANSWERS]
    assert read(content, "--question elm").answers == expected


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (prodigy(lambda t, w, v: {"_view_id": "ner_manual", "spans": []}), "", "a span"),
        (flat("text,brand", lambda t, w, v: [t, t > "t3"]), "", "no column holds an answer"),
        (
            turk("Answer.q.a,Answer.q.b", lambda v: ["Yes", "No" if v == "oak" else "Yes"]),
            "",
            "from: q.a, q.b",
        ),
        (prodigy(lambda t, w, v: {"accept": [v, "fir"]}), "", "several choices"),
        (zooniverse(lambda v: [{"choice": v}, {"choice": "fir"}]), "", "several choices"),
        (
            studio(lambda w, v: annotation(w, {"taxonomy": [["A", v], ["B"]]})),
            "",
            "several choices",
        ),
        (flat("q", lambda t, w, v: [json.dumps([v, "oak"])]), "", "several choices"),
        (
            flat("review,source", lambda t, w, v: [f"leaf {t}", "web"]),
            "",
            "no column holds an answer",
        ),
        (
            long("_unit_id,_worker_id,_trust,tweet", lambda t, w, v: [t, w, 1, t]),
            "",
            "no column holds an answer",
        ),
        (
            turk("Answer.a,Answer.b", lambda v: [v, v]),
            "--question a --label-column Answer.b",
            "give one of",
        ),
        (turk("Answer.a,Answer.b", lambda v: [v, v]), "--wide", "--wide does not apply"),
        (long("task,worker,label", lambda *row: row), "--wide", "leave out --wide"),
        (
            long("task,worker,label", lambda *row: row),
            "--question a --label-column label",
            "no column of questions",
        ),
        ([{"id": 1, "data": {}, "annotations": []}], "", "no annotations"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, flags, message):
    found = read(content, flags)
    assert found.refused
    assert message in found.said


def test_zooniverse_pools_versions_with_the_same_answers_and_can_keep_test_runs(read):
    def row(t, w, v):
        said = json.dumps([{"task": "T0", "value": v}])
        return [t, w, 7, f"3.{t > 't3':d}", json.dumps({"live_project": w != "cy"}), said]

    content = long("subject_ids,user_name,workflow_id,workflow_version,metadata,annotations", row)
    assert len(read(content).answers) == 12
    found = read(content, "--keep-test-runs")
    assert found.answers == ANSWERS
    assert "versions 3.0, 3.1, and all were used" in found.said
