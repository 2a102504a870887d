"""A project's content in Redis: one stream of blocks, each written once.

An entry's id begins with the commit that brought its block, or with 0 if the project began with it.
"""

from collections.abc import Iterator

from crowdd.engine.ledger.content_log import Block, ContentLog
from crowdd.store import snapshots
from crowdd.store.connection import Server
from crowdd.store.keys import Keys

_BLOCKS_PER_READ = 16
_SMALL_BLOCKS_PER_READ = 256
_SMALL_BLOCK_BYTES = 2**14


def encode(block: Block | None) -> bytes:
    return snapshots.encode(block) if block else b""


def read(server: Server, keys: Keys, commit: int) -> Iterator[Block]:
    """The blocks up to a commit. Raises DamagedError."""
    start, count = "-", _BLOCKS_PER_READ
    while page := server.client.xrange(keys.content, start, str(commit), count):
        for _, fields in page:
            yield snapshots.decode(fields[b"block"])[1]
        start = f"({page[-1][0].decode()}"
        # Tasks that came one at a time left a block each.
        are_small = all(len(fields[b"block"]) <= _SMALL_BLOCK_BYTES for _, fields in page)
        count = _SMALL_BLOCKS_PER_READ if are_small else _BLOCKS_PER_READ


def stage(server: Server, key: str, log: ContentLog, seconds: int) -> None:
    """Write a new project's content to a key that expires."""
    for number, block in enumerate(log.blocks(), 1):
        pipeline = server.client.pipeline(transaction=False)
        pipeline.xadd(key, {"block": encode(block)}, f"0-{number}")
        pipeline.expire(key, seconds)
        pipeline.execute()
