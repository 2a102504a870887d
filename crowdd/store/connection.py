"""The one way to reach Redis: standalone, behind Sentinel, or a cluster.

Retries are off, since a command whose reply was lost may well have run.
"""

import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import NoScriptError, RedisClusterException, ResponseError
from redis.retry import Retry

from crowdd.errors import StoreError

REDIS_ERRORS = (redis.RedisError, RedisClusterException)
SOCKET_SECONDS = 5.0
MOST_ARGUMENTS = 3_999  # ElastiCache Serverless refuses a command with more.
VALUES_PER_COMMAND = MOST_ARGUMENTS - 9  # This leaves room for a name, a key and options.
_STREAMS_PER_READ = VALUES_PER_COMMAND // 2
_REFUSAL_SECONDS = 60.0  # A kind of read that the server refused is tried again after this.
_URL_FORMS = "redis://, rediss://, unix://, redis+sentinel:// or rediss+sentinel://"
_TLS_OPTIONS = (
    "ssl_ca_certs",
    "ssl_certfile",
    "ssl_keyfile",
    "ssl_cert_reqs",
    "ssl_check_hostname",
)
_URL_OPTIONS = ("db", "username", "password", "sentinel_username", "sentinel_password")
_PINNED_OPTIONS = ("protocol", "legacy_responses", "decode_responses", "retry_on_timeout")

Entry = tuple[bytes, list[bytes]]  # It has an id, then fields and values in turn.


class Server:
    """Making one checks the URL; the first command connects."""

    def __init__(self, url: str) -> None:
        try:
            self._options, self._sentinels, self._service = _parse(url)
        except ValueError:
            # The library's message may quote the password.
            raise StoreError(
                f"the Redis URL is not valid; it must start with {_URL_FORMS}, "
                "and a password's special characters must be percent-encoded"
            ) from None
        self.url = url
        self._refused_streams = 0  # The server refused one XREAD of this many streams.
        self._refused_until = 0.0
        parts = urlsplit(url)
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @cached_property
    def client(self) -> Any:
        options = {
            **self._options,
            "protocol": 2,
            "legacy_responses": True,
            "retry": Retry(NoBackoff(), 0),
        }
        client: Any
        if self._sentinels:
            client = _through_sentinels(self._sentinels, self._service, options)
        else:
            client = redis.Redis(**options)
            if "host" in options and _in_cluster(client):
                client.close()
                return redis.RedisCluster(**options, require_full_coverage=False)
        return client

    @property
    def is_cluster(self) -> bool:
        return isinstance(self.client, redis.RedisCluster)

    def close(self) -> None:
        if client := vars(self).pop("client", None):
            client.close()

    def run(self, script: str, keys: Sequence[str], *args: Any) -> Any:
        try:
            return self.client.evalsha(_sha(script), len(keys), *keys, *args)
        except NoScriptError:
            return self.client.eval(script, len(keys), *keys, *args)

    def read(
        self, cursors: Mapping[str, bytes], count: int, block_ms: int = 0
    ) -> dict[str, list[Entry] | Exception]:
        """What follows each stream's cursor, or its own error. It waits only if `can_block`."""
        if self.is_cluster:
            return self._read_cluster(cursors, count)
        if self._is_refused(len(cursors)):
            return _read_each(self.client, cursors, count)
        if len(cursors) <= _STREAMS_PER_READ:
            return self._read_together(cursors, count, block_ms)
        found: dict[str, list[Entry] | Exception] = {}
        pairs = list(cursors.items())
        for start in range(0, len(pairs), _STREAMS_PER_READ):
            found |= self.read(dict(pairs[start : start + _STREAMS_PER_READ]), count)
        return found

    def can_block(self, streams: int) -> bool:
        """Whether Redis can wait for input on so many streams. If not, the caller must sleep."""
        fits = 0 < streams <= _STREAMS_PER_READ
        return fits and not self.is_cluster and not self._is_refused(streams)

    def warnings(self) -> list[str]:
        """What in the server's configuration could lose answers."""
        found = {}
        for node in self._primaries():
            try:
                info = node.info()
            except ResponseError:
                return ["cannot check that Redis is durable: this user may not run INFO"]
            if not info.get("aof_enabled"):
                found["persistence"] = (
                    "Redis has no append-only file, so a restart of it loses answers; "
                    "set appendonly yes, unless a managed service keeps the data by other means"
                )
            if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
                found["eviction"] = (
                    f"Redis may evict keys (maxmemory-policy {policy}); set noeviction"
                )
        return list(found.values())

    def rewrite_log_after_restart(self) -> bool:
        """Have a Redis that has just started rewrite its append-only file. Says if one began to.

        Killed in the middle of a write, Redis drops the torn commit from memory but leaves its
        first commands in the file, and would run them at the restart after that.
        """
        began = False
        for node in self._primaries():
            with suppress(ResponseError):  # This user may not, or another daemon was first.
                state = node.info("persistence")
                is_as_loaded = state.get("aof_last_rewrite_time_sec") == -1
                if (
                    state.get("aof_enabled")
                    and is_as_loaded
                    and not state["aof_rewrite_in_progress"]
                ):
                    began |= node.info("server")["uptime_in_seconds"] < 3_600 and bool(
                        node.bgrewriteaof()
                    )
        return began

    def describe(self, error: Exception) -> str:
        if isinstance(error, redis.AuthenticationError):
            return f"Redis at {self.address} refused the user or password"
        if is_out_of_memory(error):
            return f"Redis at {self.address} is out of memory"
        if isinstance(error, redis.sentinel.MasterNotFoundError):  # Its text holds the options.
            return f"no sentinel at {self.address} knows a primary"
        verb = "refused a command" if isinstance(error, ResponseError) else "cannot be reached"
        text = str(error)
        for name in ("password", "sentinel_password"):
            if secret := self._options.get(name):
                text = text.replace(secret, "***")
        return f"Redis at {self.address} {verb}: {text}"

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        """Turn the library's errors into a StoreError that holds no password."""
        try:
            yield
        except REDIS_ERRORS as error:
            raise StoreError(self.describe(error)) from None

    def _primaries(self) -> list[Any]:
        if not self.is_cluster:
            return [self.client]
        return [self.client.get_redis_connection(node) for node in self.client.get_primaries()]

    def _is_refused(self, streams: int) -> bool:
        return streams >= self._refused_streams and time.monotonic() < self._refused_until

    def _read_together(
        self, cursors: Mapping[str, bytes], count: int, block_ms: int
    ) -> dict[str, list[Entry] | Exception]:
        block = ("BLOCK", block_ms) if block_ms else ()
        command = ("XREAD", "COUNT", count, *block, "STREAMS", *cursors, *cursors.values())
        try:
            reply = _unparsed(self.client).execute_command(*command)
        except ResponseError:
            found = _read_each(self.client, cursors, count)
            # If no one stream is at fault, a proxy refuses to span slots or to block.
            if not any(isinstance(result, Exception) for result in found.values()):
                self._refused_streams = min(len(cursors), 2)
                self._refused_until = time.monotonic() + _REFUSAL_SECONDS
            return found
        return {key.decode(): entries for key, entries in reply or ()}

    def _read_cluster(
        self, cursors: Mapping[str, bytes], count: int
    ) -> dict[str, list[Entry] | Exception]:
        by_node: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        for key, cursor in cursors.items():
            by_node[self.client.get_node_from_key(key).name][key] = cursor
        found: dict[str, list[Entry] | Exception] = {}
        for name, own in by_node.items():
            try:
                node = self.client.get_redis_connection(self.client.get_node(node_name=name))
                found |= _read_each(node, own, count)
            except REDIS_ERRORS as error:
                found |= dict.fromkeys(own, error)
        if any(isinstance(result, Exception) for result in found.values()):
            self.client.nodes_manager.initialize()  # A slot or a primary may have moved.
        return found


def is_out_of_memory(error: Exception) -> bool:
    """Redis 6 wraps the error of a command in a script."""
    return isinstance(error, redis.exceptions.OutOfMemoryError) or "OOM command" in str(error)


def _unparsed(client: Any) -> Any:
    """Parsing XREAD into dicts costs as much as decoding the events, and hides repeated fields."""
    client.response_callbacks.pop("XREAD", None)
    return client


def _read_each(
    client: Any, cursors: Mapping[str, bytes], count: int
) -> dict[str, list[Entry] | Exception]:
    pipeline = _unparsed(client).pipeline(transaction=False)
    for key, cursor in cursors.items():
        pipeline.execute_command("XREAD", "COUNT", count, "STREAMS", key, cursor)
    replies = zip(cursors, pipeline.execute(raise_on_error=False), strict=True)
    return {key: r if isinstance(r, Exception) else r[0][1] for key, r in replies if r}


@cache
def _sha(script: str) -> str:
    return hashlib.sha1(script.encode()).hexdigest()


def _in_cluster(client: Any) -> bool:
    try:
        return b"cluster" in client.execute_command("HELLO", 2)[:10]
    except ResponseError:
        return False


def _parse(url: str) -> tuple[dict[str, Any], list[tuple[str, int]], str]:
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
