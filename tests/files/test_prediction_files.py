"""Files and frames of predictions, as users save them."""

import pytest

import crowdd
from crowdd import InputError
from crowdd.events import Prediction
from crowdd.files.options import FileOptions
from crowdd.files.predictions import read_predictions

LONG = "task,model,label,probability\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, labels=("cat", "dog"), tasks=("a", "b"), declared=False):
        (path := tmp_path / "p.csv").write_text(text)
        return read_predictions(path, "m", tasks, labels, FileOptions(), declared=declared)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        LONG + "a,m,cat,0.25\na,m,dog,0.75\n",
        "Scores of March\n\nTask;Model;Label;Probability\na;m;Dog;0,75\n\na;m;CAT;0,25\n",
        "task,label,confidence\na,cat,25%\na,dog,75 %\n",
        "task,cat,dog\na,0.25,0.75\nb,,\n",
        ",id,text,p_cat,p_dog,prediction,confidence\n0,a,woof,0.25,7.5e-1,dog,0.75\n",
        "task,model,cat,dog\na,m,1,0\na,m,0.25,0.75\n",
        '[{"task": "a", "cat": 0.25, "dog": 0.75}]',
        '{"task": "a", "model": "m", "probabilities": {"cat": 0.25, "dog": 0.75}}\n',
    ],
)
def test_every_layout_gives_the_same_prediction(read, text):
    assert read(text).predictions == [Prediction("a", "m", {"cat": 0.25, "dog": 0.75})]


def test_a_label_may_come_with_a_confidence_or_without(read):
    file = read(LONG + "a,m,cat,\na,m,dog,\nb,m,cat,0.6\nb,other,dog,NA\nc,m,,\n")
    assert file.predictions == [
        Prediction("a", "m", label="dog"),
        Prediction("b", "m", label="cat", confidence=0.6),
        Prediction("b", "other", label="dog"),
    ]
    assert "1 row replaced an earlier prediction" in file.notices[0]
    assert "1 with no prediction (row 6)" in file.summary


def test_a_class_that_no_worker_chose_is_added_with_a_notice(read):
    file = read("task,cat,dog,fox\na,0.5,0.3,0.2\nb,0.1,0.1,0.8\n")
    assert file.labels == ["cat", "dog", "fox"]
    assert "Only a model gave fox" in file.notices[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LONG + "a,m,cat,NaN\n", 'row 2: "NaN" under "probability" is not a probability'),
        (LONG + "a,m,cat,90\n", "write a percentage with its % sign"),
        (LONG + "a,m,cat,1\nb,m,zebra,1\n", 'row 3: label "zebra" is not one of'),
        (LONG + "a,m,cat,0.9\na,m,dog,0.9\n", "sum to 1.8"),
        (LONG + "a,m,cat,0.9\na,m,dog,\n", "in some rows, and none in others"),
        (LONG + "a,,cat,0.9\n", "row 2: the row names no model"),
        (LONG + "a,m,cat,0.9\na,M,dog,0.1\n", "look alike"),
        (LONG, "holds no prediction"),
        ("task,cat,dog\na,0.5,0.5\nb,0.4\n", "row 3: .* sum to 0.4"),
        ("task,cat,dog\na,0.5,0.5\nb,0.4,oops\n", '"oops" under "dog"'),
        ("task,0,1\na,0.5,0.5\n", 'label "0" is not one of'),
        ("task,label,certainty\na,cat,0.7\n", "cannot tell whether certainty holds"),
        ("task,gpt,llama\na,cat,dog\n", "has no label column"),
    ],
)
def test_what_is_wrong_or_unclear_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_keep_the_types_of_tasks_that_only_a_model_has_seen(library):
    frame = pytest.importorskip(library).DataFrame
    truth = [task % 2 for task in range(60)]
    answers = frame({"task": [*range(50)], "worker": ["w"] * 50, "label": truth[:50]})
    said = frame({"task": [*range(60)], "label": truth, "confidence": [0.8] * 60})
    for given in (answers, None):
        labels = crowdd.aggregate(given, predictions=said)
        assert (list(labels["task"]), list(labels["label"])) == ([*range(60)], truth)
    [accuracy] = crowdd.Aggregation(answers, predictions=said).models()["accuracy"]
    assert accuracy > 0.9


@pytest.mark.parametrize("name", ["prediction", "Predicted class", "y_pred", "llm_label"])
def test_the_truth_beside_a_prediction_is_not_taken_for_it(read, name):
    found = read(f"task,label,{name},confidence\na,cat,dog,0.75\n")
    assert found.predictions == [Prediction("a", "m", label="dog", confidence=0.75)]
    assert f'label in "{name}"' in found.summary


@pytest.mark.parametrize("name", ["llm", "classifier", "annotator"])
def test_models_under_another_heading_do_not_replace_each_other(read, name):
    found = read(f"task,{name},label\na,big,cat\na,small,dog\n")
    assert [(p.model, p.label) for p in found.predictions] == [("big", "cat"), ("small", "dog")]


def test_a_binary_model_may_give_only_the_probability_of_one_label(read):
    assert read(LONG + "a,m,dog,0.25\nb,m,dog,0.75\n").predictions == [
        Prediction("a", "m", {"cat": 0.75, "dog": 0.25}),
        Prediction("b", "m", label="dog", confidence=0.75),
    ]
