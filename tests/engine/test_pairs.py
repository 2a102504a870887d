"""A pairwise project: which comparison an event means, and the loop from items to a ranking."""

import jsonschema
import msgspec
import pytest

from crowdd import LocalProject, events
from crowdd.engine import offload
from crowdd.engine.project import Project
from crowdd.engine.step import LoadHints
from crowdd.errors import InputError, SettingsError
from crowdd.store import journal, snapshots
from tests.pair_crowds import World, project


def answer(left, right, value, worker="w", **fields):
    pair = {"left": left, "right": right, "value": value}
    return {"type": "answer", "worker": worker, **pair, **fields}


def of_type(kind, outputs):
    return [each for each in outputs if type(each) is kind]


def scores(ranking):
    results = ranking.results()
    return dict(zip(results.tasks, results.value, strict=True))


def asked(ranking, worker="w", count=1):
    ready = {"type": "worker.ready", "worker": worker, "count": count}
    return of_type(events.Query, ranking.send(ready, 0))


def with_items(names, **settings):
    ranking = project(**settings)
    ranking.send([{"type": "task.add", "task": name} for name in names], 0)
    return ranking


def test_repeats_without_a_task_all_count():
    ranking = project()
    ranking.send([answer("a", "b", "ab"[n % 4 == 0]) for n in range(100)], 0)
    assert set(ranking.answers().standing) == {"counted"}
    assert (ranking.summary().answers, ranking.summary().tasks) == (100, 2)
    assert ranking.results().answers.tolist() == [100, 100]
    assert scores(ranking)["a"] - scores(ranking)["b"] == pytest.approx(1.1, abs=0.2)


def test_under_one_task_only_the_same_items_on_the_same_sides_are_an_edit():
    ranking = project()
    pairs = [("a", "b"), ("b", "a"), ("a", "c"), ("a", "b")]
    ranking.send([answer(*pair, "a", task="prompt") for pair in pairs], 0)
    assert ranking.answers().standing == ["replaced", "counted", "counted", "counted"]
    ranking.send({"type": "answer.retract", "task": "prompt", "worker": "w"}, 0)
    assert (ranking.summary().answers, ranking.summary().tasks) == (0, 0)


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        (answer(1, 2, 2), "right"),
        (answer("a", "b", "Tie"), "tie"),
        (answer("a", "b", "left"), "left"),
        (answer("right", "tie", "right"), "left"),
        (answer("shirt", "tie", "tie"), "right"),
        (answer("shirt", "tie", ["tie", "shirt"]), "tie"),
        (answer("shirt", "tie", None, label="tie", task="t"), "tie"),
    ],
)
def test_a_value_names_an_item_before_a_side(fields, outcome):
    ranking = project()
    assert not of_type(events.Rejected, ranking.send(fields, 0))
    assert ranking.answers().label == [outcome]


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (answer("a", "b", "c"), 'neither "a" nor "b"'),
        (answer("a", "a", "a"), "with itself"),
        (answer("a" * 301, "b", "b"), "300 characters"),
        (answer("a", 1.5, "a"), "right"),
        (answer("a", "c", "a", task='["a","b",1]'), "is not about"),
        ({"type": "answer", "task": '["a","b",0]', "worker": "w", "value": "a"}, "number"),
        ({"type": "answer", "task": "a", "worker": "w", "value": "a"}, "`left` and `right`"),
        ({"type": "verification", "task": "a", "value": 3}, "`left` and `right`"),
        ({"type": "task.add", "task": '["a","b",1]'}, "name of a comparison"),
        ({"type": "task.add", "task": "a", "workers": ["w"]}, "no `workers`"),
    ],
)
def test_a_malformed_event_is_refused_and_leaves_nothing(event, cause):
    ranking = project()
    [refusal] = ranking.send(event, 0)
    assert cause in refusal.reason
    assert ranking.engine.ledger.tasks.names == ranking.engine.ledger.workers.names == []


def test_other_kinds_ignore_sides_beside_a_task_and_still_need_one():
    labels, numbers = LocalProject({"labels": ["x", "y"]}), LocalProject({"kind": "number"})
    given = [answer(side, side, None, label="x", task=f"t{side}") for side in (3, 1.5, {}, "", "a")]
    assert not of_type(events.Rejected, labels.send(given, 0))
    for other in (labels, numbers):
        for fields in ({}, {"label": "x"}):
            assert len(of_type(events.Rejected, other.send(answer("a", "b", 1, **fields), 0))) == 1


def test_the_schema_allows_an_answer_without_a_task():
    jsonschema.validate(answer("a", 2, "a"), events.json_schemas()["inbound"])


@pytest.mark.parametrize("setting", [{"target_accuracy": 0.9}, {"tolerance": 1}])
def test_settings_without_a_meaning_are_refused(setting):
    with pytest.raises(SettingsError, match=f"takes no {next(iter(setting))}"):
        project(**setting)


def test_queries_shuffle_the_sides_and_carry_both_items_data():
    ranking = project()
    ranking.send([{"type": "task.add", "task": n, "data": {"url": n}} for n in "ab"], 0)
    queries = asked(ranking, count=30)
    assert len({each.task for each in queries}) == 30
    assert 7 < [each.left for each in queries].count("a") < 23
    assert all(q.data == {"left": {"url": q.left}, "right": {"url": q.right}} for q in queries)


def test_a_lone_item_waits_for_another():
    ranking = with_items("a")
    [reply] = ranking.send({"type": "worker.ready", "worker": "w"}, 0)
    assert type(reply) is events.NoWork


@pytest.mark.parametrize("task", ["the query's", "prompt-7", None])
@pytest.mark.parametrize("swapped", [False, True])
def test_any_form_of_reply_ends_the_query(task, swapped):
    ranking = with_items("ab")
    [query] = asked(ranking)
    sides = (query.right, query.left) if swapped else (query.left, query.right)
    ranking.send(answer(*sides, "b", task=query.task if task == "the query's" else task), 0)
    assert ranking.summary().in_flight == 0
    assert scores(ranking)["b"] > scores(ranking)["a"]


def test_a_removed_item_takes_its_answers_and_queries_along_and_can_come_back():
    world, ranking, without = World(3), project(), project()
    history = world.history(24)
    ranking.send(history, 0)
    without.send([each for each in history if "i2" not in (each["left"], each["right"])], 0)
    before = scores(ranking)
    on_it = {each.id for each in asked(ranking, count=6) if "i2" in (each.left, each.right)}
    outputs = ranking.send({"type": "task.remove", "task": "i2"}, 0)
    assert on_it
    assert on_it <= {each.query for each in of_type(events.QueryCancel, outputs)}
    assert scores(ranking) == pytest.approx(scores(without), abs=1e-3)
    ranking.send({"type": "task.add", "task": "i2"}, 0)
    assert scores(ranking) == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize("dispatch", ["pull", "push", "open"])
def test_a_live_project_ends_with_one_whole_ranking(dispatch):
    world, ranking = (
        World(15, spread=2.5, tie=0.3),
        project(dispatch=dispatch, verification_budget=4),
    )
    outputs, results = world.run(ranking, at_once=3), ranking.results()
    assert (outputs[-1].reason, outputs[-1].verifications) == ("done", 4)
    assert world.tau(results) > 0.75
    last = {each.task: (each.value, each.details) for each in of_type(events.TaskDecided, outputs)}
    assert [last[item] for item in results.tasks] == [
        *zip(results.value, results.details, strict=True)
    ]
    assert sorted(each["rank"] for each in results.details) == list(range(1, 16))
    assert ranking.summary().in_flight == 0


def test_the_journal_and_a_snapshot_give_the_same_project():
    world = World(6)
    ranking = project(dispatch="push", answer_budget=60, verification_budget=2)
    twin = ranking.engine.copy()

    def follow():
        twin.replay_step(journal.decode_step(journal.encode_step(ranking.engine.step)))
        state = snapshots.decode_project(snapshots.encode(ranking.engine.dump()))
        restored = Project.restore(state, twin.registry, "local")
        for other in (twin, restored):
            assert snapshots.encode(other.ledger.dump()) == snapshots.encode(
                ranking.engine.ledger.dump()
            )
            for part, column in (("tasks", "left"), ("tasks", "right"), ("leases", "per_task")):
                own, theirs = (
                    getattr(getattr(each.ledger, part), column) for each in (ranking.engine, other)
                )
                assert own.values.tolist() == theirs.values.tolist()

    assert world.run(ranking, follow)[-1].reason == "budget"


def test_a_step_can_be_made_in_another_process():
    engine = with_items("abc", dispatch="open").engine
    engine.begin(1.0)
    engine.accept(events.TaskAdd("d"))
    engine.accept(events.Answer(engine.ledger.tasks.names[3], "w", "left"))
    copy = engine.copy()
    copy.begin(1.0)
    offload.take_over(engine, offload.advance(copy, LoadHints()))
    [query] = engine.step.outputs
    assert "d" in (query.left, query.right)
    assert engine.ledger.tasks.names == copy.ledger.tasks.names


def test_an_item_is_explained_by_its_comparisons():
    ranking = project()
    ranking.send([answer("a", "b", "b"), answer("c", "a", "tie"), answer("b", "c", "b")], 0)
    shown = msgspec.to_builtins(ranking.explain("a").answers)
    assert [(each["left"], each["right"], each["value"]) for each in shown] == [
        ("a", "b", "b"),
        ("c", "a", "tie"),
    ]
    with pytest.raises(InputError, match="no audit"):
        ranking.review(3, audit=True)


def test_screening_benches_those_who_guess_and_no_others():
    world, ranking = World(60, spread=2.5, spammers=3), project()
    outputs = ranking.send(world.history(1_800), 0)
    outputs += ranking.send([{"type": "worker.ready", "worker": w} for w in world.workers], 0)
    assert {each.worker for each in of_type(events.WorkerBenched, outputs)} == {*world.workers[-3:]}
