import re
import secrets

import httpx
import pytest

from crowdd import Client
from crowdd.web.server import running
from tests.servers import Daemon, RedisProcess
from tests.web.api.site import Site


@pytest.fixture(scope="session")
def _served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    with (
        RedisProcess(folder / "redis") as redis,
        Daemon(redis.url, folder / "daemon.log"),
        running(redis.url) as web,
        Client(redis.url) as client,
        httpx.Client(base_url=web.url, timeout=90, trust_env=False) as http,
    ):
        yield redis, web, client, http


@pytest.fixture
def site(_served, request):
    """A Redis, a daemon and a web server that the tests share, and a project name of its own."""
    name = re.sub(r"\W", "", request.node.name)[5:30] + secrets.token_hex(3)
    site = Site(*_served, name)
    site.wait_for_daemon()
    yield site
    site.http.cookies.clear()
    for each in site.client.projects():
        site.client.delete(each)


@pytest.fixture
def unserved(redis_server, client):
    """The same with a Redis of its own, and no daemon."""
    with (
        running(redis_server.url) as web,
        httpx.Client(base_url=web.url, timeout=90, trust_env=False) as http,
    ):
        yield Site(redis_server, web, client, http, "birds")
