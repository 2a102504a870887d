import json
import random
from datetime import UTC, datetime

import openpyxl
import pytest

from crowdd.errors import InputError
from crowdd.files.answers import read_answers
from crowdd.files.options import FileOptions

ROWS = [
    ("007", "José", "cat"),
    ("007", "李", "NA"),
    ("7", "José", "None"),
    ("7", "李", "cat"),
    ("1e3", "w 3", "cat"),
]
CLEAN = "task,worker,label\n" + "".join(",".join(row) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(content, labels=(), features=(), **options):
        path = tmp_path / "answers"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_answers(path, FileOptions(**options), labels, features)

    return read


def triples(file):
    answers = file.answers
    return [
        (answers.task_names[task], answers.worker_names[worker], answers.label_names[label])
        for task, worker, label in zip(answers.task, answers.worker, answers.label, strict=True)
    ]


def with_labels(*labels):
    rows = [
        f't{i // 2},w{i},"{label.replace(chr(34), chr(34) * 2)}"' for i, label in enumerate(labels)
    ]
    return "\n".join(["task,worker,label", *rows])


RECORDS = [dict(zip(("task", "worker", "label"), row, strict=True)) for row in ROWS]
SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "header case and spaces": CLEAN.replace("task,worker,label", " Task ID ,WORKER,Label "),
    "blank rows": CLEAN.replace("cat\n", "cat\n\n,,\n  \n"),
    "title": "Pets, batch 2;;\n;;\n" + CLEAN.replace(",", ";"),
    "details above": "Exported,2024-01-01\nUser,ann\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "separate accents": CLEAN.replace("é", "e\u0301", 1),
    "two files joined": CLEAN.replace("7,José,None", "task,worker,label\n7,José,None"),
    "JSON Lines": "\n\n".join(map(json.dumps, RECORDS)),
    "JSON": json.dumps(RECORDS, indent=2),
    "JSON in a wrapper": json.dumps({"count": 5, "answers": RECORDS}),
    "labels as lists of one": json.dumps([{**r, "label": [r["label"]]} for r in RECORDS]),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(read, how):
    assert triples(read(SAVED_AS[how])) == ROWS


def test_another_encoding_names_the_flag_and_then_reads(read):
    for encoding in ("utf-16", "utf-16-le", "gb18030"):
        with pytest.raises(InputError, match="--encoding"):
            read(CLEAN.encode(encoding))
        assert triples(read(CLEAN.encode(encoding), encoding=encoding)) == ROWS


def test_a_workbook_is_read_from_the_sheet_with_the_answers(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me", "first"])
    sheet = workbook.create_sheet("data")
    for row in (["Batch 2"], [], ["Task", "Worker", "Label"], [7, 12.0, -1.0], ["007", "a", 2]):
        sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert triples(read_answers(tmp_path / "a.xlsx")) == [("7", "12", "-1"), ("007", "a", "2")]
    workbook.copy_worksheet(sheet).title = "more"
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="--sheet: data, more"):
        read_answers(tmp_path / "a.xlsx")
    assert len(read_answers(tmp_path / "a.xlsx", FileOptions(sheet="more")).answers) == 2


@pytest.mark.parametrize(
    ("spellings", "labels"),
    [
        (["1", "1.0", "10", "2.00", "-1", "NA"], ["-1", "1", "2", "10", "NA"]),
        (["1.0", "1", "beta"], ["1", "1.0", "beta"]),
        (["01", "1", "1.10", "1.1"], ["01", "1", "1.1", "1.10"]),
        (["Big cat", "big  cat ", "Big cat", "dog"], ["Big cat", "dog"]),
        (["Yes", "No", "Yes, mostly"], ["No", "Yes", "Yes, mostly"]),
    ],
)
def test_labels_merge_only_where_they_are_the_same_and_in_any_row_order(read, spellings, labels):
    for seed in range(3):
        random.Random(seed).shuffle(spellings)
        file = read(with_labels(*spellings))
        assert file.answers.label_names == labels
        assert any("Merged" in n for n in file.notices) == (len(labels) < len(set(spellings)))


def test_declared_labels_that_differ_in_case_stay_apart(read):
    file = read(with_labels("us", "US", "UK ", "2.0"), labels=["US", "us", "uk", "2"])
    assert [label for _, _, label in triples(file)] == ["us", "US", "uk", "2"]
    with pytest.raises(InputError, match='row 3: label "Us" is not one of US, us'):
        read(with_labels("us", "Us"), labels=["US", "us"])


@pytest.mark.parametrize(
    "cell",
    [
        "cat|dog",
        "cat\nbird",
        "cat, dog",
        "cat;dog",
        '["cat", "dog"]',
        "['cat', 'dog']",
        '{"choices": ["cat", "dog"]}',
        '{"cat": true}',
        '[{"start": 0, "end": 4, "labels": ["cat"]}]',
        '[{"x": 1, "y": 2, "width": 3, "height": 4}]',
    ],
)
def test_more_than_one_label_in_a_cell_is_refused_unless_declared(read, cell):
    with pytest.raises(InputError, match=r"row 4: .* one label an answer"):
        read(with_labels("cat", "dog", cell))
    assert triples(read(with_labels("cat", cell), labels=["cat", cell]))[1][2] == cell


def test_rows_that_are_no_votes_are_counted_by_reason(read):
    file = read(
        "task,worker,label,status\na,x,1,ok\na,y,0,Rejected\na,z,,ok\n,x,1,ok\nb,,1,ok\nb,x,0,\n"
    )
    assert triples(file) == [("a", "x", "1"), ("b", "x", "0")]
    assert "used 2 of 6 rows" in file.summary
    assert file.summary.endswith(
        "1 rejected (row 3), 1 with no label (row 4), 1 with no task (row 5), "
        "1 with no worker (row 6)."
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("task,worker,label\n\n", "no rows below its header"),
        ("task,label\na,1\nb,0\n", "no worker column"),
        ("0,0,1\n0,1,1\n1,0,0\n1,1,0\n", "needs a header"),
        ("img,who,verdict\na,x,1\na,y,0\nb,x,1\n", "--worker-column, from: img, who, verdict"),
        ("task,worker,mood,topic\na,x,1,2\n", "--label-column, from: mood, topic"),
        ("id,photo,worker,label\n1,a,x,1\n2,a,y,0\n", "--task-column, from: id, photo"),
        ("task,item,worker,label\ns,1,x,1\ns,2,x,0\ns,1,y,1\n", "--task-column, from: task, item"),
        ("task,ann,ann\na,1,1\nb,1,0\n", '2 columns are called "ann"'),
        ("task,annotator,rater,label\na,x,y,1\n", "--worker-column, from: annotator, rater"),
        ("task,worker,label,label\na,x,1,2\n", '2 columns are called "label"'),
        ("task,worker,label\na,x,1\nb,y,big, red\n", "row 3: 4 fields"),
        ('task,worker,label\na,x,"cat\nb,y,dog\n', "line 2: a quoted field"),
        ("task,worker,label\n1.23457E+17,x,1\n", "row 2: .* a spreadsheet has rounded"),
        (f"task,worker,label\n{'a' * 1025},x,1\n", "longer than 1,024"),
        (with_labels(*(f"text {i}" for i in range(1001))), "1,001 different labels"),
        ('{"task": 1, "worker": 1, "label": 1}\n{"task": 2,\n', "line 3: not valid JSON"),
        ('{"a":' * 100_000, "nested too deeply"),
        (b"PK\x03\x04 cut short", "not an xlsx file"),
        (b"\x1f\x8b\x08\x00", "is compressed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_unclear_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_flags_name_the_columns(read):
    file = read(
        "Batch 2\nimg,who,verdict\na,x,1\n",
        task_column=("img",),
        worker_column=("WHO",),
        label_column="verdict",
    )
    assert triples(file) == [("a", "x", "1")]


def test_questions_in_a_column_are_taken_one_at_a_time_with_their_own_gold(read):
    content = "task,worker,question,label,gold\na,x,mood,up,up\na,x,topic,art,law\nb,x,mood,down,\n"
    with pytest.raises(InputError, match="--question, from: mood, topic"):
        read(content)
    file = read(content, question="mood")
    assert (triples(file), file.gold) == ([("a", "x", "up"), ("b", "x", "down")], {"a": "up"})
    assert read(content, question="mood", ignore_gold=True).gold == {}


def test_gold_that_contradicts_itself_is_not_used(read):
    file = read("task,worker,label,gold\na,x,1,1\na,y,0,0\nb,x,1,0.0\n")
    assert file.gold == {"b": "0"}
    assert "Did not use the gold" in file.notices[0]


def test_a_concept_project_takes_only_its_features(read):
    file = read("feature,expert,answer\nEggs,x,t\n", ["T", "F", "DC"], ["eggs", "rum"])
    assert triples(file) == [("eggs", "x", "T")]
    with pytest.raises(InputError, match='row 2: "egs" is not a feature; did you mean "eggs"'):
        read("task,worker,label\negs,x,T\n", ["T", "F", "DC"], ["eggs", "rum"])


@pytest.mark.parametrize(
    "spelling",
    [
        "1706713445",
        "2024-01-31T15:04:05",
        "2024-01-31 16:04:05+01:00",
        "2024-01-31 15:04:05 UTC",
        "31/01/2024 15:04:05",
        "1/31/24 3:04:05 PM",
        "31.01.2024 15:04:05",
        "2024/01/31 15:04:05",
        "31 Jan 2024 15:04:05",
        "Wed Jan 31 07:04:05 PST 2024",
    ],
)
def test_a_time_is_the_same_in_any_spelling(read, spelling):
    file = read(f"task,worker,label,time\na,x,1,{spelling}\n")
    assert file.answers.time[0] == datetime(2024, 1, 31, 15, 4, 5, tzinfo=UTC).timestamp()


def test_times_that_could_be_read_two_ways_are_not_guessed(read):
    file = read("task,worker,label,time\na,x,1,01/02/2024\n")
    assert file.answers.time is None
    assert "the day or the month" in file.notices[0]


WIDE = [("a", "ann", "cat"), ("a", "bo", "cat"), ("b", "ann", "dog"), ("b", "cy", "cat")]
WIDE += [("c", "bo", "dog"), ("c", "cy", "dog")]


@pytest.mark.parametrize(
    "content",
    [
        "task,ann,bo,cy\na,cat,cat,\nb,dog,,cat\nc,,dog,dog\n",
        ",ann,bo,cy\na,cat,cat,\nb,dog,,cat\nc,,dog,dog\n",
        "Pets;;;\n\nphoto;ann;bo;cy\na;cat;cat;\nb;dog;;cat\n;;;\nc;;dog;dog\n",
        "id,text,ann,bo,cy\na,On a mat,cat,cat,\nb,Asleep,dog,,cat\nc,Wet,,dog,dog\n",
        "task,ann,bo,cy,Majority\na,cat,cat,,cat\nb,dog,,cat,dog\nc,,dog,dog,dog\n",
        "task,caption,ann,bo,cy\na,On a mat,cat,cat,\nb,Asleep,dog,,cat\nc,Wet,,dog,dog\n",
    ],
)
def test_a_wide_table_gives_the_answers_of_its_long_form(read, content):
    assert triples(read(content)) == WIDE


def test_a_wide_table_with_no_header_numbers_its_rows_and_columns(read):
    assert triples(read(",b,\n,,\na,,b\nb,a,a\n")) == [
        ("0", "1", "b"),
        ("2", "0", "a"),
        ("2", "2", "b"),
        ("3", "0", "b"),
        ("3", "1", "a"),
        ("3", "2", "a"),
    ]


def test_numbers_in_a_wide_table_are_told_apart_as_ids_workers_and_labels(read):
    file = read("task,1,2,3,gold\n1,1,2,1,1\n2,3,3,2,\n")
    assert triples(file)[:4] == [("1", "1", "1"), ("1", "2", "2"), ("1", "3", "1"), ("2", "1", "3")]
    assert file.gold == {"1": "1"}


def test_a_title_does_not_shift_the_numbers_of_a_wide_table(read):
    table = "a,b,\na,,b\nb,a,a\n"
    assert triples(read("Batch 2,,\n,,\n" + table)) == triples(read(table))
    assert triples(read(",,\n" + table))[0] == ("1", "0", "a")


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (with_labels("cat", "cat.", "dog"), '"cat" and "cat."'),
        (with_labels("0", "1", "(1)"), "these are not: (1)"),
        (with_labels(*["cat", "dog"] * 9, "dgo"), "check the spelling: dgo"),
        ("task,worker,label\n12,x,1\n12.0,y,0\n", 'tasks that look alike, such as "12" and "12.0"'),
        ("task,worker,label\n12.0,x,1\n13.0,y,0\n", "12.0 as 12"),
        ("task,worker,label\na,#REF!,1\n", "a spreadsheet's error"),
        ("task,worker,label\na,x,1\na,x,0\n", "1 repeat of a worker"),
    ],
    ids=lambda value: value[-25:],
)
def test_what_may_be_a_slip_is_pointed_out(read, content, notice):
    assert notice in " ".join(read(content).notices)


def test_na_in_a_wide_table_is_a_label_until_the_user_says_otherwise(read):
    content = "task,ann,bo,cy\na,cat,cat,NA\nb,dog,NA,cat\nc,NA,dog,dog\n"
    assert "--no-answer NA" in read(content).notices[0]
    file = read(content, no_answer=("NA",))
    assert (triples(file), file.left_out, file.notices) == (WIDE, {'saying "NA"': 3}, [])


def test_a_text_in_plain_tsv_may_begin_with_a_quote(read):
    file = read('task\tworker\tlabel\n"Hi" he said\tx\t1\n"a ""b"""\tx\t0\n')
    assert file.answers.task_names == ['"Hi" he said', 'a "b"']
