import json
import time

import pytest

from crowdd import Client
from crowdd import events as e
from tests.projects import votes
from tests.servers import Daemon, RedisProcess, caught_up, outputs_of, plugin_on_path, wait_until

pytestmark = pytest.mark.slow

# Each misbehaves for as long as the file named in its options exists.
TROUBLE = """
import asyncio, os, signal, time
import numpy as np
from crowdd import plugin

class Options(plugin.StrategyOptions, frozen=True):
    fault: str = ""
    switch: str = ""

ERRORS = {"cancel": asyncio.CancelledError, "interrupt": KeyboardInterrupt, "quit": SystemExit}

def trouble(options):
    fault = options.fault if os.path.exists(options.switch) else None
    if fault == "raise":
        raise RuntimeError("out of ideas")
    if fault == "hang":
        time.sleep(1e6)
    if fault == "exit":
        os._exit(7)
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "terminate":
        os.kill(os.getpid(), signal.SIGTERM)
    if fault in ERRORS:
        raise ERRORS[fault]
    return fault

class Selector(plugin.FeatureSelector):
    name, Options = "trouble", Options
    def select(self, view, tasks, count, rng):
        return np.array([999]) if trouble(self.options) else tasks[:count]

class SlowSelector(Selector):
    name, slow = "slow-trouble", True

class Unprepared(plugin.FeatureSelector):
    name, Options = "unprepared", Options
    def prepare(self):
        trouble(self.options)
    def select(self, view, tasks, count, rng):
        return tasks[:count]

class Backend(plugin.InferenceBackend):
    name, Options = "trouble", Options
    def fit(self, evidence, rng):
        fault = trouble(self.options)
        shape = (evidence.n_tasks + (fault == "shape"), 2)
        return plugin.Belief(np.full(shape, np.nan if fault == "nan" else 0.5))

@plugin.hookimpl
def crowdd_feature_selectors():
    return [Selector, SlowSelector, Unprepared]

@plugin.hookimpl
def crowdd_inference_backends():
    return [Backend]
"""
PETS = {"labels": ["cat", "dog"]}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    env = plugin_on_path(folder / "plugins", "trouble", TROUBLE)
    flags = ("--hang-seconds", 2, "--job-seconds", 4)
    with (
        RedisProcess(folder) as server,
        Daemon(server.url, folder / "log", *flags, env=env),
        Client(server.url) as client,
    ):
        client.create("healthy", PETS)
        yield server, client


def create(server, client, name, hook, choice):
    """With settings as a machine that has the plugin would store them."""
    client.create(name, PETS)
    settings = json.dumps({**PETS, "strategies": {hook: choice}})
    server.client.hset(f"crowdd:{{{name}}}:meta", "settings", settings)
    server.client.xadd(f"crowdd:{{{name}}}:in", {"settings": settings})


def start(site, name, hook, choice):
    client = site[1]
    create(*site, name, hook, choice)
    client.send(name, [*votes("t", a="cat"), e.WorkerReady("b")])
    return wait_until(lambda: client.status(name).halted, what="the halt")


def assert_works(client, name, answers):
    wait_until(lambda: not client.status(name).halted, what="the project to resume")
    client.send(name, [e.TaskAdd("new"), e.WorkerReady("c")])
    outputs_of(client, name, e.Query)
    assert caught_up(client, name).answers == answers


@pytest.mark.parametrize(
    ("hook", "strategy", "fault", "cause"),
    [
        ("feature_selector", "trouble", "raise", '"trouble" raised RuntimeError: out of ideas'),
        ("feature_selector", "trouble", "unknown", "999"),
        (
            "feature_selector",
            "trouble",
            "hang",
            'feature selector "trouble" did not return within 2 s',
        ),
        ("feature_selector", "trouble", "exit", "status 7"),
        ("feature_selector", "trouble", "kill", '"trouble" ended its process with status -9'),
        ("feature_selector", "trouble", "cancel", '"trouble" raised CancelledError'),
        ("feature_selector", "trouble", "interrupt", '"trouble" raised KeyboardInterrupt'),
        ("feature_selector", "unprepared", "interrupt", '"unprepared" raised KeyboardInterrupt'),
        ("feature_selector", "unprepared", "quit", '"unprepared" raised SystemExit'),
        ("feature_selector", "slow-trouble", "interrupt", 'trouble" raised KeyboardInterrupt'),
        ("feature_selector", "slow-trouble", "kill", 'trouble", in a step, ended its process'),
        ("feature_selector", "slow-trouble", "hang", "did not end within 4 s"),
        ("inference", "trouble", "nan", "NaN"),
        ("inference", "trouble", "shape", "shape"),
    ],
)
def test_a_bad_plugin_halts_only_its_project_until_it_is_mended(
    site, tmp_path, hook, strategy, fault, cause
):
    client, name, switch = site[1], f"{strategy}-{fault}", tmp_path / "broken"
    switch.touch()
    assert cause in start(
        site, name, hook, {"name": strategy, "fault": fault, "switch": str(switch)}
    )
    client.send("healthy", [e.WorkerReady("w")])
    outputs_of(client, "healthy", e.NoWork)
    client.send(name, [*votes("u", a="dog"), e.WorkerReady("d")])
    assert outputs_of(client, name, e.NoWork)[-1].reason == "halted"
    switch.unlink()
    assert_works(client, name, answers=2)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import os; os._exit(7)", "loading it ended its process with status 7"),
        ("raise KeyboardInterrupt", "loading it ended its process with status -2"),
    ],
)
def test_a_plugin_that_ends_the_process_that_imports_it_is_left_out(
    redis_server, client, tmp_path, source, cause
):
    env = plugin_on_path(tmp_path / "plugins", "fatal", source)
    create(redis_server, client, "needy", "inference", "fatal")
    client.create("healthy", PETS)
    with Daemon(redis_server.url, tmp_path / "log", env=env) as daemon:
        halted = wait_until(lambda: client.status("needy").halted, 20)
        assert f"plugin fatal failed: {cause}" in halted
        assert_works(client, "healthy", answers=0)
        assert daemon.log.count("restarting") == 1


def test_a_strategy_that_ends_the_process_after_its_call_is_suspected(
    redis_server, client, tmp_path
):
    env = plugin_on_path(tmp_path / "plugins", "trouble", TROUBLE)
    choice = {"name": "unprepared", "fault": "terminate", "switch": str(tmp_path)}
    create(redis_server, client, "deadly", "feature_selector", choice)
    client.create("healthy", PETS)
    with Daemon(redis_server.url, tmp_path / "log", env=env) as daemon:
        wait_until(lambda: "tried again only after" in (client.status("deadly").halted or ""), 40)
        assert '"unprepared" was the last code of a plugin' in client.status("deadly").halted
        restarts = daemon.log.count("restarting")
        client.send("deadly", [*votes("t", a="cat"), e.WorkerReady("b")])
        assert outputs_of(client, "deadly", e.NoWork)[-1].reason == "halted"
        assert_works(client, "healthy", answers=0)
        client.configure("deadly", {"strategies": {"feature_selector": "entropy"}})
        assert_works(client, "deadly", answers=1)
        assert daemon.log.count("restarting") == restarts


def test_a_project_whose_plugin_is_missing_resumes_with_another_strategy(site):
    assert 'no inference backend "absent" is installed' in start(
        site, "missing", "inference", "absent"
    )
    site[1].configure("missing", {"strategies": {"inference": "dawid-skene"}})
    assert_works(site[1], "missing", answers=1)


def test_new_settings_end_a_background_step_that_hangs(redis_server, client, tmp_path):
    env = plugin_on_path(tmp_path / "plugins", "trouble", TROUBLE)
    choice = {"name": "slow-trouble", "fault": "hang", "switch": str(tmp_path)}
    create(redis_server, client, "stuck", "feature_selector", choice)
    with Daemon(redis_server.url, tmp_path / "log", "--hang-seconds", 2, env=env):
        caught_up(client, "stuck")
        client.send("stuck", [*votes("t", a="cat"), e.WorkerReady("b")])
        time.sleep(0.5)
        client.configure("stuck", {"strategies": {"feature_selector": "entropy"}})
        caught_up(client, "stuck")
        assert_works(client, "stuck", answers=1)
