"""The sheets that an expert fills in, and that are then read as gold."""

from pathlib import Path

from crowdd.engine.views.results import Results
from crowdd.files.gold import AUDIT, PLAN, SHEET_HINTS, SKIP
from crowdd.files.output import Cell, write_table
from crowdd.files.results import answer_column, rounded, yes_or_no
from crowdd.kinds.comparisons import comparison_named


def write_review_sheet(
    path: str | Path | None, results: Results, tasks: list[str], audit: bool
) -> None:
    """A sheet with a blank label for each task, which read_gold takes back once it is filled in."""
    if results.are_ranked:
        sheet = comparison_sheet(tasks)
        write_table(path, list(sheet), zip(*sheet.values(), strict=True))
        return
    index = {task: place for place, task in enumerate(results.tasks)}
    confidence = rounded(results.confidence)

    def row(task: str) -> list[Cell]:
        place = index[task]
        hints = [results.label[place], confidence[place], int(results.answers[place])]
        # An auditor who sees crowdd's label tends to agree with it, which flatters the bound.
        return [task, "", yes_or_no(audit), *(["", "", ""] if audit else hints)]

    write_table(
        path,
        ["task", answer_column(results.value is not None), AUDIT, *SHEET_HINTS],
        map(row, tasks),
    )


def comparison_sheet(tasks: list[str]) -> dict[str, list[str]]:
    """The review sheet of a ranking. It has no hints, which would sway a matter of taste."""
    named = list(filter(None, map(comparison_named, tasks)))
    return {
        "task": tasks,
        "left": [each.left for each in named],
        "right": [each.right for each in named],
        "prompt": [each.occasion if isinstance(each.occasion, str) else "" for each in named],
        "value": [""] * len(tasks),
    }


def write_order_sheet(
    path: str | Path | None, tasks: list[str], plan: str, column: str = "label"
) -> None:
    """The review sheet for a target. It has no hints, and does not tell which rows are an audit."""
    write_table(path, ["task", column, SKIP, PLAN], ([task, "", "", plan] for task in tasks))
