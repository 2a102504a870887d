import itertools

import numpy as np
import pytest

from crowdd import SettingsError
from crowdd.strategies.kinds.multi import Multi
from crowdd.strategies.values.label_sets import likeliest_sets, log_set_weights, set_chances
from tests.strategies.kinds.simulated_choices import Crowd, lured_crowd, multi_crowd

PETS = Multi(["cat", "dog", "Smith, J.", "a|b", "3"])


@pytest.mark.parametrize(
    "cell",
    ["cat|dog", "dog; cat", "Cat, DOG", '["cat","dog"]', "['dog', 'cat']", "{cat,dog}",
     "[cat, dog]", "cat\ndog", "cat | dog | cat|", '{"choices": ["cat", "dog"]}'],
)  # fmt: skip
def test_a_cell_is_read_however_it_was_typed(cell):
    assert PETS.plain(PETS.check(PETS.parse(cell))) == ["cat", "dog"]


def test_every_set_comes_back_from_its_text_though_labels_hold_delimiters():
    for size in range(6):
        for stored in itertools.combinations(range(5), size):
            assert PETS.check(PETS.parse(PETS.text(stored))) == stored
    assert (PETS.text((0, 1)), PETS.text(())) == ("cat|dog", "[]")


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["b|a", "a, b", "Smith, J.|a", "A"], ["a", "b", "Smith, J."]),
        (["a, b", "c", ""], ["a", "b", "c"]),
        (['["x, y", 2]', "[]", "[[1]]", "z"], ["2", "x, y", "z"]),
    ],
)
def test_a_file_gives_its_labels(cells, labels):
    assert Multi.settings_for(cells) == {"labels": labels}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("cat", "must be a list"),
        (["cow"], "cow"),
        ([["cat"]], "not one"),
        (["cat"] * 2001, "2,000"),
    ],
)
def test_a_malformed_value_is_refused_with_its_cause(value, cause):
    with pytest.raises(ValueError, match=cause):
        PETS.check(value)


def test_the_tolerance_counts_labels():
    assert Multi(["a", "b"], 1).is_right((0,), (0, 1))
    assert not Multi(["a", "b"], 1).is_right((0,), (1,))
    with pytest.raises(SettingsError, match="whole number"):
        Multi(["a"], "10%")


@pytest.mark.parametrize("seed", range(5))
def test_chances_of_sets_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    log_odds, weights, task = rng.normal(0, 3, 6), rng.lognormal(0, 2, 4), np.zeros(6, int)
    sets = np.array(list(itertools.product([0, 1], repeat=6)))
    masses = weights[np.minimum(sets.sum(axis=1), 3)] * np.exp(sets @ log_odds)
    found = set_chances(task, log_odds, weights, 1)
    assert found.labels == pytest.approx(masses @ sets / masses.sum())
    assert found.log_normaliser == pytest.approx(np.log(masses.sum()))
    chosen = likeliest_sets(task, log_odds, weights, 1)
    assert chosen.tolist() == sets[masses.argmax()].tolist()
    found_masses = [log_set_weights(task, log_odds, weights, each == 1, 1)[0] for each in sets]
    assert found_masses == pytest.approx(np.log(masses))


@pytest.mark.parametrize(
    "crowd", [{"finds": (0.3, 0.7)}, {"spammers": 0.4}, {"n_labels": 200, "spammers": 0.3}], ids=str
)
def test_it_beats_the_majority_and_knows_how_sure_to_be(crowd):
    crowd = multi_crowd(**crowd)
    confidence, right = crowd.outcome(crowd.aggregated())
    _, plain = crowd.outcome(crowd.aggregated(strategies={"inference": "label-majority"}))
    assert right.mean() > plain.mean() + 0.15
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.1)
    assert right[confidence > 0.8].mean() > 0.85


def test_guesses_get_no_confidence():
    crowd = multi_crowd(spammers=1)
    assert crowd.outcome(crowd.aggregated())[0].max() < 0.2


def test_truths_show_that_a_whole_crowd_is_wrong_together():
    crowd = multi_crowd()
    crowd.truth = {task: sorted({*labels} ^ {"l0"}) for task, labels in crowd.truth.items()}
    assert crowd.outcome(crowd.aggregated())[0].mean() > 0.85
    confidence, right = crowd.outcome(crowd.aggregated(verified=30))
    assert confidence.mean() < right.mean() + 0.2


def test_a_tiny_file_gives_the_plain_result_with_each_label_s_probability():
    said = {"t": {"w1": ["a", "b"], "w2": ["a", "b"], "w3": ["a"]}}
    crowd = Crowd({"kind": "multi", "labels": ["a", "b", "c"]}, {}, said)
    results = crowd.aggregated().results()
    chances = results.details[0]["probabilities"]
    assert results.value == [["a", "b"]]
    assert chances["a"] > chances["b"] > 0.5 > chances["c"]


def test_a_lone_answer_stands_but_is_not_sure():
    crowd = multi_crowd(overlap=1)
    results = crowd.aggregated().results()
    assert results.value == [next(iter(said.values())) for said in crowd.said.values()]
    assert results.confidence.max() < 0.9


def test_a_live_project_stops_early_and_is_right_as_often_as_it_says():
    crowd = multi_crowd(tasks=100, overlap=9, spammers=0.2)
    project = crowd.live()
    assert project.summary().spent < 550
    assert crowd.outcome(project)[1].mean() >= 0.9


def test_a_large_weak_crowd_that_errs_together_is_not_sure():
    rng, labels = np.random.default_rng(0), np.array(list("abcde"))
    applies = rng.random((40, 5)) < 0.4
    # Each task has its own lures, to which all workers are drawn.
    chances = np.where(applies, 0.6, 0.3) + rng.normal(0, 0.12, applies.shape)
    said = {
        f"t{task}": {f"w{n}": labels[rng.random(5) < row].tolist() for n in range(70)}
        for task, row in enumerate(chances)
    }
    truth = {task: labels[row].tolist() for task, row in zip(said, applies, strict=True)}
    crowd = Crowd({"kind": "multi", "labels": labels.tolist()}, truth, said)
    confidence, right = crowd.outcome(crowd.aggregated())
    assert confidence.mean() < right.mean() + 0.15


def mean_excess_confidence(crowds):
    outcomes = [crowd.outcome(crowd.aggregated()) for crowd in crowds]
    return np.mean([confidence.mean() - right.mean() for confidence, right in outcomes])


def test_a_small_weak_crowd_that_errs_together_shows_it_in_its_tallies():
    crowds = (lured_crowd(seed, tasks=15, workers=20, overlap=20) for seed in range(20))
    assert abs(mean_excess_confidence(crowds)) < 0.15


def test_a_lone_tick_of_a_rare_label_is_not_taken_for_surely_false():
    crowds = (multi_crowd(seed, 40, n_labels=200, finds=(0.4, 0.8), overlap=3) for seed in range(8))
    assert mean_excess_confidence(crowds) < 0.12
