import random

import numpy as np
import pytest

from crowdd import AnswerColumns, InputError, LocalProject, limits
from crowdd import events as e
from tests.projects import only, project_by_lead, rows, votes


def label_of(project, task="t"):
    return rows(project.results())[task][0]


def history(seed=0, tasks=30, workers=8):
    rng = random.Random(seed)
    return [
        e.Answer(f"t{task}", f"w{worker}", rng.choice(["cat", "dog", ["cat", "dog"][task % 2]]))
        for task in range(tasks)
        for worker in rng.sample(range(workers), 4)
    ]


def test_the_latest_answer_is_a_workers_one_vote():
    project = project_by_lead()
    project.send(votes("t", a="cat") + votes("t", a="dog"))
    assert rows(project.results()) == {"t": ("dog", 0.75, 1, "open")}
    assert project.summary().spent == 1


def test_switching_to_first_recounts_the_repeats():
    project = project_by_lead()
    project.send(votes("t", a="cat") + votes("t", a="dog"))
    project.configure({"repeats": "first"})
    assert label_of(project) == "cat"


def test_an_older_answer_does_not_replace_a_newer_one():
    project = project_by_lead()
    newer = {"type": "answer", "task": "t", "worker": "a", "label": "dog", "time": "2030-01-01"}
    project.send([newer, e.Answer("t", "a", "cat", time=1_800_000_000)])
    assert label_of(project) == "dog"


def test_retracting_an_edit_brings_back_the_answer_before_it():
    project = project_by_lead()
    project.send([e.Answer("t", "a", "cat", id="1"), e.Answer("t", "a", "dog", id="2")])
    project.send([e.AnswerRetract(answer_id="2"), e.AnswerRetract(answer_id="unknown")])
    assert label_of(project) == "cat"
    assert project.summary().rejected == 0


@pytest.mark.parametrize("inference", ["hierarchical", "dawid-skene", "majority-vote"])
def test_retracted_answer_leaves_no_trace(inference):
    settings = {"labels": ["cat", "dog"], "strategies": {"inference": inference}}
    saw_it, never_did = LocalProject(settings), LocalProject(settings)
    saw_it.send([e.Answer("new", "stranger", "cat", id="x"), e.Answer("t1", "late", "cat")])
    saw_it.send([e.AnswerRetract(answer_id="x"), e.AnswerRetract("t1", "late"), *history()])
    never_did.send(history())
    assert rows(saw_it.results()) == rows(never_did.results())


def test_order_of_arrival_does_not_change_the_result():
    forward, backward = (LocalProject({"labels": ["cat", "dog"]}) for _ in range(2))
    forward.send(history())
    backward.send(history()[::-1])
    assert rows(forward.results()) == rows(backward.results())


def test_an_excluded_worker_counts_again_once_restored():
    project = project_by_lead()
    project.send(
        [*votes("t", a="cat", b="dog", c="dog"), e.WorkerExclude("b"), e.WorkerExclude("c")]
    )
    project.send(votes("u", b="dog"))
    assert (label_of(project), project.summary().answers) == ("cat", 1)
    project.send([e.WorkerRestore("b"), e.WorkerRestore("c")])
    assert (label_of(project), project.summary().answers) == ("dog", 4)


def test_a_removed_task_keeps_its_answers_for_when_it_is_added_again():
    project = project_by_lead()
    project.send([*votes("t", a="dog"), e.TaskRemove("t"), *votes("t", b="dog")])
    assert (project.summary().tasks, project.summary().answers) == (0, 0)
    project.send([e.TaskAdd("t")])
    assert rows(project.results()) == {"t": ("dog", 0.9, 2, "decided")}


def test_a_repeated_id_has_no_effect_but_a_refused_one_can_be_sent_again():
    project = project_by_lead()
    project.send([e.Answer("t", "a", "dgo", id="1"), e.Answer("t", "a", "dog", id="1")])
    project.send([e.Answer("t", "a", "cat", id="1"), e.TaskRemove("t", id="1")])
    assert rows(project.results()) == {"t": ("dog", 0.75, 1, "open")}


def test_ids_are_found_among_many(monkeypatch):
    monkeypatch.setattr("crowdd.engine.ledger.event_ids._RECENT_MOST", 100)
    project = project_by_lead()
    many = [e.Answer(f"t{n}", "a", "cat", id=f"id{n}") for n in range(1_000)]
    project.send(many + many + [e.AnswerRetract(answer_id=f"id{n}") for n in range(1, 1_000)])
    assert list(rows(project.results())) == ["t0"]


@pytest.mark.parametrize(
    ("live", "expected"),
    [
        ([e.Answer("t", "a", "dog")], {"t": ("dog", 0.75, 1, "open")}),
        ([e.AnswerRetract("t", "a")], {}),
        ([e.Answer("t", "a", "cat", id="1"), e.AnswerRetract(answer_id="1")], {}),
    ],
)
def test_an_import_undoes_no_edit_or_retraction(live, expected):
    project = project_by_lead()
    project.send([*live, e.Answer("t", "a", "cat", imported=True)])
    assert rows(project.results()) == expected


def test_history_shuffled_among_live_answers_counts_as_a_clean_import():
    timed = [
        e.Answer(a.task, a.worker, a.label, time=n) for n, a in enumerate(history() + history(1))
    ]
    imported = [e.Answer(a.task, a.worker, a.label, a.time, imported=True) for a in timed]
    mixed = imported + timed[::3]
    random.Random(0).shuffle(mixed)
    clean, busy = project_by_lead(), project_by_lead()
    clean.send(imported)
    busy.send(mixed)
    assert rows(busy.results()) == rows(clean.results())
    assert busy.summary().spent == clean.summary().spent


@pytest.mark.parametrize("repeats", ["latest", "first"])
def test_columns_give_the_result_of_events(repeats):
    rng = np.random.default_rng(0)
    task, worker, label = (rng.integers(size, size=300) for size in (20, 6, 2))
    time = np.where(rng.random(300) < 0.5, rng.integers(50, size=300), np.nan)
    names, labels = [str(n) for n in range(20)], ["dog", "cat"]
    by_columns, by_events = project_by_lead(repeats=repeats), project_by_lead(repeats=repeats)
    by_columns.load(AnswerColumns(names, names[:6], labels, task, worker, label, time))
    by_events.send(
        e.Answer(names[t], names[w], labels[x], None if np.isnan(when) else when)
        for t, w, x, when in zip(task, worker, label, time.tolist(), strict=True)
    )
    assert rows(by_columns.results()) == rows(by_events.results())


@pytest.mark.parametrize(
    ("limit", "word"), [("TASKS", "tasks"), ("WORKERS", "workers"), ("ANSWERS", "answers")]
)
def test_an_event_past_a_limit_is_refused_whole(monkeypatch, limit, word):
    monkeypatch.setattr(limits, limit, 2)
    project = project_by_lead()
    outputs = project.send([e.Answer(f"t{n}", f"w{n}", "cat") for n in range(3)])
    [rejected] = only(e.Rejected, outputs)
    assert (rejected.index, f"2 {word} at most" in rejected.reason) == (2, True)
    assert (project.engine.ledger.tasks.size, project.summary().workers) == (2, 2)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (e.Answer("egs", "a", "T"), 'did you mean "eggs"'),
        (e.Answer("eggs", "a", "DC"), "not one of T, F"),
        (e.TaskRemove("eggs"), "cannot be removed"),
        (e.AnswerRetract(task="eggs"), "both task and worker"),
        (e.WorkerAdd("a", types={"wise": 1}), "no expert type"),
    ],
)
def test_a_concept_project_names_what_it_refuses(event, cause):
    project = LocalProject({"features": ["eggs"], "dont_care": False})
    [rejected] = only(e.Rejected, project.send([event]))
    assert cause in rejected.reason


def test_an_edit_does_not_go_through_all_the_edits_before_it(monkeypatch):
    project, scans = project_by_lead(), []
    of_pair = project.engine.ledger.answers.of_pair
    monkeypatch.setattr(
        project.engine.ledger.answers, "of_pair", lambda *pair: scans.append(pair) or of_pair(*pair)
    )
    project.send([e.Answer("t", "a", ["cat", "dog"][n % 2], imported=True) for n in range(100)])
    assert (label_of(project), len(scans)) == ("dog", 1)


def test_columns_that_point_past_their_names_are_refused():
    zero, one = np.array([0]), np.array([1])
    with pytest.raises(InputError, match="worker_names"):
        project_by_lead().load(AnswerColumns(["t"], ["a"], ["cat"], zero, one, zero))


@pytest.mark.parametrize("repeats", ["latest", "first"])
@pytest.mark.parametrize("timed", [False, True])
def test_retracting_many_edits_reads_each_only_a_few_times(monkeypatch, repeats, timed):
    rng, project, read = np.random.default_rng(0), project_by_lead(repeats=repeats), []
    ranks = rng.permutation(300).tolist() if timed else list(range(300))
    project.send([e.Answer("t", "a", "cat", r if timed else None, id=str(r)) for r in ranks], now=0)
    answers = project.engine.ledger.answers
    choose = answers.choose_standing
    monkeypatch.setattr(
        answers, "choose_standing", lambda *given: read.extend(given[2]) or choose(*given)
    )
    left = set(ranks)
    for gone in rng.permutation(299).tolist():
        project.send([e.AnswerRetract(answer_id=str(gone))], now=0)
        left.remove(gone)
        assert ranks[answers.standing_row(0, 0)] == (max if repeats == "latest" else min)(left)
    assert len(read) < 20 * 300


def test_an_unknown_field_in_a_record_is_ignored():
    record = {"answers": 200, "accuracy": 0.9, "source": "last year"}
    project = project_by_lead()
    assert project.send({"type": "worker.add", "worker": "a", "record": record}) == []
    assert project.workers()[0].accuracy == pytest.approx(0.9, abs=0.01)
