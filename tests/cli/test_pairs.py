"""Files of comparisons, through every command and the frame API."""

import csv
import io
import json

import pandas as pd
import polars as pl
import pytest

import crowdd
from crowdd import events
from crowdd.files.output import write_table
from tests.cli.test_kinds import run, url, values_in
from tests.pair_crowds import World
from tests.servers import caught_up

__all__ = ["url"]  # a fixture

PAIRS = ("--kind", "pairwise")
ROWS = [("A", "B", "ann", "A"), ("C", "A", "bo", "A"), ("B", "C", "ann", "tie")] * 3


@pytest.fixture
def saved(tmp_path):
    def save(header, rows, name="answers.csv"):
        write_table(path := tmp_path / name, header.split(","), rows)
        return path

    return save


def ranked(*words):
    return values_in(run("aggregate", *words, *PAIRS, "--json"))


def test_layouts_give_the_same_ranking(saved):
    plain = ranked(saved("left,right,worker,value", ROWS))
    assert plain["A"] > max(plain["B"], plain["C"])
    for header, words in (
        ("Left,Right,Annotator,Label", ("LEFT", " Right", "Draw")),
        ("model_a,model_b,judge,winner", ("model_a", "model_b", "tie (bothbad)")),
        ("item 1,item 2,worker,preferred", ("first", "second", "same")),
    ):
        rows = [(*row[:3], words[number % 3]) for number, row in enumerate(ROWS)]
        assert ranked(saved(header, [*rows, ("", "", "", "")])) == plain
    flags = ("--left-column", "x", "--right-column", "y")
    assert ranked(saved("x,y,worker,value", ROWS), *flags) == plain
    halves = [
        saved("left,right,worker,value", each, f"{len(each)}.csv") for each in (ROWS[:3], ROWS[3:])
    ]
    assert ranked(*halves) == plain


def test_winner_and_loser_need_no_value_and_no_worker(saved):
    result = run("aggregate", saved("winner,loser", [("x", "y"), ("y", "z")] * 4), *PAIRS)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [(row["task"], row["rank"]) for row in rows] == [("x", "1"), ("y", "2"), ("z", "3")]
    assert "one worker's" in result.stderr


def test_a_label_studio_export_names_its_items_in_the_data(tmp_path):
    result = [
        {"from_name": "q", "to_name": "t", "type": "pairwise", "value": {"selected": "right"}}
    ]
    said = [{"id": n, "completed_by": n, "result": result} for n in (1, 2)]
    tasks = [{"id": 1, "data": {"left": "x", "right": "y"}, "annotations": said}]
    (path := tmp_path / "export.json").write_text(json.dumps(tasks))
    found = ranked(path)
    assert found["y"] > found["x"]


@pytest.mark.parametrize(
    ("header", "rows", "cause"),
    [
        ("left,right,worker,value", [*ROWS, ("B", "C", "bo", "A")], 'row 11: the value "A" is'),
        ("left,right,worker,value", [("x", "y", "bo", "1")], 'neither "x" nor "y"'),
        ("x,y,worker,value", ROWS, "--left-column"),
        ("task,left,right,worker,value", [("t", *row) for row in ROWS], "would be lost"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(saved, header, rows, cause):
    assert cause in run("aggregate", saved(header, rows), *PAIRS, ok=False).stderr


def test_what_was_left_out_or_never_compared_is_told(saved):
    path = saved("left,right,worker,value", [*ROWS, ("A", "A", "bo", "A"), ("x", "y", "bo", "x")])
    told = run("aggregate", path, *PAIRS).stderr
    assert "1 comparing an item with itself (row 11)" in told
    assert "2 groups" in told
    assert "--kind pairwise" in run("aggregate", path, ok=False).stderr


def test_a_review_sheet_comes_back_as_gold(saved):
    path = saved("left,right,worker,value", ROWS)
    sheet = list(csv.DictReader(io.StringIO(run("review", path, *PAIRS, "-n", 9).stdout)))
    assert len(sheet) == 9
    rows = [(*list(row.values())[:-1], max(row["left"], row["right"])) for row in sheet]
    found = ranked(path, "--gold", saved(",".join(sheet[0]), rows, "sheet.csv"))
    assert found["C"] > found["B"] > found["A"]
    assert "no target_accuracy" in run("review", path, *PAIRS, "--target", 0.9, ok=False).stderr


@pytest.mark.slow
def test_replay_and_report_score_against_true_numbers(saved, tmp_path):
    world = World(12, spread=2)
    names = ["left", "right", "worker", "value"]
    path = saved(",".join(names), [[each[name] for name in names] for each in world.history(300)])
    words = [path, *PAIRS, "--truth", saved("task,value", world.worth.items(), "truth.csv")]
    played = json.loads(
        run("replay", *words, "--answer-budget", "50%", "--verify", 3, "--json").stdout
    )
    assert (played["answers_used"], played["verified"], played["tasks"]) == (150, 3, 12)
    assert played["curve"][-1]["tau"] > 0.7
    everything = json.loads(run("replay", path, *PAIRS, "--answer-budget", "100%", "--json").stdout)
    assert (everything["answers_used"], everything["accuracy"]) == (300, pytest.approx(1))
    page = run("report", *words).stdout
    assert "in the right order, and win rates have" in page
    assert page.index(f">{max(world.worth, key=world.worth.get)}<") < page.index(
        f">{min(world.worth, key=world.worth.get)}<"
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_keeps_the_type_of_its_items(library):
    columns = {"left": [1, 2, 1], "right": [2, 3, 3], "worker": [7, 7, 8], "label": [1, 2, 1]}
    weighed = crowdd.Aggregation(library.DataFrame(columns), kind="pairwise")
    results = weighed.results()
    assert (list(results["task"]), list(results["rank"])) == ([1, 2, 3], [1, 2, 3])
    assert set(weighed.review(3)["right"]) == {2, 3}
    assert "sharpness" in weighed.workers().columns


def test_import_loses_no_repeat_and_counts_none_twice(saved, tmp_path, url):
    header = "left,right,worker,value"
    first, grown = saved(header, ROWS[:6], "first.csv"), saved(header, ROWS, "grown.csv")
    other = saved(header, ROWS[1:5], "other.csv")
    run("project", "create", "pairs", *PAIRS, url=url)
    for path in (first, first, grown, other):
        run("import", "pairs", path, url=url)
    with crowdd.Client(url) as client:
        caught_up(client, "pairs")
        assert client.status("pairs").answers == 13
    exported = values_in(run("export", "pairs", "--json", url=url))
    assert exported == ranked(grown, other)
    assert ["C", "5", "0", "0"] in map(
        str.split, run("explain", "pairs", "A", url=url).stdout.splitlines()
    )
    run("answers", "pairs", "-o", back := tmp_path / "back.csv", url=url)
    assert ranked(back) == exported
    assert "is clearly the best" in run("report", "pairs", url=url).stdout


def test_the_daemon_ranks_items_until_its_budget_is_spent(url):
    world, finish = World(5, spread=3), None
    settings = {"kind": "pairwise", "dispatch": "push", "answer_budget": 40}
    with crowdd.Client(url) as client:
        client.create("live", settings | {"verification_budget": 1, "confidence": 1})
        client.send(
            "live", [*map(events.TaskAdd, world.worth), *map(events.WorkerAdd, world.workers)]
        )
        for _ in range(200):
            outputs = [each.event for each in client.read("live", "platform", wait=0.5)]
            client.send("live", list(filter(None, map(world.reply, outputs))))
            if finish := [each for each in outputs if type(each) is events.ProjectFinished]:
                break
        assert [(each.reason, each.answers, each.verifications) for each in finish] == [
            ("budget", 40, 1)
        ]
        assert world.tau(client.results("live")) >= 0.6


def test_each_criterion_is_ranked_by_itself(saved):
    plain = ranked(saved("left,right,worker,value", ROWS))
    rows = [(*row, "speed") for row in ROWS] + [(*row[:3], row[1], "looks") for row in ROWS]
    path = saved("left,right,worker,value,criterion", rows)
    assert "--question, from: looks, speed" in run("aggregate", path, *PAIRS, ok=False).stderr
    assert ranked(path, "--question", "speed") == plain
    truths = [("B", "C", "B", "speed"), ("A", "B", "B", "looks")]
    own, both = (saved("left,right,value,criterion", truths[:n], f"{n}.csv") for n in (1, 2))
    results = [ranked(path, "--question", "speed", "--gold", gold) for gold in (own, both)]
    assert results[0] == results[1] != plain
    columns = saved("left,right,worker,speed,looks", [(*row, row[1]) for row in ROWS])
    assert ranked(columns, "--question", "speed") == plain
    gold = saved("left,right,speed,looks", [("B", "C", "B", "C")], "gold.csv")
    assert ranked(columns, "--question", "speed", "--gold", gold) == results[0]


@pytest.mark.parametrize("flags", ["--wide", "--question speed", "--worker-per-file"])
def test_no_flag_is_ignored(saved, flags):
    path = saved("left,right,worker,value", ROWS)
    assert flags.split()[-1] in run("aggregate", path, *PAIRS, *flags.split(), ok=False).stderr
