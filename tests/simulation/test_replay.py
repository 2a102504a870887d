from dataclasses import replace

import numpy as np
import pytest

from crowdd import Settings, events, plugin
from crowdd.errors import InputError
from crowdd.registry import Origin, load_plugins
from crowdd.simulation.replay import replay
from crowdd.strategies.labeling import MajorityVote
from tests.labeling_crowds import crowd

WORLD = crowd(tasks=200, overlap=8)


def played(truth=WORLD.truths, world=WORLD, settings=(), **arguments):
    values = {"labels": world.labels, "audit_share": 0, **dict(settings)}
    return replay(world.columns, truth, Settings.from_dict(values), **arguments)


def test_a_backend_sees_only_what_was_paid_for():
    seen = []

    class Spy(MajorityVote):
        name = "spy"

        def fit(self, evidence, rng):
            seen.append((len(evidence.votes), int((evidence.verified >= 0).sum())))
            return super().fit(evidence, rng)

    class Plugin:
        @plugin.hookimpl
        def crowdd_inference_backends(self):
            return [Spy]

    registry = load_plugins()
    registry.add(Plugin(), Origin("spy", "spy", "1"))
    spying = {"strategies": {"inference": "spy"}}
    result = played(settings=spying, answer_budget="40%", verify="10%", registry=registry)
    assert (result.answers_used, result.verified) == max(seen) == (640, 20)


def test_the_truth_does_not_steer_the_answers():
    wrong = dict.fromkeys(WORLD.truths, "l0")
    first, second = played(), played(wrong)
    assert (first.answers_used, first.decided) == (second.answers_used, second.decided)
    assert first.accuracy > 0.9 > 0.5 > second.accuracy


def test_adaptive_choice_beats_majority_vote_at_the_same_spend():
    result = played(answer_budget=600)
    (fixed,) = (point for point in result.majority_vote if point.answers == 600)
    assert result.accuracy > fixed.accuracy + 0.05
    spent = [point.answers for point in result.curve]
    assert spent == sorted(spent)
    assert (spent[0], spent[-1]) == (0, 600)


def test_the_stopping_rule_saves_answers_and_claims_no_more_than_it_delivers():
    result = played(crowd(tasks=600, overlap=8).truths, crowd(tasks=600, overlap=8))
    assert result.answers_used < 0.6 * result.answers_available
    assert result.decided_accuracy > result.decided_confidence - 0.02 > 0.88


def test_the_whole_budget_gives_the_result_of_aggregating():
    expected = WORLD.score(WORLD.project().results().probabilities)
    assert played(answer_budget="100%").accuracy == expected


def test_verifications_go_only_to_tasks_with_a_truth():
    some = dict(list(WORLD.truths.items())[:40]) | {"never answered": "l0"}
    result = played(some, verify="100%")
    assert (result.scored, result.verified, result.accuracy) == (40, 40, 1)
    assert result.answers_used == 1600


def test_without_a_truth_labels_are_compared_with_those_of_all_answers():
    result = played(None, answer_budget="100%")
    assert (result.scored_against, result.accuracy) == ("all answers", 1)


def test_a_repeated_answer_is_available_once():
    twice = type(WORLD.votes)(*(np.tile(column, 2) for column in vars(WORLD.votes).values()))
    assert played(world=replace(WORLD, votes=twice), answer_budget=10).answers_available == 1600


def test_a_seed_repeats():
    assert played(answer_budget=300, seed=3) == played(answer_budget=300, seed=3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"answer_budget": "140%"}, "answer budget"),
        ({"verify": -1}, "verification budget"),
        ({"truth": None, "verify": 5}, "with a truth"),
        ({"truth": {"other": "l0"}}, "no task of the truth"),
        ({"truth": {"t0": "cow"}}, "cow"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        played(**arguments)


def test_majority_vote_has_the_models_labels_where_no_worker_answered():
    first, second = WORLD.labels[:2]
    extra = {f"unanswered-{number}": first for number in range(200)}
    predictions = [events.Prediction(task, "model", label=second) for task in extra]
    predictions += [events.Prediction(task, "model", {first: 0.9}) for task in list(extra)[:150]]
    alone = played(answer_budget=10).majority_vote[-1].accuracy
    beside = played(WORLD.truths | extra, answer_budget=10, predictions=predictions)
    assert beside.majority_vote[-1].accuracy == pytest.approx((alone + 0.75) / 2)
