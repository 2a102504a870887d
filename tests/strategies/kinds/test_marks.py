"""Spans and boxes: their values, and what their backends have in common."""

import itertools
import json
import re

import numpy as np
import pytest

from crowdd import LocalProject, SettingsError, events
from crowdd.strategies.kinds.boxes import Boxes
from crowdd.strategies.kinds.spans import Spans
from crowdd.strategies.values.error_counts import chance_of_at_most
from tests.strategies.kinds.simulated_choices import Crowd
from tests.strategies.kinds.simulated_marks import (
    LABELS,
    box,
    boxes_crowd,
    mean_distance,
    span,
    spans_crowd,
)

SPANS, BOXES = Spans(LABELS), Boxes(LABELS)
both_kinds = pytest.mark.parametrize("simulated", [spans_crowd, boxes_crowd])


def combined(kind, *answers, **settings):
    """The value and the details of one task with these answers."""
    said = {"t": {f"w{place}": answer for place, answer in enumerate(answers)}}
    results = Crowd({"kind": kind, "labels": LABELS}, {}, said).aggregated(**settings).results()
    return results.value[0], results.details[0]


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        (SPANS, "0-4", "must be a list of spans"),
        (SPANS, [span(0, 2), span(4, 4)], "span 2: end (4) must be above start (4)"),
        (SPANS, [span(-1, 4)], "start must be from 0"),
        (SPANS, [span(0, 10**400)], "end must be from 0"),
        (SPANS, [span(0, 4) | {"end": 4.5}], "whole number"),
        (SPANS, [span(0, 4) | {"end": True}], "must be a number"),
        (SPANS, [span(0, 4, "d")], 'label "d" is not one of a, b, c'),
        (SPANS, [{"start": 0, "end": 4}], '"label" is missing'),
        (SPANS, [{"start": 0, "end": 4, "labels": ["a", "b"]}], "once for each"),
        (SPANS, [span(0, 1)] * 1001, "1,000 spans at most"),
        (BOXES, [[0, 0, 5, 5]], "must name its x, y, width"),
        (BOXES, [box(0, 0, 0, 5)], "above 0"),
        (BOXES, [box(0, 0, 5, 5) | {"y": None}], '"y" is missing'),
        (BOXES, [box(0, "nan", 5, 5)], "finite"),
        (BOXES, [box(0, 0, 5, 5) | {"x": 10**400}], "x must be within"),
        (BOXES, [box(0, 0, 5, 5) | {"rotation": 30}], "rotated"),
    ],
)
def test_a_malformed_value_is_refused_with_its_cause(kind, value, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        kind.check(value)


@pytest.mark.parametrize(
    "cell",
    [
        '[{"start": 6, "end": 9, "label": "b"}, {"start": 0, "end": 4.0, "label": "a"}]',
        "[{'start': 0, 'end': 4, 'label': ' A'}, {'start': 6, 'end': 9, 'labels': ['b']}]",
        "[(0, 4, 'a'), (6, 9, 'B'), (0, 4, 'a')]",
    ],
)
def test_spans_are_read_as_other_tools_save_them(cell):
    assert SPANS.check(SPANS.parse(cell)) == ((0, 4, 0), (6, 9, 1))


def test_a_files_labels_are_found_whatever_their_case():
    cells = ['[[0, 1, "PER"], [2, 3, "PER"]]', '[[0, 1, "per"], [4, 5, "LOC"]]', "broken", "7", ""]
    assert Spans.settings_for(cells) == {"labels": ["LOC", "PER"]}
    unlabelled = '[{"left": 1, "top": 2, "width": 3, "height": 4}]'
    kind = Boxes(**Boxes.settings_for([unlabelled]))
    assert kind.plain(kind.check(kind.parse(unlabelled))) == [box(1, 2, 3, 4, "box")]


@pytest.mark.parametrize(("kind", "simulated"), [(SPANS, spans_crowd), (BOXES, boxes_crowd)])
def test_values_survive_their_text_form(kind, simulated):
    for answer in simulated(tasks=10).answers():
        stored = kind.check(answer.value)
        assert kind.check(kind.parse(kind.text(stored))) == stored
        assert kind.check(json.loads(kind.text(stored))[::-1]) == stored


@pytest.mark.parametrize("settings", [{"tolerance": 5}, {"kind_options": {"overlap": 0}}])
def test_settings_that_would_make_anything_right_are_refused(settings):
    with pytest.raises(SettingsError, match=r"tolerance|overlap"):
        LocalProject({"kind": "boxes", "labels": LABELS, **settings})


def test_the_distance_of_boxes_is_that_of_the_best_pairing_of_their_pixels():
    def pixels(x, y, width, height, label):
        return set(itertools.product(range(x, x + width), range(y, y + height), [label]))

    rng = np.random.default_rng(0)
    for _ in range(60):
        rows = [
            rng.integers([0, 0, 4, 4, 0], [3, 3, 8, 8, 2], (n, 5)) for n in rng.integers(1, 6, 2)
        ]
        few, many = sorted((sorted(set(map(tuple, each.tolist()))) for each in rows), key=len)
        hits = max(
            sum(
                2 * len(a & b) >= len(a | b)
                for a, b in zip(order, [pixels(*f) for f in few], strict=True)
            )
            for order in itertools.permutations([pixels(*each) for each in many], len(few))
        )
        assert BOXES.distance(few, many) == pytest.approx(1 - 2 * hits / (len(few) + len(many)))


def test_spans_match_exactly_unless_less_overlap_is_asked_for():
    ours, true = ((0, 10, 0), (20, 30, 1), (40, 50, 0)), ((0, 10, 0), (22, 30, 1))
    assert SPANS.distance(ours, true) == pytest.approx(1 - 2 / 5)
    loose = Spans(LABELS, options=Spans.Options(overlap=0.8))
    assert loose.distance(ours, true) == pytest.approx(1 - 4 / 5)


def test_the_chance_of_few_errors_is_close_to_the_exact_one():
    chances, exact = np.random.default_rng(0).uniform(0, 0.5, 12), np.ones(1)
    for chance in chances:
        exact = np.convolve(exact, [1 - chance, chance])
    found = chance_of_at_most(np.arange(13.0)[:, None], np.zeros(12, int), chances, np.zeros(1), 0)
    assert found[:, 0] == pytest.approx(exact.cumsum(), abs=0.01)


def test_the_best_parts_of_different_answers_are_combined():
    true = [span(0, 5), span(10, 15, "b"), span(20, 25, "c")]
    faults = [span(0, 7), span(10, 15, "c"), span(21, 25, "c")]
    answers = [[*true[:at], fault, *true[at + 1 :]] for at, fault in enumerate(faults)]
    assert combined("spans", *answers)[0] == true


@pytest.mark.parametrize("inner", [span(4, 8, "b"), span(4, 8), span(0, 12, "b"), span(9, 20)])
@pytest.mark.parametrize("workers", [1, 3])
def test_spans_that_workers_give_together_are_all_kept(inner, workers):
    assert combined("spans", *[[span(0, 12), inner]] * workers)[0] == [span(0, 12), inner]


def test_a_rival_span_that_is_left_out_is_named():
    value, details = combined("spans", [span(0, 12)], [span(4, 12)])
    [other] = details["doubtful"]
    assert {value[0]["start"], other["start"]} == {0, 4}
    assert other["probability"] == details["probabilities"][0] < 0.5


def test_labels_that_nest_elsewhere_are_no_rivals():
    crowd = spans_crowd(tasks=40, nested=True, slips=(0, 0.1))
    crowd.said["t0"] = {"w0": [span(0, 12)], "w1": [span(3, 9, "b")]}
    crowd.said["t0"] |= {"w2": [span(0, 11)], "w3": [span(3, 9, "b")], "w4": [span(0, 12)]}
    crowd.said["t0"] |= {"w5": [span(3, 9, "b")], "w6": [span(0, 12)], "w7": [span(3, 9, "b")]}
    results = crowd.aggregated().results()
    assert results.value[results.tasks.index("t0")] == [span(0, 12), span(3, 9, "b")]


def test_things_that_overlap_keep_their_own_boxes():
    things = [box(10, 10, 40, 80), box(12, 20, 40, 80, "b"), box(20, 10, 40, 80)]
    assert combined("boxes", things, things, things[:2], things[1:])[0] == things


def test_hundreds_of_lines_with_one_margin_are_told_apart():
    lines = [box(0, 20 * line, 500, 16) for line in range(300)]
    assert combined("boxes", lines[1:], lines[:-1], lines[::2], lines[1::2], lines)[0] == lines


def test_a_box_has_the_label_of_most_and_a_stray_one_does_not_pull_it():
    answers = [
        box(10, 10, 40, 40),
        box(10, 10, 40, 40, "b"),
        box(10, 10, 40, 40),
        box(10, 10, 90, 60),
    ]
    [found], _ = combined("boxes", *([each] for each in answers))
    assert found == pytest.approx(answers[0], abs=3)


def test_the_plain_baseline_takes_the_median_of_what_most_drew():
    answers = [[box(0, 0, 10, 10), box(50, 0, 9, 9)], [box(1, 0, 12, 10)], [box(3, 1, 11, 10)]]
    found = Crowd(
        {"kind": "boxes", "labels": LABELS}, {}, {"t": dict(zip("uvw", answers, strict=True))}
    )
    project = found.aggregated(strategies={"inference": "box-majority"})
    assert project.results().value == [[box(1, 0, 11, 10)]]


def test_the_unit_of_boxes_does_not_matter():
    pixels, shares = (boxes_crowd(tasks=40, unit=unit).aggregated().results() for unit in (1, 1e-3))
    assert shares.confidence == pytest.approx(pixels.confidence, abs=1e-6)
    widths = [[each["width"] for value in r.value for each in value] for r in (pixels, shares)]
    assert np.array(widths[1]) * 1000 == pytest.approx(widths[0], rel=2e-3)


def test_a_few_truths_mend_boxes_that_everyone_draws_too_large():
    crowd = boxes_crowd(tasks=60, too_large=1.5)
    confidence, right = crowd.outcome(crowd.aggregated(verified=15))
    assert crowd.outcome(crowd.aggregated())[1].mean() < 0.2
    assert right.mean() > 0.85
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.12)


def test_truths_teach_that_a_label_is_mostly_overlooked():
    crowd = spans_crowd(blind_to="c")
    taught = mean_distance(crowd, crowd.aggregated(verified=30))
    assert taught < 0.8 * mean_distance(crowd, crowd.aggregated())


@both_kinds
def test_spammers_are_found_and_outweighed(simulated):
    crowd = simulated(tasks=100, spammers=0.5)
    project, plain = crowd.aggregated(), crowd.aggregated(strategies={"inference": "medoid"})
    assert mean_distance(crowd, project) < 0.6 * mean_distance(crowd, plain)
    recall = {each.worker: each.traits["recall"] for each in project.workers()}
    spammers, honest = ([recall[name] for name in recall if name[0] == sort] for sort in "sw")
    assert max(spammers) < min(honest)


@both_kinds
def test_confidence_is_cautious_at_first_and_calibrated_by_truths(simulated):
    crowd = simulated(tasks=250, overlap=3)
    confidence, right = crowd.outcome(crowd.aggregated())
    assert right.mean() - 0.25 < confidence.mean() < right.mean()
    confidence, right = crowd.outcome(crowd.aggregated(verified=80))
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.08)
    assert right[confidence > 0.9].mean() > 0.9 > right[confidence < 0.7].mean() + 0.2


@both_kinds
@pytest.mark.parametrize("size", [{"tasks": 60}, {"tasks": 60, "overlap": 2}, {"tasks": 3}])
def test_pure_noise_gets_no_confidence(simulated, size):
    confidence = simulated(spammers=1, **size).aggregated().results().confidence
    assert confidence.mean() < 0.2


@pytest.mark.parametrize("kind", ["spans", "boxes"])
def test_nothing_to_mark_is_an_answer_and_no_answer_is_not(kind):
    project = Crowd(
        {"kind": kind, "labels": LABELS}, {}, {"t": {name: [] for name in "uvw"}}
    ).aggregated()
    project.send([events.TaskAdd("unanswered")], now=0)
    results = project.results()
    assert results.value[0] == []
    assert results.confidence[0] > 0.8
    assert results.confidence[1] == 0


@pytest.mark.parametrize("kind", ["spans", "boxes"])
def test_the_result_keeps_to_the_limit_on_marks(kind, monkeypatch):
    monkeypatch.setattr(Spans.__base__, "most_marks", 4)
    marks = [
        span(9 * at, 9 * at + 5) if kind == "spans" else box(9 * at, 0, 5, 5) for at in range(5)
    ]
    assert len(combined(kind, *([m for m in marks if m != out] for out in marks * 8))[0]) == 4


@both_kinds
def test_a_live_project_pays_for_more_answers_only_where_they_are_needed(simulated):
    crowd = simulated(tasks=50, overlap=10, slips=(0, 0.1))
    project = crowd.live(audit_share=0)
    answers = project.results().answers
    assert crowd.outcome(project)[1].mean() >= 0.9
    assert answers.min() == 2 < answers.mean() < 4.5
