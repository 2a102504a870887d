"""Write the fixture of a release: its daemon is killed with a journal after the last snapshot.

Run `python -m tests.store.killed_project FOLDER` in a checkout of the release.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

import msgpack
import msgspec

from crowdd import Client
from crowdd import events as e
from tests.servers import Daemon, RedisProcess, caught_up, outputs_of
from tests.store.stored_project import READERS

LABELS = ["cat", "dog"]
TASKS = [f"t{number}" for number in range(24)]
SETTINGS = {
    "labels": LABELS,
    "dispatch": "push",
    "lease_seconds": 1e9,
    "verification_lease_seconds": 1e9,
    "verification_budget": 8,
    "verification_rounds": 2,
    "verification_start": "now",
}


def reply(output, rng):
    """What a simulated crowd and expert send back, as a list."""
    if isinstance(output, e.Query | e.VerificationRequest):
        truth = LABELS[int(output.task[1:]) % 2]
        if isinstance(output, e.VerificationRequest):
            return [e.Verification(output.task, truth)]
        label = truth if rng.random() < 0.8 else rng.choice(LABELS)
        return [e.Answer(output.task, output.worker, label, id=output.id)]
    return []


def facts_of(client):
    """What any release must read alike. It leaves out what a model concludes."""
    status = msgspec.to_builtins(client.status("pets"))
    counts = "tasks open decided verified answers spent in_flight verifications_requested audit"
    explained = [client.explain("pets", task) for task in TASKS]
    return {
        "status": {name: status[name] for name in counts.split()},
        "answers": [[[a.worker, a.label, a.state] for a in each.answers] for each in explained],
        "decisions": [msgspec.to_builtins(each.decision) for each in explained],
    }


def main(folder):
    rng, waiting = random.Random(0), []
    with tempfile.TemporaryDirectory() as scratch, RedisProcess(scratch) as redis:
        client, raw = Client(redis.url), redis.client
        client.create("pets", SETTINGS)
        client.send("pets", [*(e.WorkerAdd(f"w{n}") for n in range(8)), *map(e.TaskAdd, TASKS)])
        for ending in ("stop", "kill"):
            with Daemon(redis.url, Path(scratch) / "log") as daemon:
                for _ in range(3):
                    queries = [each for each in waiting if isinstance(each, e.Query)]
                    waiting = [each for each in waiting if isinstance(each, e.VerificationRequest)]
                    client.send("pets", [event for q in queries for event in reply(q, rng)])
                    waiting += outputs_of(client, "pets", e.Query)
                if ending == "kill":
                    # The user's own audit includes a task that crowdd has requested.
                    requested = waiting.pop(0)
                    asked = {getattr(each, "task", None) for each in [requested, *waiting]}
                    audited = [requested.task, *[t for t in TASKS if t not in asked][:2]]
                    truths = [(task, LABELS[int(task[1:]) % 2]) for task in audited]
                    client.send("pets", [e.Verification(*truth, audit=True) for truth in truths])
                    waiting += outputs_of(client, "pets", e.TaskDecided, count=3)
                caught_up(client, "pets")
                getattr(daemon, ending)()
        raw.delete("crowdd:daemons")
        keys = [[key, raw.type(key), READERS[raw.type(key)](raw, key)] for key in raw.scan_iter()]
        folder.mkdir(parents=True)
        (folder / "keys.msgpack").write_bytes(msgpack.packb(sorted(keys)))
        record = {"facts": facts_of(client), "unanswered": msgspec.to_builtins(waiting)}
        (folder / "read.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
