"""Questions whose answer is more than one label."""

import pytest
from crowdd_label_studio.questions import read_questions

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
