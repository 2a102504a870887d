import msgspec
import pytest

from crowdd import events as e
from crowdd.engine.project import Project
from crowdd.engine.step import LoadHints
from crowdd.registry import installed
from crowdd.store import journal, snapshots
from tests.orders import Run, World, recompute
from tests.projects import plain


def test_an_order_ends_on_a_certificate_far_cheaper_than_the_expert_alone():
    run = Run(World(600)).play()
    certificate, summary = run.certified(), run.project.summary()
    assert run.world.errors(run.project.results()) <= certificate.most_wrong <= 60
    assert (certificate.target, certificate.risk, certificate.tasks) == (0.9, 0.05, 600)
    assert "expert is right" in certificate.assumption
    assert summary.cost < 0.75 * 5400 and summary.target.cost_to_finish == 0
    assert [type(output) for output in run.outputs[-2:]] == [e.Certificate, e.ProjectFinished]
    assert run.project.send([], now=1) == []


def test_a_doctored_certificate_fails_the_check():
    certificate = Run(World(600)).play().certified()
    rows = [
        msgspec.structs.replace(row, truth=None) if row.stage and i < 200 else row
        for i, row in enumerate(certificate.audited)
    ]
    for changes in ({"audited": rows}, {"risk": 0.04}, {"labels": certificate.labels[1:]}):
        with pytest.raises(AssertionError):
            recompute(msgspec.structs.replace(certificate, **changes))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("world", "settings"),
    [({"skill": 1 / 3}, {}), ({"misleading": 0.9}, {}), ({}, {"answer_price": 10})],
)
def test_the_expert_works_alone_where_answers_do_not_pay(world, settings):
    run = Run(World(1000, **world), **settings).play()
    run.certified()
    assert run.project.summary().cost < 9000 + 600


@pytest.mark.slow
def test_cheaper_answers_take_the_place_of_checks():
    dear, cheap = (Run(World(600), answer_price=p).play().project.summary() for p in (3, 0.1))
    assert cheap.spent > 1.5 * dear.spent and cheap.verifications < dear.verifications


@pytest.mark.parametrize(("tasks", "target"), [(1, 0.9), (12, 0.9), (40, 1.0), (60, 0.5)])
def test_tiny_orders_are_certified(tasks, target):
    run = Run(World(tasks), target).play()
    assert run.certified().proved >= target


@pytest.mark.parametrize(("dispatch", "workers"), [("pull", 12), ("pull", 2), ("open", 12)])
def test_other_dispatch_modes_finish(dispatch, workers):
    world = World(200, workers=workers)
    run = Run(world, dispatch=dispatch)
    for now in range(0, 1000, 2):
        due, run.due = run.due, []
        asking = [e.WorkerReady(worker, 10) for worker in world.workers if dispatch == "pull"]
        run.take(run.project.send([*due, *asking], now=now * (1 if dispatch == "pull" else 200)))
        if run.project.summary().finished:
            break
    run.certified()


def ask_until_finished(run, workers, steps=60):
    """Only these workers come, and time passes whenever nothing is asked."""
    now, had = 0, set()
    pulls = run.project.settings.dispatch == "pull"
    for _ in range(steps):
        due, run.due = run.due, []
        asking = [e.WorkerReady(worker, 20) for worker in workers if pulls]
        outputs = run.project.send([*due, *asking], now=now)
        run.outputs += outputs
        run.due += run.world.replies(each for each in outputs if type(each) is not e.Query)
        for query in (each for each in outputs if type(each) is e.Query):
            free = [query.worker] if pulls else [w for w in workers if (query.task, w) not in had]
            had.update((query.task, worker) for worker in free[:1])
            run.due += [run.world.answer(query.task, worker) for worker in free[:1]]
        now += 1 if run.due else 700
        if run.project.summary().finished:
            break


def test_scouts_whose_needs_no_one_meets_do_not_hold_up_a_pull_project():
    run = Run(World(120, workers=6), dispatch="pull")
    run.due += [e.TaskAdd(f"t{task}", needs=("owls",)) for task in range(40)]
    ask_until_finished(run, run.world.workers)
    run.certified()


@pytest.mark.parametrize("dispatch", ["pull", "open"])
def test_scouts_do_not_wait_for_ever_for_workers_who_have_left(dispatch):
    run = Run(World(120, workers=8), dispatch=dispatch, verification_price=50)
    ask_until_finished(run, run.world.workers[:3], steps=20)
    assert run.project.results().answers.min() > 0
    run.configure(answer_budget=0).certified()


def test_an_order_that_the_expert_finished_for_a_benched_crowd_is_not_stalled():
    world = World(300, skill=0.34, workers=4)
    run = Run(world, 0.8, dispatch="pull", verification_price=100)
    run.due += [e.TaskAdd(f"t{task}", gold=world.truth[f"t{task}"]) for task in range(200, 300)]
    ask_until_finished(run, world.workers)
    run.certified()
    summary = run.project.summary()
    assert summary.benched and summary.unresolved and not summary.stalled


def test_the_users_own_bounds_on_answers_are_kept():
    run = Run(World(200), min_answers=2, max_answers=3).play()
    assert set(run.project.results().answers) <= {2, 3}


def test_a_good_models_predictions_take_the_place_of_answers():
    world = World(600)
    guesses = [world.truth[t] if world.rng.random() < 0.97 else "a" for t in world.truth]
    predictions = [
        e.Prediction(task, "model", label=label, confidence=0.95)
        for task, label in zip(world.truth, guesses, strict=True)
    ]
    run = Run(world).play(predictions)
    run.certified()
    assert run.project.summary().cost < 0.7 * Run(World(600)).play().project.summary().cost


def test_control_tasks_are_no_part_of_the_promise():
    world = World(200)
    controls = [e.TaskAdd(add.task, gold=world.truth[add.task]) for add in world.more_tasks(100)]
    certificate = Run(world).play(controls).certified()
    assert certificate.tasks == 200 and certificate.most_wrong <= 20


def test_late_answers_change_no_certified_label():
    run = Run(World()).play()
    digest, published = run.certified().digest, len(run.outputs)
    run.play([e.Answer(task, f"late{i}", "a") for task in run.world.truth for i in range(6)])
    assert run.certified().digest == digest
    assert not {e.Certificate, e.TaskDecided} & {type(each) for each in run.outputs[published:]}


def test_how_the_experts_answers_are_batched_changes_nothing():
    whole, single = (Run(World()) for _ in range(2))
    for run in whole, single:
        run.play(until=lambda run=run: run.is_frozen)
    proved = []
    while single.due:
        single.step([single.due.pop()])
        proved.append(single.project.summary().target.proved)
    assert proved == sorted(proved) and proved[0] < 0.9 <= proved[-1]
    assert whole.play().certified().digest == single.certified().digest


def test_skipped_tasks_count_as_wrong():
    world = World(600)
    world.skips = set(list(world.truth)[::25])
    run = Run(world, screening=False).play()
    certificate = run.certified()
    skipped = [row for row in certificate.audited if row.stage == 1 and row.task in world.skips]
    assert skipped and all(row.truth is None for row in skipped)
    assert certificate.verified > Run(World(600), screening=False).play().certified().verified


def test_too_many_skips_end_the_order_until_those_tasks_are_removed():
    world = World()
    world.skips = set(list(world.truth)[::2])
    run = Run(world, screening=False).play()
    finished = run.all(e.ProjectFinished)[-1]
    assert (finished.reason, finished.target.cost_to_finish) == ("unverifiable", None)
    assert run.project.certificate() is None and finished.verifications < 120
    assert run.play(map(e.TaskRemove, world.skips)).certified().tasks == 150


def test_a_retracted_truth_voids_the_certificate_until_it_is_replaced():
    run = Run(World()).play()
    verified = [row.task for row in run.certified().labels if row.verified]
    run.step(map(e.VerificationRetract, verified[:30]))
    assert run.project.certificate() is None and not run.project.results().certified
    run.play().certified()
    assert len(run.all(e.Certificate)) == 2


@pytest.mark.slow
def test_a_few_later_tasks_need_no_new_audit_and_many_get_one_at_a_smaller_risk():
    run = Run(World()).play()
    first = run.certified().audit
    run.step(run.world.more_tasks(5))
    assert run.project.certificate() is None
    assert run.play().certified().audit.design == first.design
    later = run.play(run.world.more_tasks(900)).certified()
    assert (later.tasks, later.audit.number) == (1205, 2)
    assert first.design.risk + later.audit.design.risk <= 0.05
    assert later.verified < 0.7 * 1205


def test_new_terms_get_a_new_certificate():
    run = Run(World(600)).play()
    assert run.configure(target_accuracy=0.93).certified().most_wrong <= 42
    audit = run.configure(target_risk=0.01).certified().audit
    assert audit is None or audit.design.risk <= 0.001
    run.configure(target_accuracy=None)
    assert run.project.certificate() is None and run.project.summary().target is None
    run.configure(target_accuracy=0.93).certified()


@pytest.mark.parametrize("limit", [{"spend_limit": 1500}, {"verification_budget": 60}])
def test_a_limit_that_comes_first_says_what_was_proved_and_what_the_rest_costs(limit):
    run = Run(World(600, skill=0.7), 0.97, **limit).play()
    finished, summary = run.all(e.ProjectFinished)[-1], run.project.summary()
    assert finished.reason == "budget" and finished.target == summary.target
    assert summary.cost <= limit.get("spend_limit", 1e9)
    assert summary.verifications <= limit.get("verification_budget", 1e9)
    assert 0.3 < finished.target.proved <= 1 - run.world.errors(run.project.results()) / 600
    assert not run.all(e.Certificate)
    run.configure(**dict.fromkeys(limit)).certified()
    assert 0.5 < (run.project.summary().cost - summary.cost) / finished.target.cost_to_finish < 2


def test_the_cost_to_finish_allows_for_a_new_audit_after_one_that_the_limit_kept_small():
    world = World(200, skill=0.85)
    run = Run(world, answer_budget=0, verification_budget=12)
    run.play([world.answer(task, worker) for task in world.truth for worker in world.workers[:3]])
    quoted = run.project.summary().target.checks_to_finish
    assert run.configure(verification_budget=200).certified().audit.number == 2
    assert 0.5 < (run.project.summary().verifications - 12) / quoted < 2 and quoted < 130


def test_requests_do_not_come_in_order_of_confidence():
    run = Run(World(600, misleading=0.2)).play()
    place = {row.task: i for i, row in enumerate(run.certified().audited)}
    last = [place[each.task] for each in run.all(e.VerificationRequest)[-15:]]
    assert last not in (sorted(last), sorted(last, reverse=True))


def test_a_project_that_restarts_after_every_step_keeps_its_plan_and_is_certified():
    run = Run(World(150))
    engine = run.project.engine
    while run.due or engine.pending.busy:
        before = snapshots.decode_project(snapshots.encode(engine.dump()))
        due, run.due = run.due, []
        engine.begin(0)
        engine.accept_all(due)
        steps = []
        while not steps or engine.pending.busy:
            engine.advance(LoadHints())
            run.take(engine.step.outputs)
            steps.append(journal.decode_step(journal.encode_step(engine.step)))
            engine.begin(0)
        recovered = Project.restore(before, installed(), "local")
        for step in steps:
            recovered.replay_step(step)
        assert plain(recovered.ledger.dump()) == plain(engine.ledger.dump())
        engine = run.project.engine = recovered
    assert run.certified().audit.number == 1
