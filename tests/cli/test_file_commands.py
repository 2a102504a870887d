import csv
import io
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner

from crowdd.cli.main import cli
from tests.servers import caught_up

TRUTH = {f"t{number:03}": ("-1", "1")[number % 2] for number in range(60)}
SKILL = {"ann": 0.95, "bo": 0.9, "cy": 0.85, "guess-1": 0.5, "guess-2": 0.5}


def run(command, status=0, **given):
    result = CliRunner().invoke(cli, command, catch_exceptions=False, **given)
    assert result.exit_code == status, result.stderr
    return result


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    answers = [
        f"{task},{worker},{truth if rng.random() < skill else -int(truth)}"
        for task, truth in TRUTH.items()
        for worker, skill in SKILL.items()
    ]
    (tmp_path / "answers.csv").write_text("\n".join(["task,worker,label", *answers]))
    (tmp_path / "shuffled.csv").write_text(
        "\n".join(["task,worker,label", *rng.permutation(answers)])
    )
    (tmp_path / "truth.csv").write_text("\n".join(["task,label", *map(",".join, TRUTH.items())]))
    return tmp_path


def test_aggregate_finds_the_labels_and_the_guessers_and_says_what_it_used(folder):
    result = run("aggregate answers.csv --workers workers.csv")
    assert result.stdout.startswith("task,label,confidence,answers,status")
    assert sum(row["label"] == TRUTH[row["task"]] for row in rows_of(result.stdout)) >= 55
    assert "used 300 of 300 rows" in result.stderr
    workers = sorted(rows_of((folder / "workers.csv").read_text()), key=lambda r: r["accuracy"])
    assert {row["worker"] for row in workers[:2]} == {"guess-1", "guess-2"}


def test_neither_row_order_nor_a_pipe_changes_the_result(folder):
    piped = run("aggregate -", input=(folder / "shuffled.csv").read_bytes())
    assert sorted(piped.stdout.split()) == sorted(run("aggregate answers.csv").stdout.split())


@pytest.mark.parametrize("command", ["aggregate", "review", "replay", "report"])
def test_every_command_takes_several_files_or_a_folder(folder, command):
    (folder / "team").mkdir()
    rows = rows_of((folder / "answers.csv").read_text())
    for worker in SKILL:
        own = [f"{row['task']},{row['label']}" for row in rows if row["worker"] == worker]
        (folder / "team" / f"{worker}.csv").write_text("\n".join(["task,label", *own]))
    assert "300 of 300 rows, with 60 tasks, 5 workers" in run(f"{command} team/").stderr
    assert "60 tasks, 2 workers" in run(f"{command} team/ann.csv team/bo.csv").stderr


def test_json_says_what_the_csv_says():
    tasks = json.loads(run("aggregate answers.csv --json").stdout)["tasks"]
    for row in rows_of(run("aggregate answers.csv").stdout):
        task = tasks[row["task"]]
        assert task["probabilities"][row["label"]] == pytest.approx(float(row["confidence"]), 1e-3)
        assert task["label"] == row["label"]


def test_a_concept_project_gets_a_recommendation_within_its_budget(folder):
    (folder / "cake.toml").write_text(
        "[features]\neggs = {cost = 3}\nrum = {cost = 8}\nfish = {}\n[constraints]\nbudget = 5"
    )
    said = [f"{f},w{n},{value}" for n in range(5) for f, value in (("eggs", "T"), ("fish", "F"))]
    (folder / "cake.csv").write_text("\n".join(["task,worker,label", *said]))
    document = json.loads(run("aggregate cake.csv --config cake.toml --json").stdout)
    assert document["recommendation"] == {"eggs": True, "rum": False, "fish": False}
    page = run("report cake.csv --config cake.toml").stdout
    assert "crowdd recommends" in page
    assert "1 of 3" in page


def test_review_sheets_come_back_as_gold_with_only_the_audit_counted_as_one(folder):
    chosen = rows_of(run("review answers.csv -n 5").stdout)
    with (folder / "round.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(chosen[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"label": TRUTH[row["task"]]} for row in chosen)
    assert "no random audit" in run("aggregate answers.csv --gold round.csv").stderr

    run("review answers.csv --gold round.csv --audit -n 20 -o audit.xlsx")
    workbook = openpyxl.load_workbook(folder / "audit.xlsx")
    drawn = set()
    for task, label, _, suggested, *_ in workbook.active.iter_rows(min_row=2):
        assert not suggested.value
        label.value = int(TRUTH[task.value])
        drawn.add(task.value)
    workbook.save(folder / "audit.xlsx")
    assert drawn.isdisjoint(row["task"] for row in chosen)

    before = rows_of(run("aggregate answers.csv --gold round.csv").stdout)
    right = sum(row["label"] == TRUTH[row["task"]] for row in before if row["task"] in drawn)
    result = run("aggregate answers.csv --gold round.csv --gold audit.xlsx")
    assert f"audit found {right} of 20 right" in result.stderr
    assert sum(row["status"] == "verified" for row in rows_of(result.stdout)) == 25


def test_replay_keeps_to_its_budgets_and_compares_strategies():
    command = "replay answers.csv --truth truth.csv --answer-budget 40% --verify 10%"
    found = json.loads(run(f"{command} --compare inference=majority-vote --json").stdout)
    alone = json.loads(run(f"{command} --inference majority-vote --json").stdout)
    assert (found["answers_used"], found["verified"], found["audit"]) == (120, 6, None)
    assert found["compared"] == {"inference=majority-vote": alone}
    assert f"{alone['accuracy']:.1%}" in run(f"{command} --inference majority-vote").stdout


def test_without_a_truth_replay_does_not_call_it_accuracy():
    assert run("replay answers.csv").stdout.split("\n")[0].endswith("agreement")


def test_a_file_imported_twice_exports_as_it_aggregates(folder, redis_server, client, daemon):
    (folder / "gold.csv").write_text("task,label,audit\nt000,-1,no\nt001,1,yes\nt002,-1,yes\n")
    (folder / "bad.csv").write_text("task,worker,label\nnew,ann,1\nnew,bo,2\n")
    client.create("signs", {"labels": [-1, 1]})
    live = {"env": {"CROWDD_REDIS_URL": redis_server.url}}
    assert "row 3" in run("import signs bad.csv", 1, **live).stderr
    for name in ("answers.csv", "shuffled.csv"):
        run(f"import signs {name} --gold gold.csv", **live)
    caught_up(client, "signs")

    status = client.status("signs")
    assert (status.spent, status.verified, status.audit.answered) == (300, 3, 2)
    exported = rows_of(run("export signs", **live).stdout)
    aggregated = rows_of(run("aggregate answers.csv --gold gold.csv").stdout)
    assert [row["label"] for row in exported] == [row["label"] for row in aggregated]
    page = run("report signs --truth truth.csv", **live).stdout
    assert "300 answers from 5 workers on 60 tasks" in page


def test_control_characters_in_a_file_never_reach_the_messages(folder):
    (folder / "odd.csv").write_text("task,worker,label\na,x,\x1b[2Jcat\na,y,dog\x07\n")
    for result in (run("aggregate odd.csv"), run("aggregate odd.csv --labels a,b", 1)):
        assert r"\x1b[2Jcat" in result.stderr
        assert result.stderr.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("aggregate answers.csv -o answers.csv", "one of the inputs"),
        ("review answers.csv --gold truth.csv -o ./truth.csv", "one of the inputs"),
        ("aggregate answers.csv -o out.csv --workers ./out.csv", "named for two outputs"),
        ("aggregate answers.csv --labels 1,2", 'label "-1" is not one of 1, 2'),
        ("aggregate answers.csv --gold other.csv", "none of its tasks has an answer"),
        ("aggregate other.csv", "every answer is"),
        ("aggregate answers.csv --encoding klingon", "unknown"),
        ("aggregate answers.csv --inference dawid-sken", "dawid-skene"),
        ("replay answers.csv --compare fast", "such as inference="),
        ("replay answers.csv --verify 5", "truth"),
        ("report answers.csv --price 1,000", "--price"),
        ("report answer.csv", "there is no file answer.csv"),
    ],
)
def test_a_mistake_gets_one_message_and_no_output(folder, command, message):
    (folder / "other.csv").write_text("task,worker,label\nelse,x,1\n")
    result = run(command, 1)
    assert message in result.stderr.splitlines()[-1]
    assert not result.stdout


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from crowdd.cli.main import cli; cli(['--help'], standalone_mode=False); "
        "print('Loaded:', *{'scipy', 'matplotlib', 'openpyxl', 'jinja2'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed.endswith("Loaded:\n")


def test_aggregate_and_the_report_name_a_crowd_at_chance(folder):
    rng = np.random.default_rng(0)
    guesses = [f"t{t},{worker},{rng.choice(['x', 'y'])}" for t in range(200) for worker in SKILL]
    (folder / "noise.csv").write_text("\n".join(["task,worker,label", *guesses]))
    assert "no more than chance" in run("aggregate noise.csv").stderr
    assert "chance" not in run("aggregate answers.csv").stderr
    run("report noise.csv -o noise.html")
    page = (folder / "noise.html").read_text()
    assert "no more than chance" in page
    assert "fewer answers" not in page
