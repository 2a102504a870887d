"""The kind `text` and its backend."""

import numpy as np
import pytest

from crowdd import LocalProject, events
from crowdd.strategies.kinds.text import Text
from crowdd.strategies.values.text_alignment import aligned
from crowdd.strategies.values.text_spelling import written
from tests.strategies.kinds.simulated_choices import Crowd
from tests.strategies.kinds.simulated_marks import mean_distance, text_crowd


def combined(*answers, **options):
    said = {"t": {f"w{place}": answer for place, answer in enumerate(answers)}}
    return Crowd({"kind": "text", "kind_options": options}, {}, said).aggregated().results()


@pytest.mark.parametrize(
    ("estimate", "truth", "distance"),
    [
        ("It\u2019s a well-known café.", "it's a well known CAFE\u0301", 0),
        ("the cat sat", "the black cat sat down", 2 / 5),
        ("it costs 35", "it costs 3.5", 1 / 3),
        ("5 degrees", "-5 degrees", 1 / 2),
        ("up 5", "up 5%", 1 / 2),
        ("今天天气很好", "今天天汽很好。", 1 / 6),
        ("किताब पढ़ो", "कातिब पढ़ो", 1 / 2),
        ("far too many words", "one", 1),
        ("something", "", 1),
    ],
)
def test_the_distance_is_the_word_error_rate(estimate, truth, distance):
    assert Text().distance(estimate, truth) == pytest.approx(distance)


def test_case_punctuation_and_characters_count_if_asked():
    assert Text(options=Text.Options(exact=True)).distance("hi, you", "Hi, you!") == 2 / 4
    assert Text(options=Text.Options(unit="character")).distance("ab-12", "AB 13") == 1 / 4


@pytest.mark.parametrize(("value", "cause"), [(["a"], "a string"), ("a" * 10_001, "10,000")])
def test_a_malformed_text_is_refused_with_its_cause(value, cause):
    answer = {"type": "answer", "task": "t", "worker": "w", "value": value}
    [rejected] = LocalProject({"kind": "text"}).send([answer])
    assert cause in rejected.reason


@pytest.mark.parametrize(
    ("answers", "result"),
    [
        (
            ["Well, Dr. Lee sad so.", "Well, Dr. Li said so.", "Will, Dr. Lee said so."],
            "Well, Dr. Lee said so.",
        ),
        (["Yes, it is.", "yes it is", "Yes, it is.", "Yes it is!"], "Yes, it is."),
        (["Um, we left early.", "We left erly.", "We lift early."], "We left early."),
        (
            ["One two\nthree for", "One too\nthree four", "Won two\nthree four"],
            "One two\nthree four",
        ),
        (["今天天汽很好。", "今天天气很号。", "金天天气很好。"], "今天天气很好。"),
        (["私はiPhoneを買た", "私わiPhoneを買った", "私はiFoneを買った"], "私はiPhoneを買った"),
        (["?", "?", "a"], "?"),
        (["", ""], ""),
    ],
)
def test_the_result_has_the_best_words_as_people_wrote_them(answers, result):
    assert combined(*answers).value == [result]


def test_only_as_many_long_answers_are_used_as_there_is_room_for(monkeypatch):
    monkeypatch.setattr(Text, "longest", 5)
    assert combined(*["first"] * 4, *["later"] * 6).value == ["first"]
    assert combined(*["a"] * 4, *["b"] * 6).value == ["b"]


def test_codes_are_combined_character_by_character():
    assert combined("AB-1284", "A8-1234", "AB-I234", unit="character").value == ["AB-1234"]


def test_a_doubtful_word_is_named_with_its_place():
    results = combined("We saw the cat.", "We saw the hat.")
    [doubt] = results.details[0]["doubtful"]
    assert {results.value[0][doubt["start"] : doubt["end"]], doubt["alternative"]} == {"cat", "hat"}
    assert results.confidence[0] < 0.5


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"unit": "character"}])
def test_any_choice_of_readings_is_written_out_with_just_those_words(options):
    kind, rng = Text(options=Text.Options(**options)), np.random.default_rng(0)
    parts = ["a", "B", "it's", "3", "-", ".", "'", ", ", " ", " ", " ", "好", "ß", "\n"]
    for _ in range(300):
        texts = ["".join(rng.choice(parts, rng.integers(12))) for _ in range(3)]
        words = list(map(kind.words, texts))
        alignment = aligned(words[0], words)
        slot, givers = alignment.readings[:, :2].T.astype(int)
        for rank, own in enumerate(words):
            chosen = alignment.with_choices(np.flatnonzero(givers >> rank & 1))
            assert tuple(word for word, _ in chosen) == own
        lots = [rng.choice(np.flatnonzero(slot == each)) for each in range(len(alignment.slots))]
        mixed = tuple(word for word, _ in alignment.with_choices(lots))
        assert kind.words("".join(written(kind, mixed, texts, [1, 1, 1]))) == mixed


@pytest.mark.parametrize("spaces", [True, False])
def test_spammers_are_found_and_outweighed(spaces):
    crowd = text_crowd(tasks=100, spammers=0.5, spaces=spaces)
    project, plain = crowd.aggregated(), crowd.aggregated(strategies={"inference": "medoid"})
    assert mean_distance(crowd, project) < 0.7 * mean_distance(crowd, plain)
    rates = {each.worker: each.traits["error_rate"] for each in project.workers()}
    spammers, honest = ([rates[name] for name in rates if name[0] == sort] for sort in "sw")
    assert min(spammers) > max(honest)


def test_truths_mend_words_that_the_whole_crowd_writes_otherwise():
    names = ["Ash", "Birch", "Cole", "Dunn", "Ely", "Fox"]
    truth = {name: f"Ask mister {name}." for name in names}
    said = {name: dict.fromkeys("uvw", f"Ask um mr {name}.") for name in names}
    assert Crowd({"kind": "text"}, truth, said).aggregated(5).results().value[-1] == truth["Fox"]
    assert "um mr" in Crowd({"kind": "text"}, truth, said).aggregated(2).results().value[-1]


def test_confidence_is_cautious_at_first_and_calibrated_by_truths():
    crowd = text_crowd(tasks=300, overlap=3)
    confidence, right = crowd.outcome(crowd.aggregated())
    assert right.mean() - 0.25 < confidence.mean() < right.mean()
    confidence, right = crowd.outcome(crowd.aggregated(verified=100))
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.08)
    assert right[confidence > 0.9].mean() > 0.9 > right[confidence < 0.7].mean() + 0.2


@pytest.mark.parametrize("size", [{"tasks": 60}, {"tasks": 60, "overlap": 2}, {"tasks": 3}])
def test_pure_noise_gets_no_confidence(size):
    project = text_crowd(spammers=1, **size).aggregated()
    project.send([events.TaskAdd("unanswered")], now=0)
    assert project.results().confidence.max() < 0.2


def test_a_live_project_pays_for_more_answers_only_where_they_are_needed():
    crowd = text_crowd(tasks=60, overlap=10)
    project = crowd.live(audit_share=0)
    answers = project.results().answers
    assert crowd.outcome(project)[1].mean() >= 0.9
    assert answers.min() == 2 < answers.mean() < 4.5
