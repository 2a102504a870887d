"""Whatever the crowd and the settings, a project goes on while anyone can take a task."""

import random
from collections import defaultdict

import pytest

from crowdd import events as e
from tests.projects import only, project_by_lead, ready, votes

LEASE = 4


class Platform:
    """It knows only what it sent and what was published, as a real platform does."""

    def __init__(self, dispatch, seed):
        self.rng = rng = random.Random(seed)
        self.dispatch, self.now = dispatch, 0
        self.workers = [f"w{n}" for n in range(rng.choice([1, 3, 5, 20]))]
        self.budget = rng.choice([None, None, 40, 120])
        self.at_once = rng.choice([6, 25])
        self.project = project_by_lead(
            dispatch=dispatch,
            lease_seconds=LEASE,
            max_answers=rng.choice([3, 7]),
            answer_budget=self.budget,
            max_in_flight=self.at_once,
        )
        self.lists, self.open, self.queries = {}, set(), {}
        self.had, self.spent, self.finishes = defaultdict(set), 0, []
        self.send([*map(e.WorkerAdd, self.workers), *self.new_tasks(rng.choice([8, 50]))])

    def new_tasks(self, count):
        for _ in range(count):
            task = f"t{len(self.lists)}"
            listed = self.rng.choice([None, None, self.workers[:1], self.workers[-2:]])
            self.lists[task] = listed or self.workers
            self.open.add(task)
            yield e.TaskAdd(task, listed and tuple(listed))

    def send(self, events):
        for output in self.project.send(events, now=self.now):
            match output:
                case e.Query(task=task, worker=worker):
                    allowed = self.lists[task]
                    assert worker in allowed or (worker is None and allowed is self.workers)
                    assert worker not in self.had[task]
                    self.had[task] |= {worker} - {None}
                    self.queries[output.id] = output
                case e.QueryCancel():
                    del self.queries[output.query]
                case e.TaskDecided():
                    self.open.discard(output.task)
                case e.TaskReopened():
                    self.open.add(output.task)
                case e.ProjectFinished():
                    self.finishes.append(output)
        assert len(self.queries) <= self.at_once

    def may_take(self, worker, query):
        anyones = query.worker is None and worker not in self.had[query.task]
        return anyones or query.worker == worker

    def reply_of(self, worker):
        takeable = [query for query in self.queries.values() if self.may_take(worker, query)]
        if not takeable or self.rng.random() < 0.2:
            return []
        query = self.queries.pop(takeable[0].id)
        self.had[query.task].add(worker)
        if self.rng.random() < 0.1:
            return [e.Skip(query.task, worker)]
        self.spent += 1
        return [e.Answer(query.task, worker, self.rng.choice(["cat", "dog", "dog"]))]

    def neglected(self):
        """Free workers who may answer an open task that no one is asked about."""
        if self.budget is not None and self.spent + len(self.queries) >= self.budget:
            return set()
        waiting = self.open - {query.task for query in self.queries.values()}
        able = {w for task in waiting for w in self.lists[task] if w not in self.had[task]}
        queries = self.queries.values()
        if sum(any(self.may_take(w, q) for w in self.workers) for q in queries) == self.at_once:
            return set()
        return {w for w in able if not any(self.may_take(w, query) for query in queries)}


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("dispatch", ["pull", "push", "open"])
def test_no_one_waits_for_longer_than_a_lease_and_the_last_finish_is_true(dispatch, seed):
    platform, waited = Platform(dispatch, seed), {}
    idle, batches = 0, 2
    while idle < 3 * LEASE or batches:
        platform.now += 1
        assert platform.now < 2_000
        events = [reply for worker in platform.workers for reply in platform.reply_of(worker)]
        idle = 0 if events else idle + 1
        if idle == 3 * LEASE and batches:
            events, idle, batches = list(platform.new_tasks(10)), 0, batches - 1
        if dispatch == "pull":
            busy = {query.worker for query in platform.queries.values()}
            events += ready(*(worker for worker in platform.workers if worker not in busy))
        platform.send(events)
        waited = {worker: waited.get(worker, 0) + 1 for worker in platform.neglected()}
        assert max(waited.values(), default=0) <= LEASE

    summary = platform.project.summary()
    assert (summary.open, summary.spent) == (len(platform.open), platform.spent)
    if summary.open:
        # Open mode keeps a task out for a newcomer when all known workers have answered it.
        assert (dispatch, summary.finished) == ("open", None)
        assert all(platform.had[task] >= set(platform.lists[task]) for task in platform.open)
    else:
        last = platform.finishes[-1]
        assert (last.reason, last.answers) == (summary.finished, summary.spent)
        assert last.reason != "done" or min(platform.project.results().answers) >= 2


@pytest.mark.parametrize("absent", [[], ["gone"]])
def test_open_mode_offers_every_task_that_a_small_crowd_can_answer(absent):
    tasks, rng = [f"t{n}" for n in range(150)], random.Random(0)
    project = project_by_lead(tasks, absent, dispatch="open", max_in_flight=10)
    out, had, outputs = {}, defaultdict(set), project.first
    while outputs:
        out |= {query.id: query.task for query in only(e.Query, outputs)}
        for cancel in only(e.QueryCancel, outputs):
            del out[cancel.query]
        answers = []
        for worker in "abcd":
            if query := next((q for q, task in out.items() if worker not in had[task]), None):
                had[task := out.pop(query)].add(worker)
                answers.append(e.Answer(task, worker, rng.choice(["cat", "dog"])))
        outputs = project.send(answers, now=0)
    results = project.results()
    still_open = [t for t, status in zip(tasks, results.status, strict=True) if status == "open"]
    assert still_open
    assert all(len(had[task]) == 4 for task in still_open)


def test_new_tasks_displace_open_queries_that_only_a_newcomer_could_answer():
    project = project_by_lead(dispatch="open", max_in_flight=1)
    project.send(votes("t", a="cat", b="dog"), now=0)
    cancel, query = project.send([e.TaskAdd("u")], now=0)
    assert (cancel.task, cancel.reason, query.task) == ("t", "not_needed", "u")


@pytest.mark.parametrize("dispatch", ["push", "open"])
def test_a_query_is_withdrawn_from_those_whom_a_new_list_leaves_out(dispatch):
    project = project_by_lead("t", "a", dispatch=dispatch, min_answers=1)
    cancel, query = project.send([e.TaskAdd("t", workers=("b",))], now=0)
    assert (cancel.query, query.worker) == (project.first[0].id, "b")


def test_tasks_that_wait_for_a_busy_expert_keep_no_one_else_idle():
    workers = [f"w{n}" for n in range(20)]
    project = project_by_lead(workers=workers, dispatch="push", max_in_flight=21)
    project.send([e.TaskAdd(f"hard{n}", workers=("expert",)) for n in range(1_000)], now=0)
    # With five answers each, the open tasks rank below all that wait for the expert.
    split = {"a": "cat", "b": "cat", "c": "cat", "d": "dog", "e": "dog"}
    outputs = project.send([vote for n in range(44) for vote in votes(f"t{n}", **split)], now=0)
    assert {query.worker for query in only(e.Query, outputs)} == set(workers)


def test_tasks_that_come_after_the_budget_is_spent_finish_the_project_again():
    project = project_by_lead(answer_budget=2)
    assert project.send(votes("t", a="dog", b="dog"), now=0)[-1].reason == "done"
    for task in "uv":
        decided, finished = project.send([e.TaskAdd(task)], now=0)
        assert decided.reason == finished.reason == project.summary().finished == "budget"
    outputs = project.send([e.Verification("u", "cat"), e.TaskRemove("v")], now=0)
    assert outputs[-1].reason == project.summary().finished == "done"
