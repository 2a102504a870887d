import numpy as np
import pytest

from crowdd.strategies.kinds.number import Number
from tests.strategies.kinds.simulated_choices import Crowd, copying_crowd, number_crowd

ANY = Number()


@pytest.mark.parametrize(
    "cell", ["1234.5", "1234,5", "1,234.5", "1.234,5", "1 234,50", "1'234.5", " +1.2345E3 "]
)
def test_a_number_is_read_however_it_was_typed(cell):
    assert ANY.parse(cell) == 1234.5


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("1,234", "1234 or 1.234"), ("12 kg", "units"), ("nan", "not a number"), ("10²", "not a"),
     ("1_000", "not a number"), ("1,2,3", "not a number"), ("3 4", "not a number")],
)  # fmt: skip
def test_an_unclear_cell_is_refused_with_its_cause(cell, cause):
    with pytest.raises(ValueError, match=cause):
        ANY.parse(cell)


@pytest.mark.parametrize(
    ("other", "cell", "number"),
    [("2,5", "1.234", 1234), ("2,5", "1,234", 1.234), ("2.5", "1,234", 1234)],
)
def test_the_rest_of_a_file_settles_its_decimal_mark(other, cell, number):
    kind = Number(options=Number.Options(**Number.settings_for([other, cell])["kind_options"]))
    assert kind.parse(cell) == number
    for stored in (1.234, 1234.0, -1.5e-7, 1e15):
        assert kind.parse(kind.text(stored)) == stored


@pytest.mark.parametrize("value", ["3", True, None, [1], float("inf"), 1e16, 10**400])
def test_a_malformed_value_is_refused(value):
    with pytest.raises(ValueError, match="the value must"):
        ANY.check(value)


def test_a_percent_tolerance_is_a_share_of_the_truth():
    assert ANY.is_right(90, 100) and ANY.is_right(-110, -100) and ANY.is_right(0, 0)
    assert not ANY.is_right(100, 90) and not ANY.is_right(0.01, 0)


def test_a_file_s_tolerance_follows_its_spread_and_not_its_typos():
    cells = [str(number) for number in range(100, 180)]
    assert Number.settings_for([*cells, "1e9", "what"]) == {"tolerance": 10}
    assert Number.settings_for(["7", "7"]) == {}


@pytest.mark.parametrize(
    "crowd", [{}, {"typos": 0.05}, {"spammers": 0.4}, {"in_proportion": True}], ids=str
)
def test_it_beats_the_median_with_honest_confidence_and_intervals(crowd):
    crowd = number_crowd(**crowd)
    project, plain = crowd.aggregated(), crowd.aggregated(strategies={"inference": "median"})
    assert crowd.error(project) < 0.9 * crowd.error(plain)
    confidence, right = crowd.outcome(project)
    assert -0.08 < confidence.mean() - right.mean() < 0.03
    low, high = np.array([each["interval"] for each in project.results().details]).T
    truths = list(crowd.truth.values())
    assert 0.87 < np.mean((low <= truths) & (truths <= high)) < 0.99


def test_workers_who_are_alike_cost_nothing_against_the_mean():
    crowd = number_crowd(unlike=0)
    plain = crowd.aggregated(strategies={"inference": "mean"})
    assert plain.results().value == pytest.approx(
        [np.mean([*s.values()]) for s in crowd.said.values()]
    )
    assert crowd.error(crowd.aggregated()) < 1.01 * crowd.error(plain)


def alike_crowd(errors, overlap):
    """errors(rng, count) gives those of one task."""
    crowd, rng = number_crowd(tasks=400, overlap=overlap), np.random.default_rng(1)
    for task, said in crowd.said.items():
        said.update(zip(said, (crowd.truth[task] + errors(rng, overlap)).tolist(), strict=True))
    return crowd


@pytest.mark.parametrize(
    "errors",
    [
        lambda rng, count: 3 * rng.standard_t(2, count),
        lambda rng, count: rng.normal(0, np.where(rng.random(count) < 0.25, 10, 2)),
        lambda rng, count: 2 * rng.standard_cauchy(count),
        lambda rng, count: rng.normal(0, np.where(rng.random(count) < 0.15, 30, 3)),
    ],
    ids=["heavy tails", "careless moments", "Cauchy", "stray answers"],
)
@pytest.mark.parametrize("overlap", [3, 7])
def test_errors_that_are_mostly_small_and_sometimes_large_cost_nothing_against_the_median(
    errors, overlap
):
    crowd = alike_crowd(errors, overlap)
    plain = crowd.aggregated(strategies={"inference": "median"})
    assert crowd.error(crowd.aggregated()) < 1.01 * crowd.error(plain)


def guessers_and_five_who_know():
    """All are equally busy, and they are more than are compared two by two."""
    crowd, rng = number_crowd(tasks=40, workers=80, overlap=80), np.random.default_rng(1)
    for task, truth in crowd.truth.items():
        numbers = np.append(rng.normal(truth, 1, 5), rng.uniform(10, 110, 75))
        crowd.said[task] = {f"w{n:02}": number for n, number in enumerate(numbers.tolist())}
    return crowd


@pytest.mark.parametrize(
    "simulate",
    [
        lambda: alike_crowd(lambda rng, count: 3 * rng.standard_t(2, count), overlap=12),
        guessers_and_five_who_know,
    ],
    ids=["tails", "trust"],
)
def test_what_is_learned_from_a_sample_does_not_follow_the_order_of_arrival(simulate):
    crowd = simulate()
    forward = crowd.aggregated().results()
    crowd.said = {task: dict(reversed(said.items())) for task, said in reversed(crowd.said.items())}
    backward = crowd.aggregated().results()
    places = [backward.tasks.index(task) for task in forward.tasks]
    assert np.array(backward.value)[places] == pytest.approx(forward.value)
    assert backward.confidence[places] == pytest.approx(forward.confidence)


def test_tasks_that_are_hard_for_everyone_are_not_taken_for_heavy_tails():
    crowd = alike_crowd(lambda rng, count: rng.normal(0, 3 * rng.lognormal(0, 0.5), count), 3)
    plain = crowd.aggregated(strategies={"inference": "mean"})
    assert crowd.error(crowd.aggregated()) < 1.02 * crowd.error(plain)


def test_workers_who_always_give_one_large_number_move_nothing():
    crowd = number_crowd(spammers=0.2)
    for said in crowd.said.values():
        said.update({worker: 1000 for worker in said if worker.startswith("s")})
    assert crowd.error(crowd.aggregated()) < 3


def test_copied_numbers_come_back_exactly():
    crowd = copying_crowd(overlap=3)
    confidence, right = crowd.outcome(crowd.aggregated())
    assert right.mean() > 0.93
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.03)
    results = crowd.aggregated(tolerance="10%").results()
    assert np.mean(np.array(results.value) == list(crowd.truth.values())) > 0.93


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[2.4, 2.5, 25], [7.9, 8, 8.1]], [2.45, 8]),
        ([[10, 11, 12, 1100]], [11]),
        ([[10, 11, 12]], [11]),
        ([[42, 42, 42]], [42]),
        ([[5], [900], [0.25]], [5, 900, 0.25]),
        ([[10, 10.2, 1000], [20, 21, 19], [1500, 1510, 1490]], [10.1, 20, 1500]),
    ],
)
def test_a_tiny_file_gives_what_a_reader_would(rows, expected):
    said = {f"t{task}": dict(zip("abcd", row, strict=False)) for task, row in enumerate(rows)}
    values = Crowd({"kind": "number"}, {}, said).aggregated().results().value
    assert values == pytest.approx(expected, rel=0.03)


def test_guesses_get_no_confidence():
    crowd = number_crowd(spammers=1)
    assert crowd.outcome(crowd.aggregated())[0].max() < 0.2


def test_a_few_truths_mend_a_bias_that_the_whole_crowd_shares():
    crowd = number_crowd(shared_bias=8)
    assert crowd.error(crowd.aggregated()) > 7
    assert crowd.error(crowd.aggregated(verified=8)) < 2.2


def test_truths_unmask_a_majority_that_colludes():
    crowd, rng = number_crowd(overlap=7, spammers=0.6), np.random.default_rng(1)
    for said in crowd.said.values():
        agreed = rng.normal(50, 15)
        said.update({worker: rng.normal(agreed, 2) for worker in said if worker.startswith("s")})
    assert crowd.outcome(crowd.aggregated())[1].mean() < 0.3
    assert crowd.outcome(crowd.aggregated(verified=30))[1].mean() > 0.75


def test_a_worker_s_bias_is_reported_in_the_unit_of_the_numbers():
    crowd = number_crowd(unlike=0)
    for said in crowd.said.values():
        if "w0" in said:
            said["w0"] += 20
    traits = {each.worker: each.traits for each in crowd.aggregated().workers()}
    assert traits["w0"]["bias"] == pytest.approx(20, abs=2.5)


def test_a_live_project_stops_early_and_is_right_as_often_as_it_says():
    crowd = number_crowd(tasks=100, overlap=9, typos=0.03)
    project = crowd.live()
    assert project.summary().spent < 550
    assert crowd.outcome(project)[1].mean() >= 0.9
