"""The yardstick for the daemon: read, decode and commit, with no ledger and no inference.

It reads and decodes with the daemon's own code, and replies to each worker.ready with a query.
"""

import sys

from crowdd.engine.decoding import decode_entry
from crowdd.events import WorkerReady
from crowdd.store.connection import Server

COMMIT = """
if (redis.call('GET', KEYS[1]) or '0-0') ~= ARGV[1] then return false end
for i = 3, #ARGV do redis.call('XADD', KEYS[2], '*', 'json', ARGV[i]) end
return redis.call('SET', KEYS[1], ARGV[2])
"""
INPUT, OUTPUT, CURSOR = "bare:in", "bare:out", "bare:cursor"


def main(url: str) -> None:
    server, cursor = Server(url), b"0-0"
    while True:
        entries = server.read({INPUT: cursor}, 1_000, block_ms=500).get(INPUT)
        if isinstance(entries, list):
            events = [event for _, fields in entries for event in decode_entry(*fields)]
            replies = ['{"type":"query"}' for event in events if type(event) is WorkerReady]
            server.run(COMMIT, [CURSOR, OUTPUT], cursor, entries[-1][0], *replies)
            cursor = entries[-1][0]


if __name__ == "__main__":
    main(sys.argv[1])
