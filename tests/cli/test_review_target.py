"""A target accuracy proved in sheets, however they come back."""

import csv
import io
import json

import pytest
from click.testing import CliRunner

from crowdd.cli.main import cli
from crowdd.files.output import write_table
from tests.orders import World, recompute


class Desk:
    """A file of simulated answers, and a simulated expert who fills in the sheets."""

    def __init__(self, folder):
        self.folder, self.world, self.sheets = folder, World(tasks=200, skill=0.85), []
        answers = [self.world.answer(t, w) for t in self.world.truth for w in ("w1", "w2", "w3")]
        self.answers = folder / "answers.csv"
        write_table(
            self.answers,
            ["task", "worker", "label"],
            [(a.task, a.worker, a.label) for a in answers],
        )

    def run(self, command, *flags):
        gold = [word for sheet in self.sheets for word in ("--gold", sheet)]
        return CliRunner().invoke(cli, list(map(str, [command, self.answers, *gold, *flags])))

    def next_sheet(self, *flags):
        result = self.run("review", "--target", 0.9, *flags)
        assert result.exit_code == 0, result.output
        return list(csv.DictReader(io.StringIO(result.stdout)))

    def give_back(self, rows, columns=("task", "label", "skip", "plan"), suffix="csv"):
        self.sheets.append(self.folder / f"{len(self.sheets)}.{suffix}")
        filled = [
            {**row, "label": "" if row["skip"] else self.world.truth[row["task"]]} for row in rows
        ]
        write_table(self.sheets[-1], columns, [[row[name] for name in columns] for row in filled])

    def finish(self, give_back):
        while rows := self.next_sheet("--certificate", self.folder / "proof.json"):
            give_back(rows)
        return json.loads((self.folder / "proof.json").read_text())


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_the_same_proof_follows_however_the_sheets_come_back(desk):
    proof = desk.finish(desk.give_back)
    assert recompute(proof) <= 20 and proof["verified"] < 150
    result = desk.run("aggregate")
    delivered = {row["task"]: row["label"] for row in csv.DictReader(io.StringIO(result.stdout))}
    assert delivered == {row["task"]: row["label"] for row in proof["labels"]}
    assert "at least 90% of 200 labels are right" in result.stderr

    desk.sheets.reverse()
    assert desk.finish(None) == proof
    desk.sheets.clear()
    assert (
        desk.finish(lambda rows: desk.give_back(rows[:-30:-1], ("label", "task"), "xlsx")) == proof
    )


def test_labels_are_not_called_certified_before_they_are(desk):
    desk.give_back(desk.next_sheet("-n", 3))
    assert "not certified" in desk.run("aggregate").stderr


def test_a_skipped_task_is_not_asked_again_and_a_new_label_is_taken(desk):
    first, second, *rest = desk.next_sheet()
    desk.world.truth[second["task"]] = "something else"
    desk.give_back([{**first, "skip": "Yes"}, second, *rest])
    labels = {row["task"]: row for row in desk.finish(desk.give_back)["labels"]}
    assert not labels[first["task"]]["verified"]
    assert labels[second["task"]]["label"] == "something else"


def test_the_truths_of_skipped_tasks_can_be_given_later(desk):
    skipped = []
    while (result := desk.run("review", "--target", 0.9)).exit_code == 0:
        rows = list(csv.DictReader(io.StringIO(result.stdout)))
        assert rows
        skipped += rows
        desk.give_back([{**row, "skip": "yes"} for row in rows])
    assert "too many tasks were skipped" in result.stderr
    desk.give_back(skipped, ("task", "label"))
    labels = {row["task"]: row for row in desk.finish(desk.give_back)["labels"]}
    assert all(labels[row["task"]]["verified"] for row in skipped)


def test_a_certificate_that_is_not_written_is_said_to_be_so(desk):
    proof = desk.folder / "proof.json"
    assert "was not written" in desk.run("review", "--target", 0.9, "--certificate", proof).stderr
    assert not proof.exists()


def test_a_sheet_from_another_order_is_refused(desk):
    desk.give_back(desk.next_sheet())
    for flags in (["--target", 0.9, "--seed", 1], ["--target", 0.95]):
        result = desk.run("review", *flags)
        assert (result.exit_code, "another order" in result.stderr) == (1, True)


def test_gold_that_was_not_asked_for_is_delivered_too(desk):
    proof = desk.finish(desk.give_back)
    task, label = next((r["task"], r["label"]) for r in proof["labels"] if not r["verified"])
    desk.world.truth[task] = other = "a" if label != "a" else "b"
    desk.give_back([{"task": task, "skip": ""}], ("task", "label"))
    assert {r["task"]: r["label"] for r in desk.finish(desk.give_back)["labels"]}[task] == other
