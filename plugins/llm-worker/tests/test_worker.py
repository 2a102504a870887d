"""The command, between a real daemon and an endpoint on loopback."""

import itertools
import signal
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from crowdd_llm_worker import worker as worker_module
from crowdd_llm_worker.plugin import KEY_VARIABLE, llm_worker
from crowdd_llm_worker.state import State

from crowdd import Client, CrowddError, events
from tests import servers

from .server import ChatServer, completion

_numbers = itertools.count()


def knowing(prompt):
    return completion("cat" if "purrs" in prompt else "Dog.", prompt_tokens=30, completion_tokens=2)


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    folder = tmp_path_factory.mktemp("redis")
    with servers.RedisProcess(folder) as redis, servers.Daemon(redis.url, folder / "daemon.log"):
        yield redis


class Setup:
    def __init__(self, client, redis, endpoint, folder):
        self.client, self.endpoint, self.folder = client, endpoint, folder
        self.project = f"pets-{next(_numbers)}"
        self.flags = [self.project, "--url", endpoint.url, "--model", "tiny", "--price", "0.25"]
        self.flags += ["--max-spend", "100", "--per-minute", "60000", "--until-idle"]
        self.flags += ["--redis", redis.url, "--state", str(folder / "state.sqlite")]

    def create(self, tasks, **settings):
        self.client.create(self.project, {"labels": ["cat", "dog"], **settings})
        texts = [f"it {'barks' if n % 2 else 'purrs'} {n}" for n in range(tasks)]
        self.client.send(
            self.project, [events.TaskAdd(f"t{n}", text=t) for n, t in enumerate(texts)]
        )

    def run(self, *flags):
        handler = signal.getsignal(signal.SIGTERM)
        try:
            return (
                CliRunner().invoke(llm_worker, [*self.flags, *flags], catch_exceptions=False).output
            )
        finally:
            signal.signal(signal.SIGTERM, handler)

    @property
    def status(self):
        return servers.caught_up(self.client, self.project)

    @property
    def spent(self):
        with closing(State(self.folder / "state.sqlite")) as state:
            return state.spent


@pytest.fixture
def setup(redis, tmp_path, monkeypatch):
    monkeypatch.setattr(worker_module, "FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    with Client(redis.url) as client, ChatServer(knowing) as endpoint:
        yield Setup(client, redis, endpoint, tmp_path)


@pytest.mark.parametrize("dispatch", ["pull", "push"])
def test_each_task_gets_one_answer_at_the_workers_price(setup, redis, dispatch):
    setup.create(6, dispatch=dispatch)
    assert "Answers: 6. Skips: 0. Spent in all runs: 1.5." in setup.run("--parallel", "3")
    assert (setup.status.answers, setup.status.cost, len(setup.endpoint.requests)) == (6, 1.5, 6)
    assert list(setup.client.results(setup.project).label) == ["cat", "dog"] * 3
    assert "Answers: 0." in setup.run()
    assert redis.client.xinfo_groups(f"crowdd:{{{setup.project}}}:out") == []


def test_the_prompt_the_body_and_the_key_reach_the_endpoint(setup, monkeypatch):
    setup.create(0)
    task = events.TaskAdd("t", text="purrs", features=(1.5, 2), data={"age": 3})
    setup.client.send(setup.project, [task, events.TaskAdd("no text")])
    (prompt := setup.folder / "prompt.txt").write_text("{text}|{features}|{data.age}|{labels}")
    monkeypatch.setenv(KEY_VARIABLE, "secret-key\n")
    body = '{"temperature": null, "messages": [{"role": "system", "content": "Be brief."}]}'
    output = setup.run("--prompt", str(prompt), "--body", body)
    [(_, sent, headers)] = setup.endpoint.requests
    assert [each["content"] for each in sent.pop("messages")] == [
        "Be brief.",
        "purrs|1.5, 2|3|cat, dog",
    ]
    assert (sent, headers["Authorization"]) == (
        {"model": "tiny", "max_tokens": 20},
        "Bearer secret-key",
    )
    assert "'no text': it lacks the content" in output


def test_the_spend_limit_holds_across_runs(setup):
    setup.create(10)
    for limit, requests in [("0.8", 3), ("0.8", 3), ("1.25", 5)]:
        assert "--max-spend" in setup.run("--max-spend", limit, "--parallel", "4")
        assert (len(setup.endpoint.requests), setup.status.answers) == (requests, requests)


def test_with_token_prices_the_reported_usage_is_charged_and_the_worst_case_must_fit(setup):
    setup.create(10)
    setup.run("--token-prices", "1000", "2000", "--max-spend", "0.5")
    requests = len(setup.endpoint.requests)
    assert 0 < requests < 10
    assert setup.spent == pytest.approx(requests * (30 * 1000 + 2 * 2000) / 1e6)


def test_requests_keep_to_the_rate_and_to_retry_after(setup):
    replies = [(429, {}, {"Retry-After": "0.6"})]
    setup.endpoint.reply = lambda prompt: replies.pop() if replies else knowing(prompt)
    setup.create(4)
    setup.run("--per-minute", "600", "--parallel", "1")
    times = [moment for moment, _, _ in setup.endpoint.requests]
    assert times[1] - times[0] >= 0.6
    assert times[-1] - times[0] >= 0.6 + 3 * 0.1
    assert (setup.status.answers, setup.spent) == (4, 1.0)


@pytest.mark.parametrize(
    ("reply", "requests", "spent"),
    [
        (completion("It could be a cat"), 1, 0.25),
        (completion(None), 1, 0.25),
        ((400, {"error": "too long"}, {}), 1, 0),
        ((500, {}, {}), 3, 0.75),
        ((200, "not a completion", {}), 3, 0.75),
    ],
)
def test_a_task_with_no_usable_reply_is_skipped_and_the_others_go_on(setup, reply, requests, spent):
    setup.endpoint.reply = lambda prompt: reply if "barks" in prompt else knowing(prompt)
    setup.create(3)
    assert "Answers: 2. Skips: 1." in setup.run("--retries", "2")
    assert (len(setup.endpoint.requests), setup.spent) == (requests + 2, spent + 0.5)
    assert setup.status.in_flight == 0


def test_it_stops_before_it_skips_the_whole_project(setup):
    setup.endpoint.reply = lambda prompt: completion("no idea")
    setup.create(15)
    with pytest.raises(CrowddError, match="10 skips in a row"):
        setup.run()
    assert len(setup.endpoint.requests) == 10


@pytest.mark.parametrize(("status", "requests"), [(401, 1), (307, 1), (429, 3)])
def test_an_endpoint_that_cannot_be_used_costs_no_money_and_no_task(
    setup, monkeypatch, status, requests
):
    monkeypatch.setenv(KEY_VARIABLE, "secret-key")
    headers = {"Location": f"{setup.endpoint.url}/elsewhere"}
    setup.endpoint.reply = lambda prompt: (status, {"error": "bad secret-key"}, headers)
    setup.create(1)
    with pytest.raises(CrowddError, match=rf"answers {status}.*bad \*\*\*"):
        setup.run("--retries", "2")
    assert (len(setup.endpoint.requests), setup.spent) == (requests, 0)
    setup.endpoint.reply = knowing
    assert "Answers: 1." in setup.run()


def test_a_reply_that_was_paid_for_is_not_bought_again(setup, monkeypatch):
    def lose_redis(*arguments):
        raise CrowddError("Redis is gone")

    setup.create(1)
    with monkeypatch.context() as patch, pytest.raises(CrowddError, match="gone"):
        patch.setattr(worker_module.Queries, "reply", lose_redis)
        setup.run("--max-spend", "0.25")
    assert "Answers: 1." in setup.run("--max-spend", "0.25")
    assert (len(setup.endpoint.requests), setup.status.answers) == (1, 1)


def test_after_a_kill_the_lost_request_is_counted_and_its_task_is_answered(setup):
    killed = threading.Event()
    setup.endpoint.reply = lambda prompt: killed.wait(60) and knowing(prompt)
    setup.create(3)
    program = "from crowdd_llm_worker.plugin import llm_worker; llm_worker()"
    with subprocess.Popen(
        [sys.executable, "-c", program, *setup.flags], cwd=Path(__file__).parents[1]
    ) as process:
        try:
            servers.wait_until(lambda: setup.endpoint.requests, what="the first request")
            with pytest.raises(CrowddError, match="running already"):
                setup.run()
        finally:
            process.kill()
            killed.set()
    assert "Answers: 3." in setup.run()
    assert (setup.status.answers, setup.spent) == (3, 1.0)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--url", "localhost:8000"], "--url takes"),
        (["--body", "[]"], "--body is an object"),
        (["--body", '{"max_tokens": null}', "--token-prices", "1", "1"], "needs max_tokens"),
    ],
)
def test_options_that_cannot_work_are_refused_before_any_request(setup, flags, cause):
    setup.create(1)
    with pytest.raises(CrowddError, match=cause):
        setup.run(*flags)
    assert not setup.endpoint.requests


def test_a_project_whose_queries_name_no_worker_is_refused(setup):
    setup.create(1, dispatch="open")
    with pytest.raises(CrowddError, match="use pull or push"):
        setup.run()


def test_there_is_no_default_endpoint_and_no_unlimited_spend():
    flags = ["pets", "--model", "tiny", "--price", "1"]
    assert "Missing option '--url'" in CliRunner().invoke(llm_worker, flags).output
    flags += ["--url", "http://127.0.0.1:9"]
    assert "needs --max-spend" in str(CliRunner().invoke(llm_worker, flags).exception)
    assert "not a number" in CliRunner().invoke(llm_worker, [*flags, "--max-spend", "nan"]).output
