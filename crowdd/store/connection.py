"""The one way to reach Redis: standalone, behind Sentinel, or a cluster."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.exceptions import NoScriptError, RedisClusterException, ResponseError

from crowdd.errors import StoreError
from crowdd.store import clients

REDIS_ERRORS = (redis.RedisError, RedisClusterException)
MOST_ARGUMENTS = 3_999  # ElastiCache Serverless refuses a command with more.
VALUES_PER_COMMAND = MOST_ARGUMENTS - 9  # This leaves room for a name, a key and options.
_STREAMS_PER_READ = VALUES_PER_COMMAND // 2
_REFUSAL_SECONDS = 60.0  # A kind of read that the server refused is tried again after this.

Entry = tuple[bytes, list[bytes]]  # It has an id, then fields and values in turn.
Receiver = Callable[[list[Entry]], None]


class UnusableError(StoreError):
    """Redis is away, full or refusing. brief says which, without where Redis is."""

    brief = "Redis cannot be reached"


class Server:
    """Making one checks the URL; the first command connects."""

    def __init__(self, url: str) -> None:
        try:
            self._options, self._sentinels, self._service = clients.parse(url)
        except ValueError:
            # The library's message may quote the password.
            raise StoreError(
                f"the Redis URL is not valid; it must start with {clients.URL_FORMS}, "
                "and a password's special characters must be percent-encoded"
            ) from None
        self.url = url
        self._refused_streams = 0  # The server refused one XREAD of this many streams.
        self._refused_until = 0.0
        self._read_under_way: tuple[Any, Receiver] | None = None  # It is read_meanwhile's.
        parts = urlsplit(url)
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @cached_property
    def client(self) -> Any:
        return clients.connect(self._options, self._sentinels, self._service)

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

    def run_repeatable(self, script: str, keys: Sequence[str], *args: Any) -> Any:
        """As run, for a script that may be sent twice. A read under way ends meanwhile."""
        if self._read_under_way:
            # The library's own call knows what to do about an error, such as a slot that moved.
            with suppress(*REDIS_ERRORS), self._connection_for(keys[0]) as connection:
                connection.send_command("EVALSHA", _sha(script), len(keys), *keys, *args)
                try:
                    self._finish_read()
                finally:
                    reply = connection.read_response()
                return reply
        return self.run(script, keys, *args)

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

    @contextmanager
    def read_meanwhile(
        self, key: str, cursor: bytes, count: int, receive: Receiver
    ) -> Iterator[None]:
        """Have Redis fetch entries while the block runs. If there are any, they go to receive.

        That happens while the block waits for `run_repeatable`, or else when it ends. It is left
        to `read` to report an error.
        """
        with ExitStack() as stack:
            with suppress(*REDIS_ERRORS):
                connection = stack.enter_context(self._connection_for(key))
                connection.send_command("XREAD", "COUNT", count, "STREAMS", key, cursor)
                self._read_under_way = connection, receive
            try:
                yield
            finally:
                self._finish_read()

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
            plain = UnusableError(self.describe(error))
            if is_out_of_memory(error):
                plain.brief = "Redis is out of memory"
            elif isinstance(error, ResponseError | redis.AuthenticationError):
                plain.brief = "Redis refused a command"
            raise plain from None

    def _primaries(self) -> list[Any]:
        if not self.is_cluster:
            return [self.client]
        return [self.client.get_redis_connection(node) for node in self.client.get_primaries()]

    @contextmanager
    def _connection_for(self, key: str) -> Iterator[Any]:
        node = self.client
        if self.is_cluster:
            node = node.get_redis_connection(node.get_node_from_key(key))
        pool = node.connection_pool
        # Early versions need the name of a command, and later ones warn of it.
        connection = pool.get_connection(*(["XREAD"] if redis.VERSION < (5, 3) else []))
        try:
            yield connection
        finally:
            pool.release(connection)

    def _finish_read(self) -> None:
        if self._read_under_way:
            (connection, receive), self._read_under_way = self._read_under_way, None
            with suppress(*REDIS_ERRORS):
                if reply := connection.read_response():
                    receive(reply[0][1])

    def _is_refused(self, streams: int) -> bool:
        return streams >= self._refused_streams and time.monotonic() < self._refused_until

    def _read_together(
        self, cursors: Mapping[str, bytes], count: int, block_ms: int
    ) -> dict[str, list[Entry] | Exception]:
        keys = map(str.encode, cursors)  # The library takes several times as long for each.
        block = ("BLOCK", block_ms) if block_ms else ()
        command = ("XREAD", "COUNT", count, *block, "STREAMS", *keys, *cursors.values())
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
