"""Concept projects on the real engine, against simulated crowds."""

import runpy
from collections import Counter, deque
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from crowdd import LocalProject, events
from crowdd.errors import SettingsError
from crowdd.simulation.concept import play, simulate
from crowdd.simulation.concept_crowd import KNOWLEDGEABLE, ExpertCrowd
from crowdd.simulation.concept_presets import PRESETS

CONCEPT = {"eggs": "T", "rum": "DC", "salt": "F", "sugar": "T"}


def crowd_of(experts, share):
    return ExpertCrowd(CONCEPT, experts, share, np.random.default_rng(0))


def run_to_the_end(crowd, **settings):
    """The last event of each type, and the queries."""
    project = LocalProject({"features": list(CONCEPT), "dispatch": "push", **settings})
    outputs, last, queries = deque(project.send(crowd.arrivals(), now=0)), {}, []
    while outputs:
        event = outputs.popleft()
        last[type(event)] = event
        if isinstance(event, events.Query):
            queries.append(event)
            outputs += project.send([crowd.answer(event)], now=0)
        elif isinstance(event, events.VerificationRequest):
            truth = events.Verification(task=event.task, label=CONCEPT[event.task])
            outputs += project.send([truth], now=0)
    return last[events.Recommendation], last[events.ProjectFinished], queries


def test_knowledgeable_experts_answer_by_the_matrix_and_the_others_ignore_the_truth():
    crowd = crowd_of(6000, 0.5)
    guessers = set(crowd.names) - crowd.knowledgeable
    for feature, row in (("eggs", 0), ("salt", 1), ("rum", 2)):
        for group, chances in ((crowd.knowledgeable, KNOWLEDGEABLE[row]), (guessers, [1 / 3] * 3)):
            counts = Counter(crowd.opinion(feature, expert) for expert in group)
            shares = [counts[label] / len(group) for label in ("T", "F", "DC")]
            assert shares == pytest.approx(chances, abs=0.03)


def test_only_features_that_matter_decide_whether_the_concept_is_satisfied():
    crowd, right = crowd_of(1, 1), {"eggs": True, "rum": True, "salt": False, "sugar": True}
    satisfied = {name: crowd.satisfied_by({**right, name: not right[name]}) for name in right}
    assert satisfied == {"eggs": False, "rum": True, "salt": False, "sugar": False}


def test_a_list_of_features_is_enough_and_the_project_stops_at_its_target():
    crowd = crowd_of(60, 0.6)
    recommendation, finished, queries = run_to_the_end(crowd)
    assert finished.reason == "done"
    assert recommendation.probability >= 0.9
    assert crowd.satisfied_by(recommendation.configuration)
    assert len({(query.task, query.worker) for query in queries}) == len(queries) < 200


def test_the_project_stops_when_the_budget_is_spent():
    _, finished, _ = run_to_the_end(crowd_of(60, 0.6), answer_budget=7)
    assert (finished.reason, finished.answers) == ("budget", 7)


def test_the_project_stops_when_no_one_is_left():
    _, finished, _ = run_to_the_end(crowd_of(3, 0.6))
    assert (finished.reason, finished.answers) == ("no_workers", 12)


def test_the_oracle_settles_what_the_crowd_could_not():
    crowd = crowd_of(1, 0)
    recommendation, finished, _ = run_to_the_end(crowd, verification_budget=4)
    assert finished.verifications == 4
    assert recommendation.probability == pytest.approx(1)
    assert crowd.satisfied_by(recommendation.configuration)


def test_queries_that_are_out_at_once_go_to_several_features_and_experts():
    project = LocalProject({"features": list(CONCEPT), "dispatch": "push"})
    queries = [e for e in project.send(crowd_of(20, 0.5).arrivals()) if isinstance(e, events.Query)]
    assert len({query.worker for query in queries}) == 5
    assert len({query.task for query in queries}) == 4


def test_constraints_by_feature_name_bind_the_recommendation():
    rows = [
        {"weights": {"eggs": 1, "sugar": 1}, "at_most": 1},
        {"weights": {"salt": 1}, "at_least": 1},
    ]
    recommendation, _, _ = run_to_the_end(crowd_of(5, 1), constraints={"rows": rows})
    chosen = recommendation.configuration
    assert chosen["salt"]
    assert chosen["eggs"] + chosen["sugar"] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"constraints": {"rows": [{"weights": {"rum": 1}, "at_least": 2}]}}, "infeasible"),
        ({"strategies": {"recommender": "joint-optimum"}}, "use exact"),
    ],
)
def test_what_cannot_work_is_refused_when_the_project_is_configured(settings, message):
    with pytest.raises(SettingsError, match=message):
        LocalProject({"features": list(CONCEPT), **settings})


@pytest.mark.parametrize("name", PRESETS)
def test_each_compared_strategy_spends_its_queries(name):
    preset = replace(PRESETS[name], queries=12)
    for strategies in preset.compared.values():
        run = play(preset, strategies, seed=0, run=0)
        assert run.experts_by_queries @ np.arange(preset.features + 1) == 12
        assert run.experts_by_queries.sum() == preset.experts


def test_a_longer_run_begins_as_the_shorter_did_and_outlasts_its_crowd():
    preset = replace(PRESETS["inference"], experts=4)
    short, long = (play(replace(preset, queries=queries), {}, 3, 1) for queries in (10, 30))
    assert long.predicted[:11].tolist() == short.predicted.tolist()
    assert long.experts_by_queries[-1] == 4
    assert long.predicted[30] == long.predicted[20] > 0


def test_processes_change_no_result_and_seeds_do():
    preset = replace(PRESETS["inference"], queries=10)
    alone, shared = (simulate(preset, {}, runs=4, seed=1, jobs=jobs) for jobs in (1, 2))
    assert alone.predicted.tolist() == shared.predicted.tolist()
    assert alone.predicted[-1] != simulate(preset, {}, runs=4, seed=2).predicted[-1]


def test_the_recipe_example_ends_within_its_budget(capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "tiramisu.py"))
    features = example["project"].settings.features
    assert sum(features[name].cost for name, is_set in example["recipe"].items() if is_set) <= 16
    assert "Finished (done)" in capsys.readouterr().out
