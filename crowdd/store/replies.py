"""Send a worker.ready, and find the daemon's reply to it.

The reply is read from the journal, which holds it beside its request. The output stream does not
say which request a query answers, and is trimmed as soon as a platform has acknowledged it.
"""

import hashlib

import msgspec

from crowdd.errors import ConflictError, InputError
from crowdd.events import NoWork, Query, Rejected, WorkerReady
from crowdd.store import catalog, journal
from crowdd.store.connection import Server
from crowdd.store.keys import Keys, position
from crowdd.store.meta import NoProjectError

_REMEMBERED_SECONDS = 600
_JOURNAL_PAGE = 200


class AwaitedReply:
    """The request must have an id. If it is repeatable, sending it again gives the same reply."""

    def __init__(self, server: Server, name: str, request: WorkerReady, repeatable: bool) -> None:
        self._server, self._keys, self._request = server, Keys(name), request
        commit, epoch = server.client.hmget(self._keys.meta, "commit", "epoch")
        if commit is None:
            raise NoProjectError(name)
        if repeatable:
            hashed = hashlib.sha256(epoch + str(request.id).encode()).hexdigest()
            key = self._keys.work_request(hashed)
            if not server.client.set(key, commit, nx=True, ex=_REMEMBERED_SECONDS):
                commit = server.client.get(key) or commit
        self._commit = int(commit)
        # This request once it is seen, after the same worker's others that are served before it.
        self._queue: list[WorkerReady] = []
        self._entry = catalog.add_input(server, name, msgspec.json.encode(request))

    def poll(self) -> list[Query] | NoWork | None:
        """None while the daemon has not replied. Raises a CrowddError if it never will."""
        client, key = self._server.client, self._keys.journal
        cursor = client.hget(self._keys.meta, "cursor") or b"0-0"
        while page := client.xrange(key, f"{self._commit + 1}-0", "+", _JOURNAL_PAGE):
            for entry, fields in page:
                self._commit = int(entry.partition(b"-")[0])
                if reply := self._reply_in(fields[b"step"]):
                    return reply
        if position(cursor) >= position(self._entry) and not self._queue:
            raise ConflictError(
                "the reply is no longer kept, or the id was used for another request; "
                "ask again with a new id"
            )
        return None

    def _reply_in(self, stored: bytes) -> list[Query] | NoWork | None:
        request = self._request
        if not (self._queue or str(request.id).encode() in stored or self._entry in stored):
            return None
        step = journal.decode_step(stored)
        for record in step.records:
            if isinstance(record, Rejected) and record.entry == self._entry.decode():
                raise InputError(record.reason)
        if not self._queue:
            own = [e for e in step.inputs if type(e) is WorkerReady and e.worker == request.worker]
            ids = [each.id for each in own]
            self._queue = own[: ids.index(request.id) + 1] if request.id in ids else []
        outputs = [
            each
            for each in step.records
            if isinstance(each, Query | NoWork) and each.worker == request.worker
        ]
        while self._queue and outputs:
            count = self._queue.pop(0).count
            queries: list[Query] = []
            while outputs and len(queries) < count and isinstance(query := outputs[0], Query):
                queries.append(query)
                del outputs[0]
            reply = queries or outputs.pop(0)
            if not self._queue:
                assert not isinstance(reply, Query)
                return reply
        return None
