import msgspec
import pytest
from crowdd_label_studio import api as api_module
from crowdd_label_studio import mirror as mirror_module
from crowdd_label_studio.facts import facts_of
from crowdd_label_studio.mirror import Mirror
from crowdd_label_studio.projects import project_name
from crowdd_label_studio.questions import Question, read_questions
from crowdd_label_studio.records import Task

from crowdd import InputError

from .fake import OWNER, RECORDED_TASKS, regions

PET = Question("pet", "text", ("cat", "dog"))
TWO = '<Choice value="a"/><Choice value="b"/>'


def test_questions_that_can_be_run_are_taken_and_the_rest_are_named():
    questions, others = read_questions(
        f"""<View><Text name="text" value="$text"/>
        <Choices name="pet" toName="text" choice="single-radio">
          <View><Choice value="cat"/></View><Choice value="Guinea pig" alias="gp"/>
        </Choices>
        <Choices name="many" toName="text" choice="multiple">{TWO}</Choices>
        <Choices name="region" toName="text" perRegion="true">{TWO}</Choices>
        <View visibleWhen="choice-selected"><Choices name="if" toName="text">{TWO}</Choices></View>
        <Choices name="own" toName="text" value="$options"/>
        <Choices name="box" toName="text"><Choice value="ticked"/></Choices>
        <TextArea name="note" toName="text"/></View>"""
    )
    assert questions == [
        Question("pet", "text", ("cat", "gp")),
        Question("many", "text", ("a", "b"), "multiple Choices"),
    ]
    assert [each.split('"')[1] for each in others] == ["region", "if", "own", "box", "note"]


def test_project_without_a_question_is_refused():
    with pytest.raises(InputError, match=r'no question.*"day" \(DateTime\)'):
        read_questions('<View><DateTime name="day" toName="text"/></View>')


def test_any_question_names_give_distinct_project_names():
    names = ["pet", "a b", "a_b", "種類", "大小", "x" * 99, "x" * 100]
    made = {project_name("site", PET._replace(name=name)) for name in names}
    assert len(made) == len(names)
    assert "site-pet" in made
    assert all(name.isascii() and " " not in name and len(name) <= 64 for name in made)


def test_recorded_annotations_are_read_for_what_they_are():
    def read(task, reviewers=()):
        facts = facts_of(msgspec.convert(task, Task), PET, reviewers)
        return {w: vote.label for w, vote in facts.votes.items()}, facts.skips, facts.truth

    assert [read(task) for task in RECORDED_TASKS] == [
        ({"2": "cat", "3": "cat"}, set(), None),
        ({"2": "dog"}, set(), None),  # edited
        ({}, {"2"}, None),  # skipped
        ({"2": "cat"}, set(), "dog"),  # with a ground truth
        ({}, {"2", "3"}, None),  # empty, and not a label
        ({"2": "dog"}, set(), None),  # twice by one user
        ({}, set(), None),  # made in bulk from crowdd's prediction
        ({"2": "dog"}, set(), None),  # corrected by the owner
    ]
    as_reviewer = [read(task, {str(OWNER)})[2] for task in RECORDED_TASKS]
    assert as_reviewer == [None, None, None, "dog", None, None, None, "dog"]


@pytest.mark.parametrize(
    "result",
    [
        None,
        {"pet": "cat"},
        ["cat"],
        [{"from_name": "pet", "value": {"choices": [["cat"]]}}],
        [{"from_name": "pet", "value": {"choices": ["cat", "dog"]}}],
        regions(size="cat"),
    ],
)
def test_malformed_result_is_no_vote(result):
    assert PET.answer_in(result) is None


def test_no_task_is_missed_when_pages_shift(studio, api, monkeypatch):
    def delete_the_first_task(request):
        if len(studio.requests) > 3:
            del studio.tasks[min(studio.tasks)]

    monkeypatch.setattr(api_module, "PAGE_SIZE", 3)
    ids = {studio.add_task() for _ in range(10)}
    studio.intercept = delete_the_first_task
    assert Mirror(api).poll() == ids


def test_change_that_is_committed_late_is_found(studio, api):
    early, late = studio.add_task(), studio.add_task()
    mirror = Mirror(api)
    mirror.poll()
    stamp = studio.now()
    studio.answer(early, 2, pet="cat")
    assert mirror.poll() == {early}
    studio.answer(late, 2, pet="cat")
    studio.tasks[late]["updated_at"] = stamp
    assert mirror.poll() == {late}


def test_deletion_is_found_though_the_total_is_unchanged(studio, api):
    first, _ = studio.add_task(), studio.add_task()
    mirror = Mirror(api)
    mirror.poll()
    del studio.tasks[first]
    added = studio.add_task()
    assert mirror.poll() == {first, added}
    assert mirror.tasks.keys() == studio.tasks.keys()


def test_idle_poll_is_one_request(studio, api, monkeypatch):
    monkeypatch.setattr(mirror_module, "LATE_COMMIT_SECONDS", 0)
    studio.load_recording()
    mirror = Mirror(api)
    mirror.poll()
    mirror.poll()
    studio.requests.clear()
    assert mirror.poll() == set()
    assert len(studio.requests) == 1
