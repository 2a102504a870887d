"""Each kind with a truth for each task, through every command and the frame API."""

import csv
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import crowdd
from crowdd.cli.main import cli
from crowdd.files.output import write_table
from crowdd.kinds import kind_of
from crowdd.registry import load_plugins
from tests.servers import Daemon, RedisProcess, caught_up

KINDS = {name: kind for name, (kind, _) in load_plugins().answer_kinds.items()}
KINDS.pop("pairwise", None)
every_kind = pytest.mark.parametrize("name", KINDS)


class Job:
    """Three good simulated workers on tasks whose truths are the kind's examples, and a guesser."""

    def __init__(self, name, folder, tasks=30):
        self.name, self.folder = name, folder
        self.labels = list("abc") if KINDS[name].fewest_labels else []
        self.kind = kind_of(crowdd.Settings.from_dict({"kind": name, "labels": self.labels}))
        examples, rng = list(KINDS[name].examples), np.random.default_rng(0)
        self.truth = {f"t{task}": examples[task % 3] for task in range(tasks)}
        self.rows = [
            {
                "task": task,
                "worker": f"w{n}",
                "value": examples[rng.integers(3)] if n == 3 else value,
            }
            for task, value in self.truth.items()
            for n in range(4)
        ]
        self.answers = self.jsonl("answers", self.rows)
        truths = [{"task": task, "value": value} for task, value in self.truth.items()]
        self.truths = self.jsonl("truth", truths)
        self.flags = ["--kind", name, *(["--labels", "a,b,c"] if name == "rating" else [])]

    def jsonl(self, name, rows):
        path = self.folder / f"{name}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    def text(self, value):
        return self.kind.text(self.kind.checked(None, value))

    def all_right(self, values):
        assert values.keys() == self.truth.keys()
        forms = [
            [self.kind.checked(None, each[t]) for each in (values, self.truth)] for t in values
        ]
        return all(self.kind.is_right(*pair) for pair in forms)


def run(*words, ok=True, url=None):
    result = CliRunner().invoke(cli, list(map(str, words)), env={"CROWDD_REDIS_URL": url})
    assert not isinstance(result.exception, Exception), result.exception
    assert (result.exit_code == 0) == ok, result.output
    return result


def values_in(result):
    return {task: each["value"] for task, each in json.loads(result.stdout)["tasks"].items()}


def rows_in(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    with RedisProcess(folder) as server, Daemon(server.url, folder / "log"):
        yield server.url


@every_kind
def test_json_lines_and_tables_give_the_same_values(name, tmp_path):
    job = Job(name, tmp_path)
    expected = values_in(run("aggregate", job.answers, *job.flags, "--json"))
    assert job.all_right(expected)
    rows = [(row["task"], row["worker"], job.text(row["value"])) for row in job.rows]
    for suffix in ("csv", "xlsx"):
        write_table(table := tmp_path / f"answers.{suffix}", ["Task", "Worker", "Answer"], rows)
        assert values_in(run("aggregate", table, *job.flags, "--json")) == expected


@every_kind
def test_a_review_sheet_comes_back_as_gold(name, tmp_path):
    job = Job(name, tmp_path)
    [asked] = rows_in(run("review", job.answers, *job.flags, "-n", 1))
    other = next(each for each in job.truth.values() if each != job.truth[asked["task"]])
    write_table(
        sheet := tmp_path / "sheet.csv",
        [*asked],
        [[*(asked | {"value": job.text(other)}).values()]],
    )
    found = json.loads(run("aggregate", job.answers, *job.flags, "--gold", sheet, "--json").stdout)
    verified = found["tasks"].pop(asked["task"])
    assert (job.text(verified["value"]), verified["confidence"]) == (job.text(other), 1)
    assert all(each.keys() <= verified.keys() for each in found["tasks"].values())


@every_kind
def test_sheets_prove_a_target(name, tmp_path):
    job, gold = Job(name, tmp_path), []
    while rows := rows_in(run("review", job.answers, *job.flags, "--target", 0.7, *gold)):
        gold += ["--gold", tmp_path / f"{len(gold)}.csv"]
        filled = [[*(row | {"value": job.text(job.truth[row["task"]])}).values()] for row in rows]
        write_table(gold[-1], [*rows[0]], filled)
    told = run("aggregate", job.answers, *job.flags, *gold).stderr
    assert "at least 70% of 30 labels are right" in told
    assert "not certified" not in told


@pytest.mark.slow
@every_kind
def test_a_replay_is_scored_beside_the_baseline(name, tmp_path):
    job = Job(name, tmp_path)
    words = ("replay", job.answers, *job.flags, "--truth", job.truths, "--answer-budget", "75%")
    found = json.loads(run(*words, "--json").stdout)
    assert (found["answers_used"], found["accuracy"] >= 0.9) == (90, True)
    assert found["majority_vote"][0]["distance"] > found["majority_vote"][-1]["distance"]
    assert f"{KINDS[name].baseline}, all answers" in run(*words).stdout


@every_kind
def test_the_report_speaks_of_values(name, tmp_path):
    job = Job(name, tmp_path, tasks=12)
    page = run("report", job.answers, *job.flags, "--truth", job.truths).stdout
    assert "A value counts as right" in page
    assert "ajority vote" not in page.replace(KINDS[name].baseline, "")
    assert (
        json.loads(page.split('id="data">')[1].split("</script>")[0])["tables"]["workers"]["rows"][
            0
        ][0]
        == "w3"
    )


@every_kind
@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_frame_gives_a_frame_of_values(name, library, tmp_path):
    job = Job(name, tmp_path)
    labels = job.labels if name == "rating" else None
    weighed = crowdd.Aggregation(
        library.DataFrame(job.rows), {"t0": job.truth["t0"]}, kind=name, labels=labels
    )
    found = weighed.results()
    assert job.all_right(dict(zip(found["task"].to_list(), found["value"].to_list(), strict=True)))
    assert found["status"][0] == "verified"
    assert "distance" in weighed.workers().columns
    assert len(weighed.review(3)["suggested"]) == 3


@every_kind
def test_a_live_project_takes_a_file_and_gives_it_back(name, tmp_path, url):
    job, labels = Job(name, tmp_path), ["--labels", "a,b,c"] * bool(KINDS[name].fewest_labels)
    run("project", "create", name, "--kind", name, *labels, url=url)
    for _ in range(2):
        run("import", name, job.answers, url=url)
    with crowdd.Client(url) as client:
        caught_up(client, name)
        assert client.status(name).answers == len(job.rows)
        client.erase(name, "w0")
    assert job.all_right(values_in(run("export", name, "--json", url=url)))
    assert "distance" in run("explain", name, "t1", url=url).stdout
    assert "distance" in run("workers", name, url=url).stdout
    run("answers", name, "-o", back := tmp_path / "back.csv", url=url)
    assert job.all_right(values_in(run("aggregate", back, *job.flags, "--json")))
    run("backup", name, "-o", backup := tmp_path / "backup", url=url)
    run("restore", backup, "--name", f"{name}-copy", url=url)
    assert job.all_right(values_in(run("export", f"{name}-copy", "--json", url=url)))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "3", "5"], "rating"),
        (["2.41", "17.3", "80.05"], "number"),
        (["cat|dog", "cat", "dog"], "multi"),
        (['[{"start": 0, "end": 3, "label": "a"}]'], "spans"),
        (['[{"x": 0, "y": 0, "width": 3, "height": 3}]'], "boxes"),
        (["it rained all day", "it rained all the day", "it reigned all day"], "text"),
    ],
)
def test_answers_that_look_like_another_kind_are_named(cells, kind, tmp_path):
    rows = [("t", f"w{n}", cell) for n, cell in enumerate(cells)]
    write_table(path := tmp_path / "answers.csv", ["task", "worker", "label"], rows)
    assert f"--kind {kind}" in CliRunner().invoke(cli, ["aggregate", str(path)]).stderr
    if kind != "boxes":
        assert f"--kind {kind}" in run("aggregate", path, "--kind", "boxes", ok=False).stderr


def test_numbered_classes_are_not_taken_for_grades(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        (task, worker, task % 10 if rng.random() < 0.7 else int(rng.integers(10)))
        for task in range(100)
        for worker in range(3)
    ]
    write_table(path := tmp_path / "digits.csv", ["task", "worker", "label"], rows)
    assert "--kind" not in run("aggregate", path).stderr


def test_a_malformed_value_is_refused_with_its_place(tmp_path):
    job = Job("spans", tmp_path)
    job.rows[6]["value"] = [{"start": 5, "end": 2, "label": "a"}]
    message = run("aggregate", job.jsonl("bad", job.rows), *job.flags, ok=False).stderr
    assert "record 7" in message
    assert "end (2) must be above start (5)" in message


def test_a_blank_is_an_empty_list_unless_the_user_says_otherwise(tmp_path):
    span = '[{"start": 0, "end": 3, "label": "a"}]'
    rows = [("t", "w1", span), ("t", "w2", ""), ("t", "w3", "")]
    write_table(path := tmp_path / "answers.csv", ["task", "worker", "value"], rows)
    assert rows_in(run("aggregate", path, "--kind", "spans"))[0]["answers"] == "3"
    assert (
        rows_in(run("aggregate", path, "--kind", "spans", "--no-answer", ""))[0]["answers"] == "1"
    )


def test_a_file_cannot_be_imported_as_another_kind_than_the_projects(tmp_path, url):
    job = Job("text", tmp_path)
    run("project", "create", "plain", "--labels", "a,b", url=url)
    assert (
        "the settings have"
        in run("import", "plain", job.answers, *job.flags, ok=False, url=url).stderr
    )


def test_the_report_scores_a_worker_on_truths_that_no_one_gave(tmp_path):
    job = Job("number", tmp_path, tasks=6)
    truths = [{"task": task, "value": value + 0.001} for task, value in job.truth.items()]
    page = run("report", job.answers, *job.flags, "--truth", job.jsonl("near", truths)).stdout
    assert "6 of 6" in page


def test_a_gap_among_numbers_is_left_out_and_a_stray_word_is_refused(tmp_path):
    rows = [("t", f"w{n}", cell) for n, cell in enumerate(["2.5", "2.6", "2.4", "NA"])]
    write_table(path := tmp_path / "answers.csv", ["task", "worker", "value"], rows)
    assert "1 with NA or the like" in run("aggregate", path, "--kind", "number").stderr
    write_table(path, ["task", "worker", "value"], [*rows, ("t", "w9", "heavy")])
    message = run("aggregate", path, "--kind", "number", ok=False).stderr
    assert ("row 6" in message, "--kind" in message) == (True, False)


def test_an_accent_is_the_same_label_however_it_is_encoded(tmp_path):
    rows = [("t", "w1", "cafe\u0301|tea"), ("t", "w2", "Tea|cafe\u0301")]
    write_table(path := tmp_path / "answers.csv", ["task", "worker", "value"], rows)
    assert "caf\xe9" in values_in(run("aggregate", path, "--kind", "multi", "--json"))["t"]
