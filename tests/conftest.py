import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from crowdd import Client
from tests.servers import Daemon, RedisProcess

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_outside_redis(monkeypatch, tmp_path_factory):
    monkeypatch.delenv("CROWDD_REDIS_URL", raising=False)
    monkeypatch.setenv("CROWDD_DATA_DIR", str(tmp_path_factory.getbasetemp() / "embedded"))
    monkeypatch.setenv("CROWDD_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def redis_server(tmp_path):
    with RedisProcess(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def client(redis_server):
    with Client(redis_server.url) as client:
        yield client


@pytest.fixture
def daemon(redis_server, tmp_path):
    with Daemon(redis_server.url, tmp_path / "daemon.log") as daemon:
        yield daemon
