import csv
import io
import random

import pytest

from crowdd.errors import InputError
from crowdd.files import reading

ODD_LINES = ["", "a,b", "a, b,c", " a,b,c", "a,b,c,", '"a\nb",c,"d,e"', "a,b,c\rd,e,f", ",,"]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_CHARACTERS", 100)

    def read(text):
        (tmp_path / "table").write_bytes(text.encode())
        return reading.Reader({"task", "worker", "label"}).read(tmp_path / "table")

    return read


def plain(count):
    return ["task,worker,label", *(f"t{n},w{n % 7},{n % 3}" for n in range(count))]


@pytest.mark.parametrize("seed", range(12))
def test_a_long_file_gives_the_cells_that_the_csv_module_gives(read, seed):
    rng = random.Random(seed)
    lines, end = plain(1200), rng.choice(["\n", "\r\n", "\r"])
    for odd in rng.sample(ODD_LINES, 4):
        lines.insert(rng.randrange(995, 1200), odd)
    text = end.join(lines) + rng.choice(["", end])
    rows = list(csv.reader(io.StringIO(text, newline=""), skipinitialspace=True))
    expected = [(n, *[*row, ""][:3]) for n, row in enumerate(rows, 1) if row][1:]
    table = read(text)
    cells = (column.cells() for column in table.columns)
    assert list(zip(table.rows.tolist(), *cells, strict=True)) == expected


@pytest.mark.parametrize(("line", "place"), [("a,b,c,d", "row 1102"), ('a,"b"c,d', "line 1102")])
def test_an_error_far_down_names_its_line(read, line, place):
    with pytest.raises(InputError, match=place):
        read("\n".join([*plain(1100), line, "a,b,c"]))
