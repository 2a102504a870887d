"""The yardstick for the daemon: read, decode and commit, with no ledger and no inference.

It decodes each entry to a typed event, and replies to each worker.ready with a query.
The plain loop reads with redis-py's xread. The tuned one skips that method's parsing, as the
daemon does. With lists, it is the tuned one for entries that each hold a list of events.
"""

import sys
from collections.abc import Iterable
from itertools import chain
from typing import Any

import msgspec

from crowdd.events import Inbound, WorkerReady
from crowdd.store.connection import Server

COMMIT = """
if (redis.call('GET', KEYS[1]) or '0-0') ~= ARGV[1] then return false end
for i = 3, #ARGV do redis.call('XADD', KEYS[2], '*', 'json', ARGV[i]) end
return redis.call('SET', KEYS[1], ARGV[2])
"""
INPUT, OUTPUT, CURSOR = "bare:in", "bare:out", "bare:cursor"


def read_plainly(server: Server, cursor: bytes) -> list[Any]:
    reply = server.client.xread({INPUT: cursor}, count=1_000, block=500)
    return [(entry, fields.popitem()) for entry, fields in reply[0][1]] if reply else []


def read_tuned(server: Server, cursor: bytes) -> Any:
    return server.read({INPUT: cursor}, 1_000, block_ms=500).get(INPUT)


READERS = {"plain": read_plainly, "tuned": read_tuned, "lists": read_tuned}


def main(url: str, kind: str) -> None:
    server, cursor = Server(url), b"0-0"
    decode = msgspec.json.Decoder(list[Inbound] if kind == "lists" else Inbound).decode
    while True:
        if entries := READERS[kind](server, cursor):
            events: Iterable[Any]
            if kind == "lists":  # One list at a time stays in the processor's cache.
                events = chain.from_iterable(decode(payload) for _, (_, payload) in entries)
            else:
                events = [decode(payload) for _, (_, payload) in entries]
            replies = ['{"type":"query"}' for event in events if type(event) is WorkerReady]
            server.run(COMMIT, [CURSOR, OUTPUT], cursor, entries[-1][0], *replies)
            cursor = entries[-1][0]


if __name__ == "__main__":
    main(*sys.argv[1:])
