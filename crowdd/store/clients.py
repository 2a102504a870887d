"""Turn a URL into a redis-py client that behaves alike in every version from 5.2 on.

Retries are off, since a command whose reply was lost may well have run.
"""

import inspect
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import REDIS_ALLOWED_KEYS
from redis.connection import parse_url
from redis.exceptions import RedisClusterException, ResponseError
from redis.retry import Retry

from crowdd.errors import StoreError

SOCKET_SECONDS = 5.0
URL_FORMS = "redis://, rediss://, unix://, redis+sentinel:// or rediss+sentinel://"
_TLS_OPTIONS = (
    "ssl_ca_certs",
    "ssl_certfile",
    "ssl_keyfile",
    "ssl_cert_reqs",
    "ssl_check_hostname",
)
_URL_OPTIONS = ("db", "username", "password", "sentinel_username", "sentinel_password")
_PINNED_OPTIONS = ("protocol", "legacy_responses", "decode_responses", "retry_on_timeout")


def connect(url_options: Mapping[str, Any], sentinels: list[tuple[str, int]], service: str) -> Any:
    options = {**url_options, "protocol": 2, "retry": Retry(NoBackoff(), 0)}
    if "legacy_responses" in inspect.signature(redis.Redis).parameters:
        options["legacy_responses"] = True
    if options.get("ssl"):
        # Version 5 accepts a certificate that is made out to any host, unless it is told not to.
        verifies = options.get("ssl_cert_reqs") != "none"
        options["ssl_check_hostname"] = verifies and options.get("ssl_check_hostname", True)
    if sentinels:
        return _through_sentinels(sentinels, service, options)
    client = redis.Redis(**options)
    if "host" in options and _in_cluster(client):
        client.close()
        return _to_cluster(options)
    return client


class _Cluster(redis.RedisCluster):
    """The library forgets each node that fails, and would have none left after a full outage."""

    def execute_command(self, *args: Any, **options: Any) -> Any:
        known = dict(self.nodes_manager.startup_nodes)
        try:
            return super().execute_command(*args, **options)  # type: ignore[no-untyped-call]
        except RedisClusterException:
            self.nodes_manager.startup_nodes.update(known)
            raise


def _to_cluster(options: dict[str, Any]) -> Any:
    if options.get("db") == 0:  # A cluster has only this database, and refuses to be told so.
        del options["db"]
    if redis.VERSION[0] == 5:
        options["cluster_error_retry_attempts"] = 0
    if options.get("ssl") and "ssl_check_hostname" not in REDIS_ALLOWED_KEYS:
        # Early versions drop that option. They do take a class of connection, but only with a URL.
        check_hostname = options["ssl_check_hostname"]

        class Connection(redis.SSLConnection):
            def __init__(self, **given: Any) -> None:
                super().__init__(**given, ssl_check_hostname=check_hostname)

        host, port, _ = (options.pop(name) for name in ("host", "port", "ssl"))
        options["url"] = f"redis://[{host}]:{port}" if ":" in host else f"redis://{host}:{port}"
        options["connection_class"] = Connection
    return _Cluster(**options, require_full_coverage=False)


def _in_cluster(client: Any) -> bool:
    try:
        return b"cluster" in client.execute_command("HELLO", 2)[:10]
    except ResponseError:
        return False


def parse(url: str) -> tuple[dict[str, Any], list[tuple[str, int]], str]:
    """The client's options and, for Sentinel, the sentinels and the name of the service."""
    parts = urlsplit(url)
    at_is_in_path = "@" in parts.path and parts.netloc and not parts.netloc.endswith("@")
    if at_is_in_path or "@" in parts.query + parts.fragment:
        raise ValueError("part of a password was taken for a path")
    sentinels, service = [], ""
    if parts.scheme in ("redis+sentinel", "rediss+sentinel"):
        user, at, hosts = parts.netloc.rpartition("@")
        for host in hosts.split(","):
            address = urlsplit(f"//{host}")
            sentinels.append((address.hostname or "localhost", address.port or 26379))
        service, _, database = parts.path.strip("/").partition("/")
        scheme = parts.scheme.partition("+")[0]
        url = f"{scheme}://{user}{at}/{database}?{parts.query}"
    for name, _ in parse_qsl(parts.query):
        if name not in (*_URL_OPTIONS, *_TLS_OPTIONS, *_PINNED_OPTIONS, "socket_timeout"):
            known = ", ".join((*_URL_OPTIONS, *_TLS_OPTIONS, "socket_timeout"))
            raise StoreError(f"the Redis URL has an unknown option; it may have {known}")
    if parts.scheme != "unix" and not re.fullmatch(r"/?\d*", urlsplit(url).path):
        raise ValueError("the path is not a database number")
    options = {"socket_timeout": SOCKET_SECONDS, "socket_connect_timeout": 2.0}
    parsed: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    parsed = options | {key: value for key, value in parsed.items() if key not in _PINNED_OPTIONS}
    if not 2 <= parsed["socket_timeout"] <= 3_600:  # Reads block for a second.
        raise StoreError("socket_timeout in the Redis URL must be from 2 to 3,600 seconds")
    if parsed.pop("connection_class", None) is redis.SSLConnection:
        parsed["ssl"] = True
    if parts.scheme == "unix":
        parsed["unix_socket_path"] = parsed.pop("path", "")
    elif not sentinels:
        parsed = {"host": "localhost", "port": 6379} | parsed
    if bool(sentinels) != bool(service) or (not sentinels and "sentinel_" in " ".join(parsed)):
        raise ValueError("a Sentinel URL names a service, and no other has its options")
    return parsed, sentinels, service


def _through_sentinels(
    sentinels: list[tuple[str, int]], service: str, options: dict[str, Any]
) -> Any:
    shared = {name: value for name, value in options.items() if name.startswith("ssl")}
    own = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    quick = {"socket_timeout": 1.0, "socket_connect_timeout": 1.0, "protocol": 2}
    manager: Any = redis.Sentinel(sentinels, sentinel_kwargs=shared | own | quick, **options)
    return manager.master_for(service)
