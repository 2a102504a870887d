"""Other models' predictions, from Label Studio's records to crowdd's events."""

import msgspec
import pytest
from crowdd_label_studio.facts import Facts, ModelLabel, facts_of, news
from crowdd_label_studio.questions import Question, text_field
from crowdd_label_studio.records import Task

from crowdd import Settings, events

from .fake import RECORDED_TASKS, regions

PET = Question("pet", "text", ("cat", "dog"))

PET_SETTINGS = Settings.from_dict({"labels": list(PET.labels)})


def prediction(number, model, label, score=None, **region):
    result = [regions(pet=label)[0] | region]
    return {"id": number, "model_version": model, "score": score, "result": result}


def facts(*predictions, annotations=(), with_models=True):
    task = RECORDED_TASKS[0] | {"predictions": predictions, "annotations": annotations}
    return facts_of(msgspec.convert(task, Task), PET, with_models=with_models)


def test_each_other_models_latest_prediction_is_taken_and_never_crowdds_own():
    found = facts(
        prediction(5, "bert", "dog", 0.7),
        prediction(1, "bert", "cat", 0.9),
        prediction(2, "crowdd", "cat", 0.99),
        prediction(3, "crowdd-verify", "cat", 0.6),
        prediction(4, None, "cat"),
        prediction(6, "broken", "fish", 0.9),
        {"id": 7, "model_version": "empty", "score": 1, "result": None},
    )
    assert found.guesses == {"bert": ModelLabel("dog", 0.7), "unnamed": ModelLabel("cat", None)}


@pytest.mark.parametrize(
    ("score", "own_score", "confidence"),
    [(0.6, 0.8, 0.8), (0.6, "high", 0.6), (0.6, 80, 0.6), (87, None, None), (0, None, None)],
)
def test_only_a_score_that_could_be_a_probability_is_a_confidence(score, own_score, confidence):
    sent = prediction(1, "bert", "dog", score)
    sent["result"][0]["score"] = own_score
    assert facts(sent).guesses["bert"].confidence == confidence


def test_an_annotation_copied_from_a_model_is_no_vote_but_one_that_a_person_accepted_is():
    made = RECORDED_TASKS[0]["annotations"][0] | {"parent_prediction": 1}
    annotations = [made | {"completed_by": 2, "lead_time": None}, made | {"completed_by": 3}]
    theirs = prediction(1, "bert", "cat")
    assert set(facts(theirs, annotations=annotations).votes) == {"3"}
    without = facts(theirs, annotations=annotations, with_models=False)
    assert (set(without.votes), without.guesses) == ({"2", "3"}, {})


def test_a_prediction_does_not_outlive_its_task_when_the_id_is_used_again():
    old = facts(prediction(1, "bert", "dog", 0.7))
    assert list(news("1", old, old, PET, PET_SETTINGS)) == []
    assert list(news("1", old, Facts("another task"), PET, PET_SETTINGS)) == [
        events.Prediction("1", "bert", {"cat": 0.5, "dog": 0.5}),
        events.TaskRemove("1"),
        events.TaskAdd("1"),
    ]


@pytest.mark.parametrize(
    ("tag", "field"),
    [
        ('<Text name="text" value="$review"/>', "review"),
        ('<Text name="text" value="$review" valueType="url"/>', None),
        ('<Text name="text" value="Read this"/><Text name="other" value="$review"/>', None),
        ('<Image name="text" value="$review"/>', None),
    ],
)
def test_only_text_that_the_question_is_about_is_its_content(tag, field):
    assert text_field(f"<View>{tag}</View>", PET) == field
