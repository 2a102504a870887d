"""The ledger's compact indices, each beside the plain Python that it stands for."""

import random

import numpy as np
import pytest

from crowdd.engine.ledger.answers import Answers
from crowdd.engine.ledger.event_ids import EventIds, digest, digests
from crowdd.engine.ledger.tables import Table


def count_unseen(values, known):
    repeats = (n for n, value in enumerate(values) if value in known or value in values[:n])
    return next(repeats, len(values))


@pytest.mark.parametrize("seed", range(6))
def test_a_tasks_rows_are_found_however_they_were_added(seed):
    rng, tasks, workers, pairs = random.Random(seed), Table(), Table(), []
    answers = Answers(tasks, workers)
    workers.grow_to(300)
    for _ in range(40):
        n_tasks = tasks.size + (not tasks.size or rng.random() < seed / 5)
        size = rng.choice([1, 2, 30])
        batch = [(rng.randrange(n_tasks), rng.randrange(300)) for _ in range(size)]
        task, worker = np.array(batch).T
        assert answers.count_firsts(task, worker) == count_unseen(batch, pairs)
        tasks.grow_to(n_tasks)
        if rng.random() < 0.1:
            answers.drop_index()
        if rng.random() < 0.5:
            answers.add_all(task, worker, np.zeros(size), None)
            pairs += batch
        else:
            for pair in batch:
                assert answers.add(*pair, 0, None, 0) == (len(pairs), pair not in pairs)
                pairs.append(pair)
        in_order = sorted(range(len(pairs)), key=pairs.__getitem__)
        assert answers.of_tasks(np.arange(n_tasks)).tolist() == in_order
        assert answers.of_pair(*batch[0]) == [n for n in in_order if pairs[n] == batch[0]]
        own = [n for n, pair in enumerate(pairs) if pair[1] == worker[0]]
        assert answers.of_worker(worker[0]).tolist() == own


@pytest.mark.parametrize("seed", range(3))
def test_an_id_is_known_however_it_was_added(monkeypatch, seed):
    monkeypatch.setattr("crowdd.engine.ledger.event_ids._RECENT_MOST", 5)
    rng, ids, rows = random.Random(seed), EventIds(), {}
    for _ in range(150):
        names = [str(rng.randrange(20_000)) for _ in range(rng.choice([0, 1, 3, 60]))]
        count = ids.count_new(digests(names))
        assert count == count_unseen(names, rows)
        new = {name: len(rows) + n for n, name in enumerate(names[:count])}
        rows |= new
        if count > 2:
            ids.add_facts(digests(new), np.array([*new.values()]))
        else:
            for name, row in new.items():
                ids.add_fact(digest(name), row)
    expected = [rows.get(str(n)) for n in range(5_000)]
    assert [ids.row_of(digest(str(n))) for n in range(5_000)] == expected
    restored = EventIds()
    restored.restore(ids.dump())
    assert [restored.row_of(digest(str(n))) for n in range(5_000)] == expected
