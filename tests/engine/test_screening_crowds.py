"""Screening and control tasks in closed loops, with small simulated crowds."""

from collections import Counter

import numpy as np
import pytest

from crowdd import LocalProject, events
from crowdd.events import Answer, Query, TaskAdd
from tests.projects import only, ready
from tests.screening_crowds import COLLUDING, HONEST, Crowd, World

pytestmark = pytest.mark.slow

ABLE = (0.85, 0.05, 0.75, 0.95)


def test_screening_buys_better_labels_for_fewer_answers():
    crowd = Crowd(tasks=300, workers=14)
    screened, unscreened = (World(crowd, 0).play(screening=on) for on in (True, False))
    assert screened.spammers_benched == screened.spammers > 0 == screened.honest_benched
    assert screened.to_spammers < unscreened.to_spammers / 2
    assert screened.answers_per_task < unscreened.answers_per_task
    assert screened.accuracy > unscreened.accuracy


def test_a_concept_project_benches_its_spammers():
    outcome = World(Crowd(tasks=80, labels=3, workers=12, concept=True, skill=ABLE), 0).play()
    assert outcome.spammers_benched >= outcome.spammers - 1 > 0 == outcome.honest_benched


def test_a_crowd_of_pure_noise_ends():
    world = World(Crowd(tasks=60, workers=12, shares=(0, 1, 0, 0)), 0)
    assert world.play().finished
    assert world.local.summary().at_chance


def test_control_tasks_expose_a_colluding_majority():
    world = World(Crowd(tasks=150, workers=12, shares=(0.4, 0, 0, 0.6), controls=40, skill=ABLE), 0)
    outcome = world.play()
    assert (world.kind == COLLUDING).sum() > (world.kind == HONEST).sum()
    assert outcome.spammers_benched > outcome.spammers / 2 and not outcome.honest_benched


@pytest.mark.parametrize("screening", [True, False])
@pytest.mark.parametrize("dispatch", ["pull", "push"])
def test_control_tasks_come_early_and_never_twice(dispatch, screening):
    world = World(Crowd(tasks=150, workers=8, shares=(1, 0, 0, 0), controls=30), 0)
    assert world.play(dispatch=dispatch, screening=screening).finished
    queries = only(Query, world.outputs)
    assert len({(query.task, query.worker) for query in queries}) == len(queries)
    is_control = np.array([int(query.task[1:]) >= 150 for query in queries])
    assert is_control[:40].mean() > 0.25 > 0.15 > is_control[-200:].mean()
    assert world.local.summary().in_flight == 0


def test_open_mode_lists_control_tasks_among_the_others_until_the_end():
    project = LocalProject({"labels": ["a", "b"], "dispatch": "open", "max_in_flight": 10})
    tasks = [TaskAdd(f"t{n}") for n in range(20)] + [TaskAdd(f"g{n}", gold="a") for n in range(9)]
    listed = only(Query, project.send(tasks, now=0))
    assert Counter(query.task[0] for query in listed) == {"g": 5, "t": 5}
    votes = [Answer(f"t{n}", worker, "ab"[n % 2]) for n in range(20) for worker in "vwxyz"]
    outputs = project.send(votes, now=1)
    assert only(events.ProjectFinished, outputs) and project.summary().in_flight == 0


def test_a_newcomer_is_sent_where_others_have_answered():
    project = LocalProject({"labels": ["a", "b"], "min_answers": 3})
    votes = [Answer(f"t{n}", worker, "ab"[n % 2]) for n in range(20) for worker in "vw"]
    project.send([*(TaskAdd(f"t{n}") for n in range(100)), *votes], now=0)
    assert all(int(query.task[1:]) < 20 for query in project.send(ready(*"xyz"), now=1))
