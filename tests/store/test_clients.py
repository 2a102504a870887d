"""What differs between versions of redis-py, against real servers."""

import contextlib
import shutil
import subprocess

import pytest

from crowdd import Client, StoreError
from crowdd.store.connection import REDIS_ERRORS, Server
from tests.faults import Cluster, port_with_bus
from tests.servers import RedisProcess, free_port, wait_until


def form_cluster(node):
    node.client.execute_command("CLUSTER", "ADDSLOTS", *range(16_384))
    wait_until(lambda: b"state:ok" in node.client.execute_command("CLUSTER", "INFO"))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("nodes"), stack)


def test_a_cluster_url_may_name_database_zero(cluster):
    assert Client(f"{cluster.url}/0").projects() == []


def test_a_cluster_command_whose_reply_is_late_is_not_sent_again(cluster):
    server = Server(f"{cluster.url}?socket_timeout=2")
    with pytest.raises(REDIS_ERRORS):
        server.client.blpop("nothing", 0)
    stats = [node.client.info("commandstats").get("cmdstat_blpop") for node in cluster.nodes]
    assert [each["calls"] for each in stats if each] == [1]


def test_a_client_outlives_an_outage_of_the_whole_cluster(cluster):
    def reads():
        with contextlib.suppress(*REDIS_ERRORS):
            return isinstance(server.read({"stream": b"0"}, 1)["stream"], list)

    server = Server(cluster.url)
    server.client.xadd("stream", {"json": "{}"})
    for node in cluster.nodes:
        node.kill()
    for key in "abcdefgh":  # These lie on all three nodes.
        with pytest.raises(REDIS_ERRORS):
            server.client.xlen(key)
        assert not reads()
    for node in cluster.nodes:
        node.start()
    wait_until(reads, 20)
    assert server.client.xlen("stream") == 1


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
@pytest.mark.parametrize("clustered", [False, True])
def test_tls_refuses_a_certificate_for_another_host(tmp_path, clustered):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "cert.pem", port_with_bus()
    # It is good for the address in the URL, but not for the one that a cluster then announces.
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    request += " -addext subjectAltName=DNS:localhost"
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    flags = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key]
    flags += ["--tls-auth-clients", "no", "--tls-ca-cert-file", certificate]
    if clustered:
        flags += ["--cluster-enabled", "yes", "--tls-cluster", "yes"]
        flags += ["--cluster-announce-ip", "127.0.0.1"]
    with RedisProcess(tmp_path, *flags, port=free_port()) as node:
        if clustered:
            form_cluster(node)
        host = "localhost" if clustered else "127.0.0.1"
        url = f"rediss://{host}:{port}?ssl_ca_certs={certificate}"
        with pytest.raises(StoreError, match="mismatch"):
            Client(url).projects()
        assert Client(f"{url}&ssl_check_hostname=false").projects() == []
        assert Client(f"{url}&ssl_cert_reqs=none").projects() == []
