"""The long tables, as data that the page's script searches, sorts and saves."""

from collections import defaultdict
from functools import cache
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from crowdd.files.text import guarded, visible
from crowdd.reports.findings import Findings
from crowdd.reports.ratings import Rating

# These keep a page small enough for a browser to open.
LISTED_TASKS = 200_000
NAMED_VOTES = 1_000_000
VOTE_CHARACTERS = 1_024
_STATUS = {"decided": "settled", "open": "unsettled", "unresolved": "unsettled"}

Cell = str | int | float | None


class Column(NamedTuple):
    """A record is text such as "9 of 10", and sorts by that share."""

    title: str
    kind: Literal["text", "long", "count", "number", "share", "record"] = "text"


class Table(NamedTuple):
    columns: list[Column]
    rows: list[list[Cell]]


class Listing(NamedTuple):
    """Some rows of a table, in order, out of a total that the page may not hold."""

    table: str
    rows: list[int]
    total: int


class Listings:
    def __init__(self, found: Findings) -> None:
        results, expert = found.results, found.review_order
        differing = found.differing.tolist()
        # Of too many tasks, those in most need of a look are kept.
        wanted = dict.fromkeys(chain(differing, expert, range(len(results.tasks))))
        places = list(wanted)[:LISTED_TASKS]
        row_of = {place: row for row, place in enumerate(places)}
        self.tables = {"tasks": _tasks(found, places), "workers": _workers(found)}

        def of_tasks(chosen: list[int]) -> Listing:
            return Listing(
                "tasks", [row_of[each] for each in chosen if each in row_of], len(chosen)
            )

        self.lists = {
            "differences": of_tasks(differing),
            "expert": of_tasks(expert),
            "tasks": of_tasks(list(range(len(results.tasks)))),
            "workers": Listing("workers", list(range(len(found.ratings))), len(found.ratings)),
        }

    def data(self) -> dict[str, Any]:
        """shown and saved pair a text with its safe form for the page and for a spreadsheet."""
        rows = chain.from_iterable(table.rows for table in self.tables.values())
        texts = sorted({cell for row in rows for cell in row if isinstance(cell, str)})
        return {
            "tables": {name: table._asdict() for name, table in self.tables.items()},
            "lists": {name: listing._asdict() for name, listing in self.lists.items()},
            "shown": [(text, safe) for text in texts if (safe := visible(text)) != text],
            "saved": [(text, safe) for text in texts if (safe := guarded(text)) != text],
        }


def _tasks(found: Findings, places: list[int]) -> Table:
    results = found.results
    answer = Column(found.noun.capitalize(), "long" if found.has_long_results else "text")
    columns = [Column("Task"), answer, Column("Confidence", "share"), Column("Status")]
    columns += [Column("Votes", "long"), *([Column("Truth"), Column("Right")] * bool(found.truth))]
    rows: list[list[Cell]] = []
    for place, votes in zip(places, _votes(found, places), strict=True):
        task, label, status = results.tasks[place], results.label[place], results.status[place]
        # Rounded down, so that only what is certain reads as certain.
        confidence = int(10_000 * results.confidence[place]) / 10_000
        truth = found.truth.get(task)
        scored = [truth, truth and ("yes" if found.is_right(label, truth) else "no")] * bool(
            found.truth
        )
        rows.append([task, label, confidence, _STATUS.get(status, status), votes, *scored])
    return Table(columns, rows)


def _votes(found: Findings, places: list[int]) -> list[str]:
    """For each task, such as "cat 2 (ann, bo); dog 1 (cy)". Past the limit, only the counts."""
    evidence, text_of = found.evidence, cache(found.values.text)
    votes, workers = evidence.votes, list(evidence.worker_names)
    order = np.argsort(votes.task, kind="stable")
    starts = votes.task[order].searchsorted(np.arange(evidence.n_tasks + 1)).tolist()
    worker, label = votes.worker[order], votes.label[order]
    texts, named = [], 0
    for task in np.flatnonzero(found.deliverable)[places].tolist():
        own, sides = slice(starts[task], starts[task + 1]), defaultdict(list)
        for who, said in zip(worker[own].tolist(), label[own].tolist(), strict=True):
            sides[_short(text_of(said))].append(workers[who])
        named += own.stop - own.start
        texts.append(
            "; ".join(
                f"{said} \N{MULTIPLICATION SIGN}{len(names)}"
                + (f" ({', '.join(names)})" if named <= NAMED_VOTES else "")
                for said, names in sorted(sides.items(), key=lambda side: (-len(side[1]), side[0]))
            )
        )
    return texts


def _short(text: str) -> str:
    return text if len(text) <= VOTE_CHARACTERS else text[:VOTE_CHARACTERS] + "..."


def _workers(found: Findings) -> Table:
    has_truth = any(each.checked for each in found.ratings)

    def row(each: Rating) -> list[Cell]:
        record = [f"{each.right:,} of {each.checked:,}" if each.checked else None] * has_truth
        if not each.compared:
            return [each.worker, each.answers, *record, None, None, None, None]
        shares = [round(share, 4) for share in (each.accuracy, each.low, each.high)]
        return [each.worker, each.answers, *record, *shares, found.habit_of(each)]

    columns = [Column("Worker"), Column("Answers", "count")]
    columns += [Column("Right on", "record")] * has_truth
    columns += [Column(title, "share") for title in ("Estimated accuracy", "At least", "At most")]
    return Table([*columns, Column(found.habit_title, "long")], list(map(row, found.ratings)))
