"""Who is benched, on histories whose answer is plain, and what follows from it."""

import numpy as np
import pytest

from crowdd import LocalProject, PluginError, events, plugin
from crowdd.engine.dispatch.screening import bench
from crowdd.engine.ledger.standings import RESTORED_ANSWERS
from crowdd.engine.project import Project
from crowdd.engine.step import LoadHints
from crowdd.events import Answer, NoWork, Query, TaskAdd, WorkerBenched, WorkerReturned
from crowdd.registry import installed
from crowdd.store import snapshots
from tests.projects import only, plain, ready

LABELS = ["a", "b", "c", "d"]
GOOD = ["ann", "bob", "cy"]


def truth(task, labels=4):
    return int(np.random.default_rng(int(task[1:])).integers(labels))


def answers(worker, tasks, accuracy=0.9, labels=4):
    """Answers on tasks t<n>."""
    rng = np.random.default_rng([*worker.encode(), tasks[0]])
    given = []
    for number in tasks:
        error = 0 if rng.random() < accuracy else rng.integers(1, labels)
        given.append(
            Answer(f"t{number}", worker, LABELS[(truth(f"t{number}", labels) + error) % labels])
        )
    return given


def history(tasks=range(80), labels=4):
    return [each for worker in GOOD for each in answers(worker, tasks, labels=labels)]


def project_with(*facts, labels=4, registry=None, **settings):
    project = LocalProject({"labels": LABELS[:labels], **settings}, registry)
    fresh = [TaskAdd(f"t{number}") for number in range(1_000, 1_100)]
    project.first = project.send([*fresh, *(each for some in facts for each in some)], now=0)
    return project


def with_a_guesser(**settings):
    return project_with(history(), answers("sam", range(80), 0.25), **settings)


def benched(project):
    return {report.worker for report in project.workers() if report.benched}


def work(project, worker, accuracy, count, now):
    """The worker asks and answers until turned away. Returns the outputs."""
    outputs = project.send(ready(worker), now=now)
    for _ in range(count):
        if not isinstance(query := only(Query | NoWork, outputs)[-1], Query):
            break
        given = answers(worker, [int(query.task[1:])], accuracy)
        outputs += project.send([*given, *ready(worker)], now=now)
    return outputs


@pytest.mark.parametrize("inference", ["hierarchical", "dawid-skene", "majority-vote"])
def test_a_guesser_is_benched_with_evidence_under_any_backend(inference):
    project = with_a_guesser(strategies={"inference": inference})
    [benching] = only(WorkerBenched, project.first)
    assert (benching.worker, benching.reason) == ("sam", "guessing")
    right = sum(LABELS[truth(each.task)] == each.label for each in answers("sam", range(80), 0.25))
    assert benching.compared == pytest.approx(80, abs=4)
    assert benching.agreed == pytest.approx(right, abs=3)
    assert benching.by_chance == pytest.approx(20, abs=3)
    assert f"{benching.agreed} matched" in benching.evidence
    [refusal] = project.send(ready("sam"), now=1)
    assert (refusal.reason, refusal.benched) == ("excluded", True)
    assert only(Query, project.send(ready("ann"), now=1))
    assert project.summary().benched == 1 and project.summary().excluded == 0
    assert [report.benching for report in project.workers() if report.benched] == [benching]


def hurried_step(project, *inputs):
    engine = project.engine
    engine.begin(1)
    assert not engine.accept_all(inputs)
    engine.advance(LoadHints(quiet=False, reply_first=True))
    return engine.step.outputs


def test_a_reply_that_comes_first_is_withdrawn_by_the_review_that_follows_it():
    project = project_with(history())
    [query] = only(Query, hurried_step(project, *answers("sam", range(80), 0.25), *ready("sam")))
    assert project.engine.pending.busy and not benched(project)
    # Another request must not put the review off again.
    outputs = hurried_step(project, *ready("ann"))
    assert [each.worker for each in only(WorkerBenched | Query, outputs)] == ["sam", "ann"]
    assert [each.query for each in only(events.QueryCancel, outputs)] == [query.id]
    assert not project.engine.pending.busy


def test_a_worker_in_doubt_is_reviewed_before_the_reply_in_any_case():
    project = project_with(history(), answers("sam", range(6), 0), ready("sam"))
    assert not benched(project)
    outputs = hurried_step(project, *answers("sam", range(6, 80), 0.25), *ready("sam"))
    assert [type(each) for each in only(WorkerBenched | Query | NoWork, outputs)] == [
        WorkerBenched,
        NoWork,
    ]


def test_with_screening_off_no_one_is_benched_and_turning_it_off_frees_all():
    assert not benched(with_a_guesser(screening=False))
    project = with_a_guesser()
    [returned] = only(WorkerReturned, project.configure({"screening": False}))
    assert returned.reason == "settings"
    assert only(Query, project.send(ready("sam"), now=1))


@pytest.mark.parametrize(("labels", "expected"), [(2, {"half"}), (4, set())])
def test_half_right_is_useless_with_two_labels_and_not_with_four(labels, expected):
    tasks = range(380)
    project = project_with(
        history(tasks, labels), answers("half", tasks, 0.5, labels), labels=labels
    )
    assert benched(project) == expected


def test_a_constant_label_earns_nothing_even_where_it_is_mostly_right():
    tasks = [n for n in range(900) if truth(f"t{n}") == 0 or n % 12 == 0]
    constant = [Answer(f"t{n}", "const", "a") for n in tasks]
    assert np.mean([truth(each.task) == 0 for each in constant]) > 0.75
    assert benched(project_with(history(tasks), constant, answers("fair", tasks, 0.7))) == {"const"}


def test_tasks_that_all_have_one_label_bench_no_good_worker():
    tasks = [n for n in range(600) if truth(f"t{n}") == 0]
    assert not benched(project_with(history(tasks), answers("fair", tasks, 0.7)))


def test_recent_answers_outweigh_a_long_good_record():
    project = project_with(history(range(700)), answers("tom", range(650)))
    outputs = project.send([*answers("tom", range(650, 700), 0.25), *ready("tom")], now=1)
    [benching] = only(WorkerBenched, outputs)
    assert benching.compared == pytest.approx(50, abs=10)


def test_one_good_worker_among_guessers_is_not_blamed_for_disagreeing():
    guessers = [answers(worker, range(200), 0.25) for worker in ("sam", "sue")]
    assert "ann" not in benched(project_with(*guessers, answers("ann", range(200))))


def colluding_majority():
    colluders = answers("c0", range(80), 0.25)
    return [Answer(each.task, f"c{n}", each.label) for each in colluders for n in range(5)]


@pytest.mark.parametrize(
    "as_truth", [events.Verification, lambda task, label: TaskAdd(task, gold=label)]
)
def test_truths_outrank_a_colluding_majority(as_truth):
    truths = [as_truth(f"t{n}", LABELS[truth(f"t{n}")]) for n in range(40)]
    project = project_with(colluding_majority(), answers("ann", range(80)), truths)
    assert benched(project) == {f"c{n}" for n in range(5)}
    assert "ann" not in {each.worker for each in only(WorkerBenched, project.first)}


def test_later_truths_bring_back_one_who_was_right_all_along():
    project = project_with(colluding_majority(), answers("ann", range(80)))
    assert benched(project) == {"ann"}
    truths = [events.Verification(f"t{n}", LABELS[truth(f"t{n}")]) for n in range(20)]
    [returned] = only(WorkerReturned, project.send(truths, now=1))
    assert (returned.worker, returned.reason) == ("ann", "evidence")


def test_a_minority_that_agrees_with_itself_stays_even_without_truths():
    minority = [answers(worker, range(80)) for worker in GOOD[:2]]
    assert not benched(project_with(colluding_majority(), *minority))


@pytest.mark.parametrize(
    "undo",
    [
        [events.AnswerRetract(f"t{n}", "sam") for n in range(80)],
        [events.WorkerExclude(worker) for worker in GOOD],
        [events.TaskRemove(f"t{n}") for n in range(80)],
    ],
)
def test_a_benching_falls_with_its_evidence(undo):
    project = with_a_guesser()
    [returned] = only(WorkerReturned, project.send(undo, now=1))
    assert (returned.worker, returned.reason) == ("sam", "evidence")


def test_restore_overrules_and_is_not_undone_at_once():
    project = project_with(history(range(200)), answers("sam", range(80), 0.25))
    [returned] = only(WorkerReturned, project.send([events.WorkerRestore("sam")], now=1))
    assert returned.reason == "restored"
    more = answers("sam", range(80, 200), 0.25)
    assert only(Query, project.send([*more[: RESTORED_ANSWERS - 1], *ready("sam")], now=2))
    assert only(WorkerBenched, project.send([*more[RESTORED_ANSWERS:], *ready("sam")], now=3))


@pytest.mark.parametrize(("accuracy", "stays"), [(1.0, True), (0.0, False)])
def test_probation_lets_the_next_answers_decide(accuracy, stays):
    project = project_with(history(range(200)), answers("sam", range(80), 0.25))
    assert only(NoWork, project.send(ready("ann", "sam"), now=bench.PROBATION_SECONDS - 1))
    assert not only(WorkerReturned, project.send(now=bench.PROBATION_SECONDS))
    outputs = work(project, "sam", accuracy, 20, now=bench.PROBATION_SECONDS)
    assert [each.reason for each in only(WorkerReturned, outputs)] == ["probation"]
    assert benched(project) == (set() if stays else {"sam"})
    if not stays:
        assert len(only(Query, outputs)) <= 8
        assert only(NoWork, project.send(ready("sam"), now=4 * bench.PROBATION_SECONDS))
        assert only(Query, project.send(ready("sam"), now=5 * bench.PROBATION_SECONDS))


@pytest.mark.parametrize("dispatch", ["pull", "push", "open"])
def test_probation_needs_no_request_where_workers_make_none(dispatch):
    project = with_a_guesser(dispatch=dispatch, lease_seconds=10**6)
    [returned] = only(WorkerReturned, project.send(now=bench.PROBATION_SECONDS))
    assert (returned.worker, returned.reason) == ("sam", "probation")


def test_benching_withdraws_queries_and_push_mode_asks_the_worker_no_more():
    project = project_with(history(), [events.WorkerAdd("sam")], dispatch="push")
    [query] = [each for each in only(Query, project.first) if each.worker == "sam"]
    outputs = project.send(answers("sam", range(80), 0.25), now=1)
    assert [
        (c.query, c.reason) for c in only(events.QueryCancel, outputs) if c.worker == "sam"
    ] == [(query.id, "excluded")]
    assert {each.worker for each in only(Query, project.send(now=1_000))} == set(GOOD)


def test_a_task_does_not_close_on_guesses():
    guessers = {"sam": "a", "sue": "b", "sid": "c"}
    project = project_with([Answer("t1000", *vote) for vote in guessers.items()], max_answers=3)
    assert [each.reason for each in only(events.TaskDecided, project.first)] == ["max_answers"]
    facts = [each for worker in guessers for each in answers(worker, range(80), 0.25)]
    outputs = project.send([*history(), *facts], now=1)
    assert benched(project) == set(guessers)
    assert "t1000" in {each.task for each in only(events.TaskReopened, outputs)}
    split = [Answer("t1000", worker, label) for worker, label in zip(GOOD, "abc", strict=True)]
    assert not only(events.TaskDecided, project.send(split[:2], now=2))
    assert only(events.TaskDecided, project.send(split[2:], now=3))[0].reason == "max_answers"


def test_a_project_with_only_benched_workers_says_so_and_ends():
    gold = [TaskAdd(f"t{n}", gold=LABELS[truth(f"t{n}")]) for n in range(80)]
    project = project_with(gold, *(answers(worker, range(80), 0.25) for worker in ("sam", "sue")))
    assert benched(project) == {"sam", "sue"} and project.summary().stalled
    project.send(ready("sam"), now=1)
    assert only(events.ProjectFinished, project.send(now=10))[0].reason == "no_workers"
    assert project.summary().stalled
    assert only(Query, project.send(ready("newcomer"), now=11))
    assert not project.summary().stalled


def test_a_project_is_stalled_once_only_benched_workers_ask():
    project = with_a_guesser()
    assert not project.summary().stalled
    project.send(ready(*["sam"] * 10), now=1)
    assert project.summary().stalled


def test_a_dear_worker_is_benched_until_cheaper_or_needed():
    def dear():
        return project_with([events.WorkerAdd("di", price=20)], history(), answers("di", range(80)))

    project = dear()
    assert [(each.worker, each.reason) for each in only(WorkerBenched, project.first)] == [
        ("di", "price")
    ]
    [returned] = only(WorkerReturned, project.send([events.WorkerAdd("di", price=2)], now=1))
    assert returned.reason == "evidence"

    project = dear()
    assert only(NoWork, project.send(ready("di"), now=1))
    outputs = work(project, "di", 0.9, 20, now=bench.IDLE_SECONDS)
    assert [each.reason for each in only(WorkerReturned, outputs)] == ["needed"]
    assert not benched(project)


def test_a_short_budget_is_kept_for_better_workers_while_they_ask():
    facts = (history(range(200)), answers("weak", range(200), 0.5))
    project = project_with(*facts, answer_budget=1_000)
    assert only(Query, project.send(ready("weak"), now=1))
    project.send(ready("ann"), now=1)
    [refusal] = project.send(ready("weak"), now=1)
    assert (refusal.reason, refusal.passed_over, refusal.benched) == ("all_in_flight", True, False)
    project.send(ready(*["weak"] * 300), now=1)
    assert only(Query, project.send(ready("weak"), now=1))

    ample = project_with(*facts, answer_budget=10_000)
    ample.send(ready("ann"), now=1)
    assert only(Query, ample.send(ready("weak"), now=1))


def test_a_restart_from_a_snapshot_or_the_journal_keeps_every_standing():
    project = LocalProject({"labels": LABELS})
    journalled = project.engine.copy()
    facts = [*history(range(200)), *answers("sam", range(80), 0.25), TaskAdd("t999")]
    for now, inputs in ((0, facts), (1, ready("sam", "ann")), (4_000, ready("sam"))):
        project.send(inputs, now=now)
        journalled.replay_step(project.engine.step)
        stored = snapshots.decode_project(snapshots.encode(project.engine.dump()))
        restored = Project.restore(stored, installed(), "local")
        assert plain(restored.ledger.dump()) == plain(project.engine.ledger.dump())
        assert plain(journalled.ledger.dump()) == plain(project.engine.ledger.dump())
        assert len(restored.ledger.standings.benchings) == (now < 4_000)


class OnlyAnn(plugin.ExpertSelector):
    name = "only-ann"

    def select(self, view, pick, workers, rng):
        return int(workers[0])

    def screen(self, view, standing):
        verdicts = {"ann": "ask", "sam": "ask", "bob": "wait", "odd": True}
        return verdicts.get(view.evidence.worker_names[standing.worker], "bench")


def test_the_expert_selector_decides_who_is_asked_in_pull_mode():
    registry, _ = installed().with_strategy(OnlyAnn)
    project = with_a_guesser(registry=registry, strategies={"expert_selector": "only-ann"})
    outputs = project.first + project.send(ready("ann", "sam", "bob", "cy", "new"), now=10**6)
    assert {each.worker for each in only(Query, outputs)} == {"ann", "sam"}
    assert {(each.worker, each.reason) for each in only(WorkerBenched, outputs)} == {
        ("cy", "selector"),
        ("new", "selector"),
    }
    assert [each.worker for each in only(NoWork, outputs) if each.passed_over] == ["bob"]
    with pytest.raises(PluginError, match="screen returned True"):
        project.send(ready("odd"))
