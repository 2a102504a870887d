import random
from collections import deque

import msgspec
import pytest

from crowdd import LocalProject
from crowdd import events as e
from crowdd.store import batches

ENCODERS = {b"json": msgspec.json.encode, b"msgpack": msgspec.msgpack.encode}


@pytest.mark.parametrize("seed", range(6))
def test_a_backlog_gives_the_batches_of_one_entry_at_a_time(monkeypatch, seed):
    rng, name = random.Random(seed), [b"json", b"msgpack"][seed % 2]
    monkeypatch.setattr(batches, "EVENTS_PER_BATCH", 12)
    monkeypatch.setattr(batches, "BYTES_PER_BATCH", [400, 10**6][seed // 3])

    def fields(number):
        answer = e.Answer(f"t{number}", "w", rng.choice(["cat"] * 9 + ["fox"]))
        plain = [name, ENCODERS[name](answer)]
        others = [[field, encode(answer)] for field, encode in ENCODERS.items()]
        others += [[name, ENCODERS[name](each)] for each in ([answer], e.TaskAdd("u"), {})]
        others += [[b"own", plain[1]], [b"own", b"1", *plain], plain * 2, [name, b"\xff"]]
        return rng.choice(others) if rng.random() < 0.15 else plain

    entries, found = [(b"%d-0" % number, fields(number)) for number in range(300)], []
    for least in (1, 10**9):
        monkeypatch.setattr(batches, "_LEAST_BACKLOG", least)
        project, waiting = LocalProject({"labels": ["cat", "dog"]}).engine, deque(entries)
        fed = []
        while waiting:
            project.begin(0.0)
            batch = batches.feed(project, waiting, b"0-0")
            rejects = [reject[1:] for reject in batch.rejects]
            fed.append((batch.cursor, batch.entries, rejects, project.step.inputs))
        found.append(fed)
    assert found[0] == found[1]
    assert any(rejects for _, _, rejects, _ in found[0])
