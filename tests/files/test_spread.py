"""Tables whose answers are spread over columns: a column for each worker, or for each task."""

import random

import pytest

from tests.files.crowd import ALL_VOTES, ANSWERS, LABELS, TRUTH, VOTES, WORKERS, read, table, wide

__all__ = ["read"]  # a fixture
YES = ("yes", "no")


def counts(votes):
    return [votes.count(label) for label in LABELS]


EXTRA_COLUMNS = {
    "Majority Label": lambda n, t, v: [TRUTH[t]],
    "consensus,n_votes,agreement": lambda n, t, v: [TRUTH[t], 3, max(counts(v))],
    "final_decision,adjudicated": lambda n, t, v: [TRUTH[t]] * 2,
    "model_prediction": lambda n, t, v: [TRUTH[t]],
    "oak,elm,ash": lambda n, t, v: counts(v),
    "oak_votes,elm_votes,ash_votes,total": lambda n, t, v: [*counts(v), 3],
    "p_oak,p_elm": lambda n, t, v: [round(each / 3, 2) for each in counts(v)[:2]],
    "text,text_clean": lambda n, t, v: [f"leaf {t}"] * 2,
    "row_no,serial": lambda n, t, v: [n, n + 1],
    "split,is_blurry,is_cropped": lambda n, t, v: ["train", YES[n % 2], YES[n % 2]],
    "ana_comment,bo_comment": lambda n, t, v: ["", "hard"] if n % 2 else ["hard", ""],
    "ana_confidence,bo_confidence": lambda n, t, v: [n % 2, n % 3],
}


@pytest.mark.parametrize("flags", ["", "--wide"])
@pytest.mark.parametrize("extra", EXTRA_COLUMNS)
def test_columns_that_are_no_workers_do_not_vote(read, extra, flags):
    found = read(
        wide(f"id,ana,bo,cy,{extra}", lambda *r: [r[1], *r[2], *EXTRA_COLUMNS[extra](*r)]), flags
    )
    assert found.answers == ANSWERS, found.said
    assert "3 columns (ana, bo, cy)" in found.said


@pytest.mark.parametrize("name", ["gold_standard", "True Label", "ground truth", "correctAnswer"])
def test_gold_is_gold_by_any_of_its_names(read, name):
    found = read(wide(f"id,{name},ana,bo,cy", lambda n, t, v: [t, TRUTH[t], *v]))
    assert (found.answers, found.gold) == (ANSWERS, TRUTH)


def test_counts_do_not_vote_where_the_labels_are_numbers_too(read):
    def row(n, task, votes):
        numbers = list(map(LABELS.index, votes))
        return [
            n,
            task,
            1 + n % 2,
            *numbers,
            *counts(votes),
            sum(numbers),
            LABELS.index(TRUTH[task]),
        ]

    found = read(wide(",id,batch,r1,r2,r3,n_0,n_1,n_2,sum,mode", row))
    assert "3 columns (r1, r2, r3)" in found.said
    assert len(found.answers) == 18


def test_a_count_is_known_by_what_it_counts(read):
    def row(n, task, votes):
        return [
            task,
            *(int(each == "oak") for each in votes),
            votes.count("oak"),
            3 - votes.count("oak"),
        ]

    assert "3 columns (ana, bo, cy)" in read(wide("id,ana,bo,cy,votes_yes,votes_no", row)).said


def test_a_worker_may_be_called_expert_and_two_ids_may_name_the_task(read):
    assert read(wide("id,ana,bo,expert", lambda n, t, v: [t, *v])).votes() == ALL_VOTES
    assert (
        read(wide("doc_id,line_id,ana,bo,cy", lambda n, t, v: [n // 3, n % 3, *v])).votes()
        == ALL_VOTES
    )


def test_blank_rows_totals_and_a_code_fence_are_no_answers(read):
    content = wide("id,r1,r2,r3", lambda n, t, v: [t, *map(LABELS.index, v)])
    for changed in (content + ",,,\nTotal,7,8,9\n", f"```csv\n{content}```\n"):
        assert read(changed).answers == read(content).answers


def test_a_column_that_repeats_the_majority_is_left_out_whatever_its_name(read):
    found = read(wide("id,r1,r2,r3,species", lambda n, t, v: [t, *v, TRUTH[t]]))
    assert found.votes() == ALL_VOTES
    found = read(wide("id,r1,r2,r3,dee", lambda n, t, v: [t, *v, v[0]]))
    assert len(found.answers) == 24
    assert (
        read(wide("id,r1,r2,r3,dee", lambda n, t, v: [t, *v, v[0]]), found.advice()).votes()
        == ALL_VOTES
    )


@pytest.mark.parametrize(
    "names",
    [
        "pred_a,pred_b,pred_c",
        "ana_final,bo_final,cy_final",
        "Anna Gold,Bo Page,Cy",
        "JS,GT,MV",
        "A13XK0Q,A79XK1Q,A15XK2Q",
    ],
)
def test_workers_may_have_names_like_those_of_other_columns(read, names):
    found = read(wide(f"id,{names}", lambda n, t, v: [t, *v]), "--wide")
    assert found.votes() == ALL_VOTES


@pytest.mark.parametrize("header", ["id,ana,bo,cy,di", "id,r1,r2,r3,r4"])
@pytest.mark.parametrize(
    "says",
    [
        ("fir", "yew"),
        ("unsure", "unsure"),
        ("fir", "yew", "box", "bay", "fig", "gum"),
        ("fir", "fir", "fir", "oak"),
    ],
)
def test_a_worker_who_disagrees_is_never_dropped(read, header, says):
    content = wide(header, lambda n, t, v: [t, *v, says[n % len(says)]])
    assert len(read(content, "--wide").answers) == 24
    found = read(content)
    assert len(found.answers) == 24 or (found.refused and "--wide" in found.said)


def two_questions(header, sharp):
    return wide(header, lambda n, t, v: [t, *v, *sharp(n)])


@pytest.mark.parametrize(
    "header",
    [
        "id,ana_tree,bo_tree,cy_tree,ana_sharp,bo_sharp,cy_sharp",
        "id,tree 1,tree 2,tree 3,sharp 1,sharp 2,sharp 3",
        "id,rater1.tree,rater2.tree,rater3.tree,rater1.sharp,rater2.sharp,rater3.sharp",
    ],
)
@pytest.mark.parametrize("labels", [YES, ("oak", "elm")])
def test_two_questions_in_the_columns_names_are_not_pooled(read, header, labels):
    content = two_questions(header, lambda n: [labels[n % 2]] * 3)
    for flags in ("", "--wide"):
        assert "--question, from: tree, sharp" in read(content, flags).said
    assert read(content, "--question tree").votes() == ALL_VOTES


def test_columns_with_other_labels_are_another_question(read):
    content = two_questions("id,ana,bo,cy,di,ed", lambda n: [YES[n % 2]] * 2)
    assert read(content, read(content).advice()).answers == ANSWERS


@pytest.mark.parametrize("name", ["question", "criterion", "facet"])
def test_two_questions_in_the_rows_are_not_pooled(read, name):
    rows = [r for t, v in VOTES.items() for r in ([t, "tree", *v], [t, "sharp", *["yes"] * 3])]
    content = table(f"id,{name},ana,bo,cy", rows)
    for flags in ("", "--wide"):
        assert read(content, flags).refused
    assert read(content, "--wide --question tree").answers == ANSWERS
    found = read(content, "--wide")
    assert "--question" in found.said or read(content, found.advice()).answers == ANSWERS


def test_a_worker_named_beside_each_label_is_the_worker(read):
    def row(n, task, votes):
        pairs = list(zip(WORKERS, votes, strict=True))
        return [task, *(cell for pair in pairs[n % 3 :] + pairs[: n % 3] for cell in pair)]

    header = "id,annotator_1,label_1,annotator_2,label_2,annotator_3,label_3"
    assert read(wide(header, row)).answers == ANSWERS


def by_worker(header, start):
    return table(
        header, [[*start(n, w), *(v[n] for v in VOTES.values())] for n, w in enumerate(WORKERS)]
    )


TASKS = ",".join(VOTES)
ASKED = ",".join(f"Which tree is this? [{task}]" for task in VOTES)
WORDS = "bark,bud,leaf,root,seed,twig"
TIME = "3/14/2024 9:0{}:00".format


@pytest.mark.parametrize(
    ("header", "start"),
    [
        (f"Timestamp,{ASKED}", lambda n, w: [TIME(n)]),
        (
            f"Timestamp,Email Address,Score,{ASKED}",
            lambda n, w: [TIME(n), f"{w}@example.org", "0 / 6"],
        ),
        (
            f"ID,Start time,Completion time,Email,Name,{TASKS}",
            lambda n, w: [n, TIME(n), TIME(n), "anonymous", ""],
        ),
        (f"annotator,{WORDS}", lambda n, w: [w]),
        (f"Rater ID,age,{TASKS}", lambda n, w: [n, 30 + n]),
        (f"participant,{TASKS}", lambda n, w: [w]),
        (f",{WORDS}", lambda n, w: [f"coder {n}"]),
        ("name," + ",".join(f"{task}.jpg" for task in VOTES), lambda n, w: [w]),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
@pytest.mark.parametrize("flags", ["", "--wide", "--row-per-worker"])
def test_a_row_for_each_worker_is_not_read_transposed(read, header, start, flags):
    assert read(by_worker(header, start), flags).votes() == ALL_VOTES


@pytest.mark.parametrize(
    ("header", "start"),
    [
        (f"id,{TASKS}", lambda n, w: [w]),
        (f",{TASKS}", lambda n, w: [w]),
        (TASKS, lambda n, w: []),
        (f"Timestamp,{WORDS}", lambda n, w: [TIME(n)]),
        (f"participant,{WORDS}", lambda n, w: [w]),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_rows_that_may_be_tasks_or_workers_are_refused(read, header, start):
    found = read(by_worker(header, start))
    assert found.refused
    assert "--row-per-worker" in found.said
    assert read(by_worker(header, start), "--row-per-worker").votes() == ALL_VOTES


def test_qualtrics_has_two_more_rows_of_header(read):
    header = "StartDate,EndDate,Finished,ResponseId," + ",".join(f"Q{n}" for n in range(6))
    first, *rows = by_worker(header, lambda n, w: [TIME(n), TIME(n), "True", f"R_{w}"]).splitlines()
    wording = "Start Date,End Date,Finished,Response ID," + ASKED
    ids = ",".join(f'"{{""ImportId"":""{n}""}}"' for n in range(10))
    assert read("\n".join([first, wording, ids, *rows])).votes() == ALL_VOTES


@pytest.mark.parametrize("flags", ["", "--wide"])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,oak,elm,ash,total", lambda n, t, v: [t, *counts(v), 3]),
        ("id,n_oak,n_elm,n_ash", lambda n, t, v: [t, *counts(v)]),
        ("id,oak,elm,ash", lambda n, t, v: [t, *(each or "" for each in counts(v))]),
        ("id,count,oak,elm,ash,class", lambda n, t, v: [t, 3, *counts(v), LABELS.index(TRUTH[t])]),
        ("id,0,1,2", lambda n, t, v: [t, *counts(v)]),
        ("id,oak,elm,ash", lambda n, t, v: [t, *(each * (10 + n) for each in counts(v))]),
    ],
)
def test_counts_are_not_workers(read, header, row, flags):
    found = read(wide(header, row), flags)
    assert "vote counts" in found.said
    found = read(wide(header, row), found.advice())
    assert [line.split(",")[1][-3:] for line in found.stdout.split()[1:]] in (
        list(TRUTH.values()),
        [str(LABELS.index(each)) for each in TRUTH.values()],
    )


def test_attributes_are_not_workers(read):
    rng = random.Random(0)
    flags = table("id,toxic,long,urgent", [[f"m{n}", *rng.choices("01", k=3)] for n in range(40)])
    assert "no more than chance" in read(flags).said
    assert len(read(flags, "--wide").answers) == 120
    assert read(table("id,width,height", [[f"m{n}", 640 + n % 2, 640] for n in range(9)])).refused


@pytest.mark.parametrize("flags", ["", "--wide"])
@pytest.mark.parametrize(
    "row",
    [
        lambda t, w, v: [t, w, v],
        lambda t, w, v: [WORKERS.index(w), int(t[1]), LABELS.index(v)],
        lambda t, w, v: [f"{t}{w}", w, t, v],
        lambda t, w, v: [f"{t}{w}", w, t, v, TRUTH[t]],
    ],
)
def test_a_long_table_with_no_header_is_refused_with_the_header_that_reads_it(read, row, flags):
    content = table("", [row(*answer) for answer in ANSWERS])
    found = read(content, flags)
    assert "long table with no header" in found.said
    found = read(content, found.advice())
    assert "6 tasks, 3 workers" in found.said
    assert sorted(map(len, map(set, found.votes()))) == sorted(map(len, map(set, ALL_VOTES)))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--label-column ana --wide", "--label-column does not apply"),
        ("--question tree", 'no question "tree"'),
        ("--keep-test-runs", "--keep-test-runs does not apply"),
        ("--where ana=fir", 'no "fir" in "ana"'),
        ("--format toloka", "no answers to any question"),
        ("--format tolka", 'did you mean "toloka"'),
        ("--sheet one", "--sheet had no effect"),
        ("--no-answer skip", "--no-answer had no effect"),
    ],
)
def test_no_flag_is_ignored(read, flags, message):
    assert message in read(wide("id,ana,bo,cy", lambda n, t, v: [t, *v]), flags).said


def test_ids_in_the_last_column_are_pointed_out(read):
    content = wide("ana,bo,cy,photo", lambda n, t, votes: [*votes, t])
    assert read(content, read(content).advice()).answers == ANSWERS
