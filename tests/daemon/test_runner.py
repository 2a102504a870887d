"""A runner in this process, with a real Redis and real forked jobs."""

import os
import signal
import time
from pathlib import Path

import pytest
import redis

from crowdd import LocalProject, plugin
from crowdd import events as e
from crowdd.daemon import states
from crowdd.daemon.blame import Blame, Remedy
from crowdd.daemon.config import Config
from crowdd.daemon.context import ProcessContext
from crowdd.daemon.health import SharedHealth
from crowdd.daemon.runner import ProjectRunner
from crowdd.daemon.states import TRANSITIONS, State, TrialSchedule
from crowdd.daemon.timing import Costs
from crowdd.engine.step import LoadHints
from crowdd.registry import installed
from crowdd.store import reconfigure
from crowdd.store.connection import Server
from crowdd.store.log import ProjectLog, StaleError
from tests.projects import only, project_by_lead, votes
from tests.servers import wait_until

REQUEST = [*votes("t", a="cat"), e.WorkerReady("b")]


class Switched(plugin.FeatureSelector):
    """It raises or hangs while its folder holds a file of that name."""

    name = "switched"

    class Options(plugin.StrategyOptions, frozen=True):
        folder: str = ""

    def select(self, view, tasks, count, rng):
        while Path(self.options.folder, "hang").exists():
            time.sleep(0.01)
        if Path(self.options.folder, "raise").exists():
            raise RuntimeError("out of ideas")
        return tasks[:count]


class SlowSwitched(Switched):
    name, slow = "slow-switched", True


class Driver:
    """Does for one project what the serving loop does."""

    def __init__(self, url, client, folder):
        self.client, self.folder, self.server = client, folder, Server(url)
        registry = installed().with_strategy(Switched)[0].with_strategy(SlowSwitched)[0]
        config = Config(url, hang_seconds=0.2)
        self.context = ProcessContext(config, self.server, registry, SharedHealth())
        self.runner = None
        client.create("pets", {"labels": ["cat", "dog"]})

    def use(self, selector):
        choice = {"name": selector, "folder": str(self.folder)}
        changes = {"strategies": {"feature_selector": choice}}
        reconfigure.configure(self.server, "pets", changes, self.context.registry)

    def load(self, blame=None):
        if self.runner:
            self.runner.close(save=False)
        self.runner = ProjectRunner(self.context, ProjectLog(self.server, "pets"), blame)

    def start(self, selector):
        self.use(selector)
        self.load()
        self.until(State.RUNNING, settled=True)

    def advance(self):
        key = self.runner.log.keys.input
        entries = self.server.read({key: self.runner.inbox.cursor}, 100).get(key, [])
        self.runner.receive(entries, caught_up=True)
        self.runner.advance()
        self.context.spare_time.earn(0.0, under_load=False)
        return self.runner.state

    def until(self, state, settled=False):
        wait_until(lambda: self.advance() is state and not (settled and self.status.lag), 20)

    @property
    def status(self):
        return self.client.status("pets")

    def outputs(self, kind):
        return only(kind, [each.event for each in self.client.read("pets", "tests", wait=0)])


@pytest.fixture
def driver(redis_server, client, tmp_path, monkeypatch):
    monkeypatch.setattr(states, "LONGEST_RETRY_SECONDS", 0.2)
    driver = Driver(redis_server.url, client, tmp_path)
    yield driver
    driver.runner.close(save=False)


def test_every_state_can_be_reached_and_leads_back_to_running():
    def reachable(state):
        found = {state}
        for _ in State:
            found |= {after for before in found for after in TRANSITIONS[before].values()}
        return found

    assert all(reachable(state) == set(State) for state in State)


def test_trials_come_ever_more_rarely_up_to_a_limit():
    schedule, waits = TrialSchedule(now=0), []
    for _ in range(7):
        schedule.postpone(now=100)
        waits.append(schedule.due_at - 100)
    assert waits == [1, 2, 4, 8, 16, 30, 30]


def test_a_cheap_step_is_committed_in_one_advance(driver):
    driver.start("switched")
    driver.client.send("pets", REQUEST)
    assert driver.advance() is State.RUNNING
    assert (driver.status.lag, len(driver.outputs(e.Query))) == (0, 1)


def test_input_waits_behind_a_slow_step_and_nothing_is_committed_early(driver):
    driver.start("slow-switched")
    (driver.folder / "hang").touch()
    driver.client.send("pets", REQUEST)
    driver.until(State.AWAITING_STEP)
    driver.client.send("pets", votes("u", a="dog"))
    assert driver.advance() is State.AWAITING_STEP
    assert (driver.status.lag, driver.status.answers) == (2, 0)
    (driver.folder / "hang").unlink()
    driver.until(State.RUNNING, settled=True)
    assert (driver.status.answers, len(driver.outputs(e.Query))) == (2, 1)


def test_closing_during_a_slow_step_leaves_its_input_for_the_next_owner(driver):
    driver.start("slow-switched")
    driver.client.send("pets", REQUEST)
    driver.until(State.AWAITING_STEP)
    driver.runner.close(save=True)
    assert ProjectLog(driver.server, "pets").load(installed()).ledger.answers.size == 0
    driver.load()
    driver.until(State.RUNNING, settled=True)
    assert (driver.status.answers, len(driver.outputs(e.Query))) == (1, 1)


@pytest.mark.parametrize("selector", ["switched", "slow-switched"])
def test_a_failure_halts_until_a_trial_passes(driver, selector):
    driver.start(selector)
    (driver.folder / "raise").touch()
    driver.client.send("pets", REQUEST)
    driver.until(State.HALTED)
    assert "out of ideas" in driver.status.halted
    assert (driver.status.answers, driver.outputs(e.NoWork)[0].reason) == (1, "halted")

    driver.until(State.ON_TRIAL)
    driver.until(State.HALTED)
    (driver.folder / "raise").unlink()
    driver.until(State.RUNNING)
    assert driver.status.halted is None


def test_new_settings_end_a_trial_and_a_request_waits_for_the_repair(driver):
    driver.start("switched")
    (driver.folder / "raise").touch()
    driver.client.send("pets", REQUEST)
    driver.until(State.HALTED)
    (driver.folder / "hang").touch()
    driver.until(State.ON_TRIAL)
    driver.client.configure("pets", {"strategies": {"feature_selector": "entropy"}})
    driver.client.send("pets", [e.WorkerReady("c")])
    driver.until(State.RUNNING, settled=True)
    assert [query.worker for query in driver.outputs(e.Query)] == ["c"]


def test_a_project_that_awaits_settings_is_not_tried_until_it_is_resumed(driver):
    driver.load()
    driver.runner.log.mark_halted("it crashed")
    driver.load(Blame("", "it crashed", Remedy.AWAIT_SETTINGS))
    driver.client.send("pets", REQUEST)
    assert {driver.advance() for _ in range(3)} == {State.HALTED}
    assert driver.status.answers == 1
    driver.client.configure("pets", {"paused": False})
    assert driver.advance() is State.ON_TRIAL
    driver.until(State.RUNNING)


def test_strategies_that_once_ended_a_process_run_only_in_jobs(driver):
    driver.load(Blame("", "it crashed", Remedy.RETRY))
    driver.client.send("pets", REQUEST)
    assert driver.advance() is State.AWAITING_STEP


@pytest.mark.parametrize("reached_redis", [False, True])
def test_a_commit_that_failed_is_sent_again_and_counts_once(driver, monkeypatch, reached_redis):
    def fail(*args):
        if reached_redis:
            run(*args)
        raise redis.ConnectionError

    driver.start("switched")
    driver.client.send("pets", REQUEST)
    run = driver.server.run
    with monkeypatch.context() as patch, pytest.raises(redis.ConnectionError):
        patch.setattr(driver.server, "run", fail)
        driver.advance()
    driver.advance()
    assert (driver.status.answers, driver.status.lag, len(driver.outputs(e.Query))) == (1, 0, 1)


def test_a_runner_whose_project_has_moved_on_can_write_nothing(driver):
    driver.start("switched")
    overtaken, driver.runner = driver.runner, None
    driver.load()
    driver.client.send("pets", REQUEST)
    driver.advance()
    driver.runner = overtaken
    with pytest.raises(StaleError):
        driver.advance()
    assert len(driver.outputs(e.Query)) == 1


def test_a_plugin_is_first_called_in_a_job_unless_the_project_is_tiny(driver):
    driver.start("switched")
    driver.client.send("pets", [e.TaskAdd(f"t{number}") for number in range(200)])
    driver.until(State.RUNNING, settled=True)
    driver.client.send("pets", [e.WorkerReady("a")])
    assert driver.advance() is State.AWAITING_STEP
    driver.until(State.RUNNING, settled=True)
    driver.client.send("pets", [e.WorkerReady("b")])
    assert driver.advance() is State.RUNNING
    assert len(driver.outputs(e.Query)) == 2


def test_a_first_fit_with_many_labels_is_made_in_a_job(driver):
    labels = ["cat", "dog", *map(str, range(998))]
    reconfigure.configure(driver.server, "pets", {"labels": labels}, driver.context.registry)
    driver.client.send("pets", votes("t", a="cat"))
    driver.load()
    assert driver.advance() is State.AWAITING_STEP
    driver.until(State.RUNNING, settled=True)


def test_a_timing_is_not_trusted_after_much_growth_and_one_long_call_is_enough():
    project = project_by_lead(tasks=map(str, range(200)), workers=["a"])
    costs = Costs(project.engine)
    assert not costs.fit_is_cheap() and not costs.step_is_cheap()
    costs.note({"fit": 0.001, "step": 0.001})
    assert costs.fit_is_cheap() and costs.step_is_cheap()
    costs.note({"step": 5.0})
    assert not costs.step_is_cheap()
    project.send([e.TaskAdd(f"t{number}") for number in range(1_000)])
    assert not costs.fit_is_cheap()


def test_a_burst_of_values_is_forked_until_one_has_proved_quick():
    project = LocalProject({"kind": "text"})
    project.send([e.Answer("t", "a", value="some words")])
    engine, costs = project.engine, Costs(project.engine)

    def is_cheap(worker, tasks):
        engine.advance(LoadHints())
        engine.accept_all([e.Answer(f"{worker}{n}", worker, value="hi") for n in range(tasks)])
        return costs.step_is_cheap()

    assert is_cheap("b", 1)
    costs.note({"step": 0.005})
    assert is_cheap("c", 100)
    assert not is_cheap("d", 300)
    costs.note({"step": 0.03})
    assert is_cheap("e", 300)


def settle_refit(driver):
    """The process that made the fit, once the project has taken it."""
    runner = driver.runner
    beliefs = runner._project.beliefs
    wait_until(lambda: driver.advance() and not driver.status.lag and not beliefs.stale, 20)
    here = beliefs.fit(runner._project.strategies)
    assert beliefs.fitted == here.stamp
    assert beliefs.crowd.probabilities == pytest.approx(here.belief.probabilities)
    return runner._refit._pid


def test_a_refit_that_soon_follows_another_reuses_its_process(driver, monkeypatch):
    driver.start("switched")
    driver.client.send("pets", REQUEST)
    driver.until(State.RUNNING, settled=True)
    monkeypatch.setattr("crowdd.daemon.timing.Costs.fit_is_cheap", lambda self: False)
    driver.client.send("pets", votes("u", a="dog", b="dog"))
    first = settle_refit(driver)
    driver.client.send("pets", [*votes("v", a="cat", c="dog"), e.WorkerExclude("b")])
    driver.client.send("pets", [e.Verification("u", "cat")])
    assert settle_refit(driver) == first

    os.kill(first, signal.SIGKILL)
    wait_until(lambda: driver.runner._refit.is_over)
    driver.client.send("pets", votes("w", a="dog"))
    second = settle_refit(driver)
    assert second != first

    monkeypatch.setattr("crowdd.daemon.context._STAY_SECONDS", 0.0)
    wait_until(lambda: driver.context.dismiss_idle_jobs() or not Path(f"/proc/{second}").exists())
    driver.client.send("pets", votes("x", a="dog"))
    assert settle_refit(driver) != second


def test_snapshots_that_follow_each_other_do_not_keep_a_refit_waiting(driver, monkeypatch):
    driver.start("switched")
    driver.client.send("pets", REQUEST)
    driver.until(State.RUNNING, settled=True)
    monkeypatch.setattr("crowdd.daemon.timing.Costs.fit_is_cheap", lambda self: False)
    monkeypatch.setattr("crowdd.daemon.upkeep.INLINE_ROWS", 0)
    # An erasure asks for snapshots until two have been stored, and here none can be.
    monkeypatch.setattr(ProjectLog, "upload", lambda self, project: 1 / 0)
    driver.client.send("pets", [e.WorkerErase("b")])
    driver.until(State.RUNNING, settled=True)
    refits = driver.context.health.refits
    driver.client.send("pets", votes("u", a="dog", c="dog"))
    wait_until(lambda: driver.advance() and driver.context.health.refits > refits, 20)
    assert not driver.runner._project.beliefs.stale
