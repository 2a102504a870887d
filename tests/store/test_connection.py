import shutil
import subprocess

import pytest

from crowdd import Client, StoreError
from crowdd import events as e
from crowdd.store.connection import Server
from tests.projects import votes
from tests.servers import Daemon, RedisProcess, caught_up, free_port, outputs_of

PETS = {"labels": ["cat", "dog"], "max_answers": 1}
SECRET = "hunter2secret"


@pytest.mark.parametrize(
    "url",
    [
        f"http://:{SECRET}@127.0.0.1",
        f"redis://:{SECRET}/x@127.0.0.1:1",
        f"redis://:{SECRET}#x@127.0.0.1:1",
        f"redis://:x?{SECRET}=1@127.0.0.1:1",
        f"redis://127.0.0.1:{SECRET}",
        f"redis://127.0.0.1:1?pasword={SECRET}",
        f"redis+sentinel://:{SECRET}@127.0.0.1:1",
        f"unix://:{SECRET}/x@/nowhere/redis.sock",
        f"redis://127.0.0.1:1?password=x&{SECRET}=1",
        f"redis://:{SECRET}@127.0.0.1:1?socket_timeout=nan",
        f"unix:///nowhere/redis.sock?password={SECRET}",
        f"redis://user:{SECRET}@127.0.0.1:PORT",
        f"redis+sentinel://:{SECRET}@127.0.0.1:PORT/main?sentinel_password={SECRET}",
    ],
)
def test_no_error_holds_the_password(url):
    with pytest.raises(StoreError) as caught:
        Client(url.replace("PORT", str(free_port()))).projects()
    assert SECRET not in str(caught.value)
    assert caught.value.__cause__ is None


def test_the_url_cannot_change_the_shape_of_replies(redis_server):
    redis_server.client.xadd("stream", {"json": "{}"}, "1-1")
    server = Server(f"{redis_server.url}/0?protocol=3&decode_responses=true")
    assert server.read({"stream": b"0"}, 10) == {"stream": [[b"1-1", [b"json", b"{}"]]]}


def test_it_warns_of_settings_that_can_lose_answers(redis_server):
    redis_server.client.config_set("maxmemory-policy", "allkeys-lru")
    persistence, eviction = Server(redis_server.url).warnings()
    assert ("appendonly" in persistence, "noeviction" in eviction) == (True, True)
    redis_server.client.config_set("maxmemory-policy", "noeviction")
    redis_server.client.config_set("appendonly", "yes")
    assert Server(redis_server.url).warnings() == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_user_limited_to_our_keys_serves_over_tls(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "cert.pem", free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    flags = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key]
    with RedisProcess(tmp_path, *flags, "--tls-auth-clients", "no") as server:
        rules = f"on >{SECRET} ~crowdd:* +@all -@dangerous"
        server.client.execute_command("ACL", "SETUSER", "crowdd", *rules.split())
        server.client.execute_command("ACL", "SETUSER", "default", "off")
        url = f"rediss://crowdd:{SECRET}@127.0.0.1:{port}?ssl_ca_certs={certificate}"
        with Client(url) as client, Daemon(url, tmp_path / "log") as daemon:
            client.create("pets", PETS)
            client.send("pets", votes("t", a="dog"))
            outputs_of(client, "pets", e.ProjectFinished)
            assert caught_up(client, "pets").decided + client.status("pets").unresolved == 1
            assert daemon.stop() == 0
        with Daemon(url.replace(SECRET, SECRET + "x"), tmp_path / "log") as refused:
            assert refused.process.wait(60) == 1
        with pytest.raises(StoreError, match="certificate"):
            Client(url.partition("?")[0]).projects()
    assert "refused the user or password" in refused.log
    assert SECRET not in refused.log
    assert "Traceback" not in refused.log
