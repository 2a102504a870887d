"""The console in real Chromium, on a real server, daemon and Redis. `make test-web` runs it."""

import os
import re
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from crowdd import Client
from crowdd.web.server import running
from tests.servers import Daemon, RedisProcess

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    with RedisProcess(folder) as redis, Daemon(redis.url, folder / "daemon.log"):
        yield redis.url


@pytest.fixture(scope="session")
def web(redis_url):
    with running(redis_url) as server:
        yield server


@pytest.fixture
def client(redis_url):
    with Client(redis_url) as client:
        yield client
        for name in client.projects():
            client.delete(name)


@pytest.fixture
def browse(chromium):
    """Opens an address in a browser of its own.

    A script's error, a missing value on the page, a breach of the content policy or a request to
    another host fails the test.
    """
    faults, pages = [], []

    def open_page(address, **options):
        context = contexts.enter_context(chromium.new_context(**options))
        page, origin = context.new_page(), address.partition("/#")[0].rstrip("/")
        own = (f"{origin}/", "blob:", "data:")
        page.on(
            "request", lambda request: request.url.startswith(own) or faults.append(request.url)
        )
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        pages.append(page)
        page.goto(address)
        return page

    with ExitStack() as contexts:
        yield open_page
        for page in pages:
            faults += re.findall(r"undefined|NaN|\[object", page.locator("body").inner_text())
    assert faults == []


@pytest.fixture
def visit(client, web, browse):
    """Signs in with a role, and goes to a page such as projects/birds/tasks."""

    def open_page(path="", role="admin", **options):
        page = browse(web.sign_in_link(role), **options)
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        if path:
            page.goto(f"{web.url}/#/{path}")
        return page

    return open_page
