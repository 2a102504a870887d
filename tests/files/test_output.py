import csv
import os
import stat

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdd.errors import InputError
from crowdd.files.output import whole_file, write_table
from crowdd.files.reading import read_table
from crowdd.files.text import guarded, unguarded

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "a;=1+1", "'=quoted"]
PLAIN = ["-1", "+2.5", "-", "007", 'say "hi"', "two\nlines", "'tis", "猫"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_text_survives_a_round_trip(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    write_table(path, ["task", "label"], [[text, 1] for text in FORMULAS + PLAIN])
    assert [cells[0] for _, cells in read_table(path, ["task", "label"])] == FORMULAS + PLAIN


def test_no_cell_is_a_formula_and_numbers_are_left_alone(tmp_path):
    rows = [[text] for text in [*FORMULAS, "a\r=1+1", " =1+1", "\t=1+1", "-1"]]
    write_table(tmp_path / "table.csv", ["task"], rows)
    for separator in ",;":
        with (tmp_path / "table.csv").open(newline="") as stream:
            cells = [cell for row in csv.reader(stream, delimiter=separator) for cell in row]
        assert [cell for cell in cells if cell.lstrip()[0] in "=+-@"] == ["-1"]
    write_table(tmp_path / "table.xlsx", ["task"], [*rows, ["\x1b[31m"]])
    sheet = openpyxl.load_workbook(tmp_path / "table.xlsx").active
    assert {cell.data_type for (cell,) in sheet.iter_rows()} == {"s"}


@given(st.text("'=-+@ \t1a", max_size=5))
def test_guarding_can_always_be_undone(text):
    assert unguarded(guarded(text)) == text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_replacing_a_file_keeps_its_permissions_and_links(tmp_path):
    path, link = tmp_path / "labels.csv", tmp_path / "latest.csv"
    path.touch(0o600)
    link.symlink_to(path)
    with whole_file(link) as stream:
        stream.write(b"new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)


def test_a_pipe_is_written_in_place():
    reading, writing = os.pipe()
    write_table(f"/dev/fd/{writing}", ["task"], [["a"]])
    os.close(writing)
    with os.fdopen(reading) as stream:
        assert stream.read() == "task\na\n"


def test_a_missing_folder_is_a_clear_error(tmp_path):
    with pytest.raises(InputError, match=r"cannot write .*No such file"):
        write_table(tmp_path / "no" / "labels.csv", ["task"], [])
