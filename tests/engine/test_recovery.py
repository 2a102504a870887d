"""A snapshot from any point, with the steps after it, gives the ledger that never stopped."""

import random

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from crowdd import events as e
from crowdd.engine import offload
from crowdd.engine.project import Project
from crowdd.engine.step import LoadHints
from crowdd.store import journal, snapshots
from tests.projects import REGISTRY, plain, project_by_lead, votes

tasks, workers = st.sampled_from("tuv"), st.sampled_from("abcd")
labels, ids = st.sampled_from(["cat", "dog", "fox"]), st.sampled_from("12345")
skills = st.sampled_from([(), ("x",), ("x", "y")])
answers = st.builds(
    e.Answer,
    tasks,
    workers,
    labels,
    st.sampled_from([None, 1.0, 2.0]),
    st.booleans(),
    id=st.none() | ids,
)
events = st.one_of(
    answers,
    st.builds(e.Answer, tasks, workers, labels),
    st.builds(e.AnswerRetract, tasks, workers, st.none() | ids),
    st.builds(e.Skip, tasks, workers),
    st.builds(e.Verification, tasks, labels, st.booleans()),
    st.builds(e.TaskAdd, tasks, st.none() | st.tuples(workers, workers)),
    st.builds(e.WorkerReady, workers, st.integers(1, 2), id=st.none() | ids),
    st.builds(e.WorkerAdd, workers, st.just(e.WorkerRecord(5, 0.5))),
    st.builds(e.WorkerAdd, workers, price=st.sampled_from([0.0, 0.1, 3.0])),
    st.builds(e.TaskAdd, tasks, gold=labels),
    st.builds(e.TaskAdd, tasks, priority=st.sampled_from([-1.0, 0.1, 2.0]), data=st.just({"a": 1})),
    st.builds(e.TaskAdd, tasks, needs=skills),
    st.builds(e.WorkerAdd, workers, skills=skills),
    *(st.builds(kind, workers) for kind in (e.WorkerExclude, e.WorkerRestore, e.WorkerErase)),
    *(
        st.builds(kind, tasks)
        for kind in (e.TaskRemove, e.TaskReopen, e.VerificationRetract, e.VerificationSkip)
    ),
    st.builds(e.VerificationUndo, tasks),
)
changes = st.fixed_dictionaries(
    {},
    optional={
        "dispatch": st.sampled_from(["pull", "push", "open"]),
        "repeats": st.sampled_from(["latest", "first"]),
        "max_answers": st.integers(1, 4),
        "answer_budget": st.none() | st.integers(0, 8),
        "spend_limit": st.none() | st.integers(0, 25),
        "answer_price": st.sampled_from([0, 0.3, 2]),
        "verification_budget": st.integers(0, 3),
        "target_accuracy": st.sampled_from([None, 0.5, 0.9]),
        "verification_start": st.just("now"),
        "audit_share": st.sampled_from([0, 0.5]),
        "labels": st.just(["cat", "dog", "fox"]),
    },
)


def facts(project):
    return plain(project.ledger.dump())


class Recovery(RuleBasedStateMachine):
    @initialize(first=changes)
    def start(self, first):
        self.live, self.now, self.output_ids = project_by_lead(lease_seconds=5, **first), 0.0, []
        self.snapshot()

    @rule(batch=st.lists(events, max_size=6), wait=st.sampled_from([0, 1, 6]))
    def send(self, batch, wait):
        self.now += wait
        self._journal(self.live.send(batch, now=self.now))

    @rule(change=changes)
    def configure(self, change):
        self._journal(self.live.configure(change))

    @rule()
    def snapshot(self):
        self.blob, self.steps = snapshots.encode(self.live.engine.dump()), []

    @rule()
    def crash(self):
        self.live.engine = self._recovered()

    @invariant()
    def recovery_gives_the_same_ledger(self):
        assert facts(self._recovered()) == facts(self.live.engine)
        assert len(set(self.output_ids)) == len(self.output_ids)

    @invariant()
    def counts_match_the_rows(self):
        ledger = self.live.engine.ledger
        table, counting = ledger.tasks, ledger.votes.counting(slice(None))
        per_task = np.bincount(ledger.answers.task.values[counting], minlength=table.size)
        assert ledger.votes.per_task.values.tolist() == per_task.tolist()
        assert ledger.votes.count == ledger.votes.per_worker.values.sum() == counting.sum()
        assert table.count == table.present.values.sum()
        everything = np.arange(table.size)
        nobody = [len(ledger.eligibility.eligible_workers(task)) == 0 for task in range(table.size)]
        assert ledger.eligibility.nobody_left(everything).tolist() == nobody
        assert ledger.leases.count <= max(ledger.budget_left, 0)
        assert not ledger.leases.per_task.values[~table.open_mask() & ~table.control.values].any()

    def _journal(self, outputs):
        self.output_ids += [output.id for output in outputs]
        self.steps.append(journal.encode_step(self.live.engine.step))

    def _recovered(self):
        project = Project.restore(snapshots.decode_project(self.blob), REGISTRY, "local")
        for step in self.steps:
            project.replay_step(journal.decode_step(step))
        return project


TestRecovery = Recovery.TestCase
TestRecovery.settings = settings(max_examples=80, stateful_step_count=20)


@pytest.mark.parametrize("seed", range(12))
def test_runs_of_answers_give_the_ledger_of_one_event_at_a_time(monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr("crowdd.engine.ingest.answer_runs._FIRST_STRETCH", 4)
    monkeypatch.setattr("crowdd.engine.ledger.event_ids._RECENT_MOST", 20)

    def event():
        task, worker = f"t{rng.randrange(60)}", f"w{rng.randrange(30)}"
        others = [e.TaskRemove(task), e.WorkerExclude(worker), e.WorkerReady(worker, id="7")]
        others += [e.AnswerRetract(task, worker), e.TaskAdd(task, (worker,)), e.Skip(task, worker)]
        label, time = rng.choice(["cat"] * 20 + ["dog"] * 20 + ["fox"]), rng.choice([None, 1.0])
        answer = e.Answer(
            task, worker, label, time, rng.random() < 0.3, id=str(rng.randrange(3_000))
        )
        return rng.choice(others) if rng.random() < 0.05 else answer

    batches, ledgers = [[event() for _ in range(rng.randrange(90))] for _ in range(8)], []
    for shortest_run in (1, 10**9):
        monkeypatch.setattr("crowdd.engine.ingest.answer_runs.SHORTEST_RUN", shortest_run)
        project = project_by_lead(dispatch=["pull", "open"][seed % 2], answer_budget=30 * seed)
        outputs = [project.send(batch, now=0) for batch in batches]
        ledgers.append((outputs, facts(project.engine)))
    assert ledgers[0] == ledgers[1]


def test_a_step_made_on_a_copy_is_the_step_made_in_place():
    here, there, copy = (
        project_by_lead(tasks="tuv", workers="abc", dispatch="push") for _ in range(3)
    )
    for project in (here, there, copy):
        project.engine.begin(1)
        for event in [*votes("t", a="dog", b="dog"), e.WorkerReady("d")]:
            project.engine.accept(event)
    here.engine.advance(LoadHints())
    offload.take_over(there.engine, offload.advance(copy.engine, LoadHints()))
    assert there.engine.step == here.engine.step
    assert there.send(votes("u", d="cat"), now=2) == here.send(votes("u", d="cat"), now=2)
    assert plain(there.engine.dump()) == plain(here.engine.dump())


def test_a_few_more_answers_cause_no_refit_before_the_next_query_nor_at_a_restart():
    project = project_by_lead()
    project.send([e.Answer(f"t{n}", "a", "dog") for n in range(2_000)])
    blob, fitted = snapshots.encode(project.engine.dump()), project.engine.beliefs.fitted
    project.send([*votes("t1", b="dog"), e.WorkerReady("c")])
    step, project.engine = (
        project.engine.step,
        Project.restore(snapshots.decode_project(blob), REGISTRY, "x"),
    )
    project.engine.replay_step(step)
    assert [type(output) for output in project.send([e.WorkerReady("d")])] == [e.Query]
    assert project.engine.beliefs.fitted == fitted
    assert project.engine.beliefs.belief.probabilities[1].round(6).tolist() == [0.1, 0.9]
