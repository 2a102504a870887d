"""Write the fixture for the present storage format: projects' Redis keys, and their backups."""

import tempfile
from pathlib import Path

import msgpack

from crowdd import Client
from crowdd import events as e
from crowdd.registry import installed
from crowdd.store import backup
from crowdd.store.connection import Server
from crowdd.store.migrations import FORMAT
from tests.servers import Daemon, RedisProcess, caught_up, outputs_of, wait_until

FORMATS = Path(__file__).with_name("formats")
READERS = {
    b"hash": lambda raw, key: raw.hgetall(key),
    b"list": lambda raw, key: raw.lrange(key, 0, -1),
    b"set": lambda raw, key: sorted(raw.smembers(key)),
    b"stream": lambda raw, key: raw.xrange(key),
}


def write_keys(raw, keys):
    for key, kind, value in keys:
        if kind == b"hash":
            raw.hset(key, mapping=value)
        elif kind == b"stream":
            for entry_id, fields in value:
                raw.xadd(key, fields, entry_id)
        else:
            (raw.rpush if kind == b"list" else raw.sadd)(key, *value)


def every_kind_of_fact(part):
    """Sent twice under other names: once for a snapshot to hold, and once for the journal."""
    a, b, c, d = (f"{part}-{name}" for name in "abcd")
    return [
        e.WorkerAdd(f"{part}-known", e.WorkerRecord(50, 0.9)),
        e.Answer(a, "w1", "cat", time=1.0, id=f"{part}-first"),
        e.Answer(a, "w1", "dog", time=2.0, id=f"{part}-edit"),
        e.Answer(a, "w2", "dog", imported=True),
        e.Answer(b, "w1", "cat"),
        e.Answer(b, "w2", "cat"),
        e.AnswerRetract(b, "w2"),
        e.Answer(b, f"{part}-excluded", "dog"),
        e.WorkerExclude(f"{part}-excluded"),
        e.Skip(b, "w3"),
        e.Answer(c, "w1", "cat"),
        e.Verification(c, "dog", audit=True),
        e.Answer(f"{part}-removed", "w1", "cat"),
        e.TaskRemove(f"{part}-removed"),
        e.TaskAdd(d, workers=("w4",)),
        e.VerificationSkip(d),
        e.Answer(a, "w9", "fox"),
        e.WorkerReady("w4", count=3),
    ]


def later_facts(part):
    """The same for what format 3 added."""
    tasks, workers = [f"{part}-{n}" for n in range(12)], [f"{part}-w{n}" for n in range(3)]
    return [
        *(e.WorkerAdd(worker, price=0.5, skills=("owls",)) for worker in workers),
        *(e.TaskAdd(task, text=f"a {task}", features=(1.0, 2.0)) for task in tasks),
        *(e.Answer(task, worker, "wren") for task in tasks for worker in workers),
        *(e.Prediction(task, "model", label="wren", confidence=0.8) for task in tasks),
        e.TaskAdd(f"{part}-control", gold="finch"),
        e.TaskAdd(f"{part}-urgent", priority=2.0, needs=("owls",), data={"part": part}),
        e.WorkerErase(workers[0]) if part == "snapshot" else e.WorkerExclude(workers[0]),
    ]


# What format 4 added: by kind, the value of every answer.
VALUES = {
    "multi": ["a", "c"],
    "rating": "b",
    "number": 2.5,
    "spans": [{"start": 0, "end": 4, "label": "a"}],
    "boxes": [{"x": 1, "y": 2, "width": 3, "height": 4, "label": "b"}],
    "text": "It rained.",
}


def value_facts(part, kind):
    tasks = [f"{part}-{n}" for n in range(6)]
    return [e.Answer(task, f"w{n}", value=VALUES[kind]) for task in tasks for n in range(3)]


def pair_facts(part):
    pairs = [("best", f"{part}-{n}") for n in range(3)]
    return [
        {"type": "answer", "worker": f"w{n}", "left": left, "right": right, "value": left}
        for left, right in pairs
        for n in range(3)
    ]


def _is_settled(status):
    return (
        status.verifications_requested and not status.lag and "erasure" not in str(status.warnings)
    )


def main():
    folder = FORMATS / str(FORMAT)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, RedisProcess(scratch) as redis:
        client, raw = Client(redis.url), redis.client
        client.create("pets", {"labels": ["cat", "dog"], "max_answers": 2, "lease_seconds": 1e9})
        cake = {"features": {"eggs": {"cost": 2}, "rum": {"cost": 8}}, "constraints": {"budget": 5}}
        client.create("cake", cake)
        order = {"target_accuracy": 0.8, "answer_budget": 0, "verification_lease_seconds": 1e9}
        client.create("birds", {"labels": ["finch", "wren"], **order})
        for kind in VALUES:
            labels = [] if kind in ("number", "text") else list("abc")
            client.create(kind, {"kind": kind, "labels": labels, **order})
        client.create("pairs", {"kind": "pairwise"})
        for part in ("snapshot", "journal"):
            with Daemon(redis.url, Path(scratch) / "log") as daemon:
                client.configure("pets", {"confidence_by_label": {"cat": len(part) / 10}})
                client.send("pets", every_kind_of_fact(part))
                expert = e.WorkerAdd(part, types={"knowledgeable": 0.9, "ignorant": 0.1})
                client.send(
                    "cake", [expert, e.Answer("eggs", part, "T"), e.Answer("rum", part, "T")]
                )
                client.send("birds", later_facts(part))
                client.relabel("birds", {client.settings("birds").labels[1]: f"{part}-wren"})
                client.send("pairs", pair_facts(part))
                for kind in VALUES:
                    client.send(kind, value_facts(part, kind))
                for name in ("birds", *VALUES):
                    wait_until(lambda name=name: _is_settled(client.status(name)))
                caught_up(client, "pairs")
                outputs_of(client, "pets", e.Query)
                caught_up(client, "cake")
                if part == "snapshot":
                    daemon.stop()
        client.send("pets", [e.Answer("unread", "w1", "cat")])
        raw.delete("crowdd:daemons")
        keys = [[key, raw.type(key), READERS[raw.type(key)](raw, key)] for key in raw.scan_iter()]
        (folder / "keys.msgpack").write_bytes(msgpack.packb(sorted(keys)))
        for name in client.projects():
            (folder / f"{name}.backup").write_bytes(
                backup.back_up(Server(redis.url), name, installed())
            )


if __name__ == "__main__":
    main()
