import pytest

from crowdd.events import Answer, AnswerRetract
from crowdd.files.answers import read_answers
from crowdd.files.history import answer_batches, verifications
from crowdd.local import LocalProject

ROWS = ["a,x,cat,10", "a,y,dog,", "b,x,cat,", "b,x,dog,", "b,x,cat,", "c,y,dog,30"]


@pytest.fixture
def events(tmp_path):
    def events(rows, name="answers.csv"):
        (tmp_path / name).write_text("\n".join(["task,worker,label,time", *rows]))
        batches = answer_batches(read_answers(tmp_path / name).answers)
        return [event for batch in batches for event in batch]

    return events


def votes(project):
    explained = [(task, project.explain(task).answers) for task in project.results().tasks]
    return {
        (t, a.worker): a.label for t, answers in explained for a in answers if a.state == "counts"
    }


def test_ids_come_from_the_content_alone(events):
    ids = {event.id for event in events(ROWS)}
    assert len(ids) == len(ROWS)
    assert {event.id for event in events(["z,q,dog,", *ROWS[::-1]], "other.csv")} > ids


def test_ids_never_change_or_old_files_would_count_again(events):
    assert events(ROWS)[0].id == "import-215da71f997dc94af05a8a9b"
    assert verifications({"a": "cat"})[0][0].id == "import-c55cd5fb3f4ed4b074f35975"


def test_importing_again_undoes_no_edit_or_retraction(events):
    project = LocalProject({"labels": ["cat", "dog"]})
    project.send(events(ROWS))
    assert votes(project)["b", "x"] == "cat"
    project.send([Answer("a", "y", "cat"), AnswerRetract("c", "y")])
    project.send(events(ROWS))
    assert votes(project) == {("a", "x"): "cat", ("a", "y"): "cat", ("b", "x"): "cat"}
