import numpy as np
import pytest

from crowdd import SettingsError
from crowdd.strategies.kinds.rating import Rating
from tests.strategies.kinds.simulated_choices import Crowd, rating_crowd

STARS = Rating(["1", "2", "3", "4", "5"])


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("5;1;3", "1;2;3;4;5"),
        ("10;9;8.0;8", "8;9;10"),
        ("1;2,5;2", "1;1.5;2;2.5"),
        ("-2;1", "-2;-1;0;1"),
        ("100;0;50", "0;50;100"),
        ("1;2;2;oops", "1;2"),
        ("Good;poor;excellent;good;good;fair", "poor;fair;good;excellent"),
        ("agree;Strongly disagree;neutral", "Strongly disagree;neutral;agree"),
        ("high;low;medium", "low;medium;high"),
        ("10 - best;2 stars;Awful (1)", "Awful (1);2 stars;10 - best"),
        ("★★☆;★☆☆", "★☆☆;★★☆"),
    ],
)
def test_the_grades_of_a_file_are_put_in_order(cells, labels):
    assert Rating.settings_for(cells.split(";")) == {"labels": labels.split(";")}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("red;green;blue", "order of the grades"),
        ("good;great;very good", "order of the grades"),
        ("1;2;3;4;5;99", "99 is far from all others"),
    ],
)
def test_grades_of_unknown_order_are_refused(cells, cause):
    with pytest.raises(ValueError, match=cause):
        Rating.settings_for(cells.split(";"))


def test_a_grade_is_taken_in_any_spelling_and_comes_back_as_a_number():
    assert {STARS.check(each) for each in (4, 4.0, "4", STARS.parse(" 4,0"))} == {3}
    assert repr(STARS.plain(3)) == "4"
    assert Rating(["Bad", "Good"]).parse("GOOD") == "Good"


@pytest.mark.parametrize("value", [6, 2.5, True, [4], None, "four", float("nan"), 10**400])
def test_what_is_no_grade_is_refused(value):
    with pytest.raises(ValueError, match=r"one grade|not one of"):
        STARS.check(value)


@pytest.mark.parametrize(
    ("labels", "cause"), [(["1", "10", "2"], "in order"), (list(map(str, range(102))), "101")]
)
def test_an_impossible_scale_is_refused(labels, cause):
    with pytest.raises(SettingsError, match=cause):
        Rating(labels)


def test_by_default_only_a_long_scale_forgives_a_near_grade():
    assert not Rating([str(n) for n in range(1, 11)]).is_right(3, 4)
    assert Rating([str(n) for n in range(11)]).is_right(3, 4)
    assert Rating(["10", "20", "30"], 10).is_right(0, 1)


@pytest.mark.parametrize("tasks", [1, 3])
def test_one_three_and_five_give_three(tasks):
    said = {f"t{task}": {"a": 1, "b": 3, "c": 5} for task in range(tasks)}
    results = Crowd({"kind": "rating", "labels": STARS.labels}, {}, said).aggregated().results()
    assert results.value == [3] * tasks
    assert results.details[0]["mean"] == pytest.approx(3, abs=0.01)
    assert results.confidence.max() < 0.6


def test_the_mean_is_on_the_scale_of_the_labels_and_follows_the_probabilities():
    said = {"t": {"a": 10, "b": 50, "c": 50}}
    crowd = Crowd({"kind": "rating", "labels": ["10", "20", "50"]}, {}, said)
    details = crowd.aggregated().results().details[0]
    expected = sum(int(label) * chance for label, chance in details["probabilities"].items())
    assert 30 < details["mean"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("crowd", [{}, {"spammers": 0.4}, {"grades": 11}], ids=str)
def test_it_beats_the_mean_and_knows_how_sure_to_be(crowd):
    crowd = rating_crowd(**crowd)
    project, plain = crowd.aggregated(), crowd.aggregated(strategies={"inference": "mean"})
    assert crowd.error(project, "mean") < 0.85 * crowd.error(plain, "mean")
    confidence, right = crowd.outcome(project)
    assert -0.15 < confidence.mean() - right.mean() < 0.05


def test_the_baselines_are_the_plain_mean_and_median():
    crowd = rating_crowd(tasks=20, overlap=4)
    for name, average in (("mean", np.mean), ("median", np.median)):
        details = crowd.aggregated(strategies={"inference": name}).results().details
        expected = [average(list(said.values())) for said in crowd.said.values()]
        assert [each["mean"] for each in details] == pytest.approx(expected)


def test_guesses_get_no_confidence():
    crowd = rating_crowd(spammers=1)
    assert crowd.outcome(crowd.aggregated())[0].max() < 0.35


def test_truths_mend_a_bias_that_the_whole_crowd_shares():
    crowd = rating_crowd(shared_bias=1)
    assert crowd.outcome(crowd.aggregated())[1].mean() < 0.2
    confidence, right = crowd.outcome(crowd.aggregated(verified=40))
    assert right.mean() > 0.75
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.1)


def test_a_live_project_stops_early_and_is_right_as_often_as_it_says():
    crowd = rating_crowd(tasks=100, overlap=9, noise=0.09)
    project = crowd.live()
    assert project.summary().spent < 550
    assert crowd.outcome(project)[1].mean() >= 0.9
