import logging

import httpx
import pytest
from click.testing import CliRunner
from crowdd_label_studio import api as api_module
from crowdd_label_studio.api import Api, UnavailableError
from crowdd_label_studio.plugin import label_studio

from crowdd import CrowddError

from .fake import LEGACY_TOKEN, PERSONAL_TOKEN, URL


def failure(*arguments):
    error = CliRunner().invoke(label_studio, ["sync", "--once", *arguments]).exception
    assert isinstance(error, CrowddError)
    return str(error)


def test_personal_token_works_past_the_access_tokens_expiry(studio, api):
    assert api.project().title == "pets"
    studio.access_token = "access-1"
    assert api.project().title == api.project().title == "pets"
    assert sum("refresh" in request.url.path for request in studio.requests) == 2


def test_legacy_token_works(studio):
    assert Api(URL, 1, LEGACY_TOKEN).project().title == "pets"


@pytest.mark.parametrize(
    ("token", "url", "cause"),
    [
        ("a.wrong-secret.c", f"{URL}/projects/1", "refuses the token: it is wrong"),
        ("wrong-secret", f"{URL}/projects/1", "refuses the token: it is wrong"),
        (LEGACY_TOKEN, f"{URL}/projects/1", "legacy tokens are switched off"),
        ("Token a-secret", f"{URL}/projects/1", "the token alone"),
        ("sécret", f"{URL}/projects/1", "the token alone"),
        ("", f"{URL}/projects/1", "no token in LABEL_STUDIO_API_KEY"),
        (PERSONAL_TOKEN, f"{URL}/projects/2/data?tab=1", "has no project 2"),
        (PERSONAL_TOKEN, f"{URL}/elsewhere/projects/1", "no Label Studio API at"),
        (PERSONAL_TOKEN, f"{URL}/projects/", "name the project"),
        (PERSONAL_TOKEN, "localhost:8080", "URL must look like"),
        (PERSONAL_TOKEN, "http://127.0.0.1:port/projects/1", "URL must look like"),
        (PERSONAL_TOKEN, "http://me:a-secret@127.0.0.1/projects/1", "leave the user and password"),
    ],
)
def test_mistake_is_named_and_no_secret_is_shown(studio, monkeypatch, caplog, token, url, cause):
    caplog.set_level(logging.DEBUG)
    studio.legacy_tokens = False
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token)
    message = failure(url)
    assert cause in message
    assert "cret" not in message + caplog.text


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (httpx.Response(301, headers={"location": "https://127.0.0.1/"}), "redirects to"),
        (httpx.Response(200, html="<html>"), "does not answer as Label Studio"),
        (httpx.Response(400, json={"detail": f"what is {PERSONAL_TOKEN}?"}), "what is ***?"),
        (httpx.Response(503), "it answers 503"),
    ],
)
def test_server_that_is_not_label_studio_is_described(studio, reply, cause):
    studio.intercept = lambda request: reply
    assert cause in failure(URL, "--project", "1")


def test_token_file_as_an_editor_saves_it(studio, tmp_path):
    (tmp_path / "token").write_text(f"{LEGACY_TOKEN}\r\n", encoding="utf-8-sig")
    assert "no project 2" in failure(URL, "--project", "2", "--token-file", str(tmp_path / "token"))
    assert studio.requests[-1].headers["Authorization"] == f"Token {LEGACY_TOKEN}"


def test_reads_are_retried_after_growing_pauses(studio, api, monkeypatch):
    pauses, replies = [], [None, httpx.Response(502), httpx.Response(429), None]
    monkeypatch.setattr(api_module, "RETRY_SECONDS", (1, 2, 4))
    monkeypatch.setattr(api_module.time, "sleep", pauses.append)
    studio.intercept = lambda request: replies.pop(0)
    assert api.project().title == "pets"
    assert pauses == [1, 2]


def test_post_without_a_reply_is_not_repeated(studio, api):
    def carry_out_and_hang_up(request):
        studio.respond(request)
        raise httpx.ReadTimeout("timed out")

    api.project()
    studio.intercept = carry_out_and_hang_up
    with pytest.raises(UnavailableError):
        api.add_tab({"title": "once"})
    assert len(studio.tabs) == 1


@pytest.fixture
def pauses(monkeypatch):
    slept = []
    monkeypatch.setattr(api_module, "RETRY_SECONDS", (1, 2, 4))
    monkeypatch.setattr(api_module.time, "sleep", slept.append)
    return slept


@pytest.mark.parametrize(
    "call",
    [
        lambda api: api.add_predictions([]),
        lambda api: api.add_tab({"title": "once"}),
        lambda api: api.change_project(title="pets"),
        lambda api: api.delete_predictions("crowdd"),
        lambda api: api.users(),
    ],
)
def test_every_request_over_the_rate_limit_is_sent_again_when_asked(studio, api, pauses, call):
    limited = httpx.Response(429, headers={"Retry-After": "7"})
    replies = [limited, None, limited, None]  # the token's refresh, and then the request itself
    studio.intercept = lambda request: replies.pop(0)
    call(api)
    assert (pauses, replies) == ([7, 7], [])


@pytest.mark.parametrize(
    ("header", "pause"),
    [
        ("Wed, 21 Oct 2015 07:28:30 GMT", 30),
        ("Wed Oct 21 07:28:30 2015", 30),
        ("Wed, 21 Oct 2015 07:00:00 GMT", 1),
        *[(unusable, 1) for unusable in ("soon", "", "-5", "nan")],
    ],
)
def test_retry_after_may_be_a_date_on_the_servers_clock(studio, api, pauses, header, pause):
    headers = {"Retry-After": header, "Date": "Wed, 21 Oct 2015 07:28:00 GMT"}
    replies = [None, httpx.Response(503, headers=headers), None]
    studio.intercept = lambda request: replies.pop(0)
    assert api.project().title == "pets"
    assert pauses == [pause]


@pytest.mark.parametrize(
    ("header", "slept", "left"), [("5", [5, 5, 5], 5), ("600", [], 600), ("1e99", [], 3600)]
)
def test_waiting_is_bounded_and_the_rest_goes_to_the_caller(
    studio, api, pauses, header, slept, left
):
    studio.intercept = lambda request: httpx.Response(429, headers={"Retry-After": header})
    with pytest.raises(UnavailableError, match=f"pause of {left} s") as raised:
        api.project()
    assert (pauses, raised.value.retry_after) == (slept, left)
