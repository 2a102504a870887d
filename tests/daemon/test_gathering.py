"""A serving loop in this process, with a project that counts as large."""

import time

import pytest

from crowdd import events as e
from crowdd.daemon import loop, runner
from crowdd.daemon.config import Config
from crowdd.daemon.context import ProcessContext
from crowdd.daemon.health import SharedHealth
from crowdd.registry import installed
from crowdd.store.connection import Server
from tests.projects import only, votes
from tests.servers import caught_up, wait_until


@pytest.fixture
def serve(redis_server, client, monkeypatch):
    """Sends each event as an entry, lets the loop read it, and gives the entries left waiting."""
    monkeypatch.setattr(runner, "REPLY_FIRST_SIZE", 0)
    monkeypatch.setattr(runner, "GATHER_SECONDS", 600.0)
    monkeypatch.setattr("crowdd.daemon.timing._QUIET_SECONDS", 600.0)
    monkeypatch.setattr("crowdd.store.members.DEAD_AFTER_SECONDS", 600.0)
    url, soon = redis_server.url, time.monotonic() + 300
    context = ProcessContext(Config(url), Server(url), installed(), SharedHealth())
    serving = loop.ServingLoop(context, "member", {})

    def send(*events):
        for event in events:
            client.send("pets", event)
            serving.run_once()
        return client.status("pets").lag

    def start(**settings):
        client.create("pets", {"labels": ["cat", "dog"], **settings})
        client.send("pets", [e.TaskAdd(f"t{number}") for number in range(500)])
        wait_until(lambda: serving.run_once() or not client.status("pets").lag)
        # Any turn would end the gathering, so the next trimming is put off.
        context.tidy_seconds = 600.0
        wait_until(lambda: serving.run_once() or serving._runners["pets"].due_at > soon)
        send.runner = serving._runners["pets"]
        return send

    yield start
    serving.close()


def test_answers_gather_until_a_worker_asks(serve, client):
    send = serve()
    assert send(*votes("t0", a="cat", b="cat", c="cat")) == 3
    assert send(e.WorkerReady("d")) == 0
    assert client.status("pets").answers == 3
    assert only(e.Query, [event for _, event in client.read("pets", "platform")])


def test_only_a_few_small_entries_gather(serve):
    send = serve()
    assert send(*(e.Answer(f"t{number}", "a", "cat") for number in range(32))) == 32
    assert send(e.Answer("t32", "a", "cat")) == 0
    assert send([e.Answer(f"t{number}", "b", "cat") for number in range(30)]) == 0


def test_a_real_daemon_takes_in_what_has_gathered_with_no_further_input(client, daemon):
    client.create("pets", {"labels": ["cat", "dog"]})
    client.send("pets", [e.TaskAdd(f"t{number}") for number in range(runner.REPLY_FIRST_SIZE + 1)])
    caught_up(client, "pets")
    for number in range(10):
        client.send("pets", e.Answer(f"t{number}", "a", "cat"))
    assert caught_up(client, "pets").answers == 10


def test_refits_pause_only_while_input_flows(serve, monkeypatch):
    send = serve()
    project = send.runner
    monkeypatch.setattr("crowdd.daemon.timing.Costs.fit_is_cheap", lambda self: False)
    monkeypatch.setattr(runner, "REFIT_PAUSE", 10**6)
    monkeypatch.setattr(runner, "LONGEST_REFIT_PAUSE_SECONDS", 600.0)
    send(e.Verification("t0", "cat"), e.WorkerReady("a"))
    wait_until(lambda: not send(e.WorkerReady("a")) and project._project.beliefs.knows_all_truths)
    send(e.Verification("t1", "cat"), e.WorkerReady("a"))
    assert not project._fit_job and not project._project.beliefs.knows_all_truths
    monkeypatch.setattr(runner, "GATHER_SECONDS", 0.0)
    send(e.WorkerReady("a"))
    assert project._fit_job


def test_nothing_gathers_where_an_answer_frees_a_slot(serve):
    assert serve(dispatch="push")(e.Answer("t0", "a", "cat")) == 0
