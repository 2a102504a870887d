"""The engine with a kind of answer that it has never heard of."""

import json
import pickle
from copy import deepcopy

import msgspec
import numpy as np
import pytest

from crowdd import InputError, LocalProject, PluginError, SettingsError, events, limits, plugin
from crowdd.engine import offload
from crowdd.engine.audit.certificate import digest_of
from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.engine.ingest.decoding import as_event, decode_entry
from crowdd.engine.project import Project
from crowdd.engine.step import LoadHints
from crowdd.store import journal, snapshots
from tests import points
from tests.points import World, project


def of_type(outputs, kind):
    return [each for each in outputs if isinstance(each, kind)]


def answer(task, worker, value):
    return {"type": "answer", "task": task, "worker": worker, "value": value}


def test_a_decision_has_the_value_its_text_and_its_details():
    [decided] = project().send([answer("t", "a", [1, 2]), answer("t", "b", [1, 2.2])])[:1]
    assert (decided.value, decided.label) == ([1, 2.1], "[1.0,2.1]")
    assert decided.details == {"error": pytest.approx((0.52 / 4) ** 0.5)}


def test_a_label_decision_looks_as_it_always_did():
    votes = [events.Answer("t", worker, "a") for worker in "abcdefg"]
    [decided] = of_type(LocalProject({"labels": ["a", "b"]}).send(votes), events.TaskDecided)
    assert not {"value", "details"} & msgspec.to_builtins(decided).keys()


def test_the_last_decisions_are_the_results():
    world, local = World(60), project()
    outputs = world.run(local)
    last = {each.task: each.value for each in of_type(outputs, events.TaskDecided)}
    results = local.results()
    assert last == dict(zip(results.tasks, results.value, strict=True))
    assert world.share_right(results) > 0.85
    assert results.answers.min() == 2 < results.answers.max()


def test_a_decision_is_corrected_only_when_the_estimate_has_really_moved():
    local = project()
    local.send([answer("t", "a", [0, 0]), answer("t", "b", [0, 0.1])])
    assert not of_type(local.send([answer("t", "c", [0, 0.1])]), events.TaskDecided)
    later = local.send([answer("t", worker, [0, 0.4]) for worker in "defg"])
    [corrected] = of_type(later, events.TaskDecided)
    assert (corrected.value, corrected.previous) == ([0, 0.4], "[0.0,0.05]")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([1], "it must be [x, y]"),
        ([1, "2"], "must be a number"),
        ([1, float("nan")], "finite"),
        ([[[[[[1]]]]], 2], "cannot be used"),
        (None, "needs a `label` or a `value`"),
    ],
)
def test_a_malformed_value_is_refused_and_changes_nothing(value, cause):
    local = project()
    outputs = local.send([answer("t", "a", value), answer("u", "b", [1, 2])])
    [rejected] = of_type(outputs, events.Rejected)
    assert cause in rejected.reason
    assert local.results().tasks == ["u"]
    assert local.engine.ledger.values.forms == [(1, 2)]


def test_values_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "VALUES_BYTES", 30)
    outputs = project().send([answer("t", f"w{n}", [n % 3, 0]) for n in range(4)])
    [rejected] = of_type(outputs, events.Rejected)
    assert (rejected.index, "30 bytes" in rejected.reason) == (2, True)


def test_a_restored_project_takes_values_up_to_the_same_byte(monkeypatch):
    monkeypatch.setattr(limits, "VALUES_BYTES", 18)
    engine = LocalProject({"kind": "number"}).engine
    first, last = (
        [events.Answer("t", f"w{n}", value=n + 0.5) for n in each] for each in ([0, 1], [2, 3])
    )
    engine.accept_all(first)
    assert [place for place, _ in engine.copy().accept_all(last)] == [1]
    assert [place for place, _ in engine.accept_all(last)] == [1]


def test_a_history_past_the_limit_is_refused_whole(monkeypatch):
    monkeypatch.setattr(limits, "VALUES_BYTES", 18)
    local, rows = LocalProject({"kind": "number"}), np.arange(3)
    with pytest.raises(InputError, match="18 bytes of values"):
        local.load(
            AnswerColumns(["t"], ["a", "b", "c"], ["0.5", "1.5", "2.5"], 0 * rows, rows, rows)
        )
    assert not local.engine.ledger.values.forms


@pytest.mark.parametrize("value", [7, {"a": [1]}, 10**30, [[[[[[0]]]]]], float("nan"), "\ud800"])
def test_beside_a_label_any_value_is_accepted_and_can_be_stored(value):
    sent = json.dumps({**answer("t", "w", value), "label": "a"}).encode()
    local = LocalProject({"labels": ["a", "b"]})
    local.engine.begin(0)
    assert local.engine.accept_all(decode_entry(b"json", sent)) == []
    assert journal.decode_step(journal.encode_step(local.engine.step)).inputs[0].label == "a"


def test_a_labeling_project_refuses_a_value_alone():
    [rejected] = LocalProject({"labels": ["a", "b"]}).send([answer("t", "w", "a")])
    assert "needs a `label`" in rejected.reason
    with pytest.raises(InputError):
        as_event({"type": "answer", "task": "t", "worker": "w"})


def test_a_truth_overrules_the_estimate_until_it_is_retracted():
    local = project()
    local.send([answer("t", "a", [1, 1]), events.Verification("t", value=[5, 5])])
    results = local.results()
    assert (results.value, results.status, *results.confidence) == ([[5, 5]], ["verified"], 1)
    assert local.explain("t").answers[0].distance == pytest.approx(32**0.5)
    assert local.answers().gold == ["[5.0,5.0]"]
    local.send([events.VerificationRetract("t")])
    assert local.results().value == [[1, 1]]


@pytest.mark.parametrize("seed", range(3))
def test_a_target_is_certified_at_the_tolerance(seed):
    world, local = World(300, seed=seed), project(target_accuracy=0.9)
    [certificate] = of_type(world.run(local), events.Certificate)
    results = local.results()
    assert results.certified
    assert certificate.tolerance == 1.0
    assert certificate.digest == digest_of(zip(results.tasks, results.label, strict=True))
    assert world.share_right(results) >= 0.9
    assert certificate.verified < 150
    assert local.certificate().digest == certificate.digest


def test_a_crowd_that_is_wrong_together_gets_no_easy_certificate():
    class Shifted(World):
        def answer(self, task, worker):
            return answer(task, worker, [self.truth[task][0] + 3, self.truth[task][1]])

    world, local = Shifted(80), project(target_accuracy=0.9)
    world.run(local)
    assert world.share_right(local.results()) >= 0.9


def test_another_tolerance_needs_another_audit():
    world, local = World(200), project(target_accuracy=0.85)
    world.run(local)
    local.configure({"tolerance": 2.0})
    assert local.certificate() is None
    [certificate] = of_type(world.run(local), events.Certificate)
    assert (certificate.tolerance, certificate.audit.number) == (2.0, 2)


def test_an_audit_corrects_a_confidence_that_is_too_high():
    class Half(World):
        def answer(self, task, worker):
            return answer(
                task, worker, [self.truth[task][0] + int(task[1:]) % 2 * 3, self.truth[task][1]]
            )

    world, local = Half(200), project(verification_budget=80, audit_share=1, max_answers=2)
    world.run(local)
    results = local.results()
    unverified = np.array(results.status) != "verified"
    assert results.calibrated
    assert results.confidence[unverified].mean() == pytest.approx(0.5, abs=0.13)
    assert local.summary().audit.accuracy == pytest.approx(0.5, abs=0.13)


@pytest.mark.parametrize("seed", range(2))
def test_screening_benches_those_who_ignore_the_task(seed):
    world, local = World(250, spammers=3, seed=seed), project()
    benched = {each.worker for each in of_type(world.run(local), events.WorkerBenched)}
    assert benched == world.spammers
    reports = {each.worker: each for each in local.workers()}
    assert max(reports[w].accuracy for w in benched) < reports["w0"].accuracy
    assert reports["w9"].traits["distance"] > 5 * reports["w0"].traits["distance"]


def test_control_tasks_take_values():
    local = project()
    local.send([events.TaskAdd("c", gold=[1, 2]), events.TaskAdd("t", gold=[1])])
    summary = local.summary()
    assert (summary.control_tasks, summary.ignored_fields) == (1, {"task.add gold": 1})


@pytest.mark.parametrize(("spammers", "at_chance"), [(4, True), (2, False), (0, False)])
def test_pure_noise_is_named(spammers, at_chance):
    world, local = World(400, workers=4, spammers=spammers), project(screening=False)
    local.send([world.answer(task, worker) for task in world.truth for worker in world.workers])
    assert local.results().at_chance == at_chance


def test_a_snapshot_and_the_journal_give_the_same_project():
    world, local, steps = World(120), project(target_accuracy=0.85), []
    start = snapshots.encode(local.engine.dump())
    world.run(local, lambda: steps.append(journal.encode_step(local.engine.step)))
    replayed = Project.restore(snapshots.decode_project(start), points.registry_with(), "local")
    for step in steps:
        replayed.replay_step(journal.decode_step(step))
    stored = snapshots.decode_project(snapshots.encode(local.engine.dump()))
    for engine in (replayed, Project.restore(stored, points.registry_with(), "local")):
        other = project()
        other.engine = engine
        assert engine.ledger.values.forms == local.engine.ledger.values.forms
        assert other.results().value == local.results().value
        assert other.certificate() == local.certificate()


def test_a_step_and_a_fit_can_be_made_in_another_process():
    engine = project().engine
    engine.begin(0)
    engine.accept_all([as_event(answer("t", worker, [1, 2])) for worker in "ab"])
    offload.take_over(engine, offload.advance(engine.copy(), LoadHints()))
    assert of_type(engine.step.outputs, events.TaskDecided)[0].value == [1, 2]
    fit = offload.rehearse(engine.copy(), lambda: None)
    engine.adopt(pickle.loads(pickle.dumps(deepcopy(fit))))
    assert engine.beliefs.estimates(np.arange(1)) == [(1, 2)]


def test_reading_changes_nothing_in_the_ledger():
    local = project()
    local.send([answer("t", "a", [0, 0]), answer("t", "b", [9, 9])])
    before = snapshots.encode(local.engine.ledger.dump())
    assert local.results().value == [local.explain("t").value] == [[4.5, 4.5]]
    local.workers()
    assert snapshots.encode(local.engine.ledger.dump()) == before


def test_the_medoid_serves_any_kind():
    local = project(strategies={"inference": "medoid"})
    local.send([answer("t", w, [x, 0]) for w, x in zip("abc", (0, 0.5, 9), strict=True)])
    assert (local.results().value, *local.results().confidence) == ([[0.5, 0]], 0.5)


def test_a_recommender_may_deliver_other_values():
    class Whole(plugin.Recommender):
        name, kinds = "whole", ("point",)

        def recommend(self, view, tasks, rng):
            rounded = [tuple(map(round, each)) for each in view.estimates(tasks)]
            return plugin.Choice(np.zeros(len(tasks), int), estimates=rounded)

    registry, _ = points.registry_with().with_strategy(Whole)
    local = LocalProject({"kind": "point", "strategies": {"recommender": "whole"}}, registry)
    local.send([answer("t", "a", [1.2, 2.9])])
    assert local.results().value == [[1, 3]]


def test_an_estimate_that_is_no_value_is_the_backends_fault():
    class Broken(points.Middle):
        def estimate(self, model, evidence, change):
            count = len(change.tasks)
            return plugin.Estimates([(float("nan"), 0)] * count, np.ones(count), np.ones(count))

    local = LocalProject({"kind": "point"}, points.registry_with(backend=Broken))
    with pytest.raises(PluginError, match=r'backend "point" gave .* finite'):
        local.send([answer("t", "a", [1, 2])])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kind": "pointe"}, 'did you mean "point"'),
        ({"kind": "labelling"}, 'did you mean "labeling"'),
        ({"labels": ["a", "b"]}, "takes no labels"),
        ({"tolerance": "near"}, "give a number or a share"),
        ({"kind_options": {"size": 1}}, 'unknown option "size"'),
        ({"strategies": {"inference": "dawid-skene"}}, "does not serve point projects"),
        ({"confidence_by_label": {"a": 0.9}}, "takes no confidence_by_label"),
        ({"kind": "labeling", "labels": ["a", "b"], "tolerance": 1}, "takes no tolerance"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        project(**settings)


def test_predictions_and_relabeling_are_refused():
    local = project()
    [rejected] = local.send([events.Prediction("t", "m", label="a")])
    assert "only a labeling project" in rejected.reason
    with pytest.raises(SettingsError, match="cannot be renamed"):
        local.relabel({"a": "b"})
