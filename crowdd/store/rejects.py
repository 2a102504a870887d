"""The refused events that are kept for inspection."""

from collections.abc import Collection

from crowdd import limits
from crowdd.store import catalog
from crowdd.store.connection import Server
from crowdd.store.keys import Keys
from crowdd.store.log import Reject

# The entry is moved in one script, so that a lost reply cannot send it twice.
_RESEND = """
local found = redis.call('XRANGE', KEYS[1], ARGV[1], ARGV[1])
if #found == 0 then return 0 end
redis.call('XADD', KEYS[2], '*', ARGV[2], ARGV[3])
return redis.call('XDEL', KEYS[1], ARGV[1])
"""


def kept(server: Server, name: str) -> dict[bytes, Reject]:
    """Oldest first, by their place in the stream of rejects."""
    catalog.require(server, name)
    return {
        place: Reject(
            id=fields[b"id"].decode(),
            entry=fields[b"entry"].decode(),
            reason=fields[b"reason"].decode(),
            field=fields[b"field"],
            payload=fields[b"payload"],
        )
        for place, fields in server.client.xrange(Keys(name).rejects)
    }


def is_whole(reject: Reject) -> bool:
    """Whether all of the event was kept, so that it can be sent again."""
    is_event = reject.field in (b"json", b"msgpack")
    return is_event and 0 < len(reject.payload) < limits.KEPT_REJECT_BYTES


def resend(server: Server, name: str, ids: Collection[str] | None) -> int:
    """Move these rejects, or with None all that are whole, back to the input. Returns how many."""
    keys = Keys(name)
    return sum(
        server.run(_RESEND, [keys.rejects, keys.input], place, reject.field, reject.payload)
        for place, reject in kept(server, name).items()
        if is_whole(reject) and (ids is None or reject.id in ids)
    )
