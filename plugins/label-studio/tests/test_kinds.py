"""Questions whose answer is more than one label."""

import random
from contextlib import closing

import pytest
from crowdd_label_studio.connector import Connector, Options
from crowdd_label_studio.daemon import Daemon
from crowdd_label_studio.questions import read_questions
from crowdd_label_studio.verdicts import BUSY_TOLERANCE, QUIET_TOLERANCE

from crowdd import InputError

from .test_sync import crowdd, redis_url, sync

__all__ = ["crowdd", "redis_url", "sync"]  # fixtures

STARS = '<Rating name="stars" toName="text" maxRating="3"/>'
NOTE = '<TextArea name="note" toName="text"/>'
SPANS = '<Labels name="who" toName="text"><Label value="PER"/></Labels>'
BOXES = '<RectangleLabels name="who" toName="text"><Label value="PER"/></RectangleLabels>'
BOX = {"x": 1, "y": 2, "width": 3, "height": 4, "rectanglelabels": ["PER"]}


def questions_in(controls, named=()):
    return read_questions(f'<View><Text name="text" value="$text"/>{controls}</View>', named)[0]


@pytest.mark.parametrize(
    ("control", "regions", "answer"),
    [
        (STARS, [{"rating": 3}], "3"),
        (STARS, [{"rating": 0}], None),
        (STARS, [{"rating": 4}], None),
        (STARS, [], None),
        (NOTE, [{"text": [" "]}], None),
        (SPANS, [], "[]"),
        (SPANS, [{"start": 2, "end": 1, "labels": ["PER"]}], None),
        (SPANS, [{"start": 0, "end": 1, "labels": ["ORG"]}], None),
        (BOXES, [BOX | {"rotation": 10}], None),
        (BOXES, [BOX | {"width": 0}], "[]"),
    ],
)
def test_what_counts_as_an_answer(control, regions, answer):
    [question] = questions_in(control)
    result = [{"from_name": question.name, "value": each} for each in regions]
    assert question.answer_in(result) == answer


@pytest.mark.parametrize("spelling", ["visibleWhen", "visiblewhen"])
def test_a_conditional_question_is_left_alone_in_any_letter_case(spelling):
    controls = f'{STARS}<View {spelling}="choice-selected">{SPANS}</View>'
    assert [each.name for each in questions_in(controls)] == ["stars"]


def test_a_comment_is_run_only_alone_or_by_name():
    assert [each.name for each in questions_in(STARS + NOTE)] == ["stars"]
    assert [each.kind for each in questions_in(NOTE)] == ["text"]
    assert [each.name for each in questions_in(STARS + NOTE, ["note"])] == ["note"]
    with pytest.raises(InputError, match='"nose" cannot be run'):
        questions_in(NOTE, ["nose"])


def test_a_connected_project_takes_on_another_kind_only_by_name(studio, crowdd, sync):
    studio.add_task()
    sync()
    studio.project["label_config"] = studio.project["label_config"].replace(
        "</View>", f"{STARS}</View>"
    )
    assert '"stars" (not named with --question)' in sync()
    assert crowdd.projects() == ["label-studio-1-pet"]


def test_an_answer_does_not_rewrite_the_estimate_of_every_open_task(studio, api, crowdd, redis_url):
    number = '<Number name="age" toName="text"/>'
    studio.project["label_config"] = f'<View><Text name="text" value="$text"/>{number}</View>'
    rng, tasks = random.Random(0), [studio.add_task() for _ in range(60)]

    def answer(task, user):
        value = {"number": round(task + rng.gauss(user, 5), 1)}
        studio.answer(task, user)["result"] = [{"from_name": "age", "value": value}]

    def rewritten(tolerance):
        studio.requests.clear()
        while connector.step(tolerance):
            pass
        return sum("predictions" in each.url.path for each in studio.writes)

    for task in tasks:
        for user in (2, 3):
            answer(task, user)
    with (
        closing(Daemon(redis_url)) as daemon,
        closing(Connector(api, daemon, Options({"tolerance": 1}, write=True))) as connector,
    ):
        rewritten(QUIET_TOLERANCE)
        for task in tasks[:3]:
            answer(task, 4)
        assert rewritten(BUSY_TOLERANCE) <= 3
        rewritten(QUIET_TOLERANCE)
    results = crowdd.results("label-studio-1-age")
    for task, value in zip(results.tasks, results.value, strict=True):
        [held] = studio.tasks[int(task)]["predictions"]
        assert held["result"][0]["value"] == {"number": value}
