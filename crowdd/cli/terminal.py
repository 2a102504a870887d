"""Results on standard output, progress and notices on standard error."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from crowdd.files.output import whole_file
from crowdd.files.text import visible


def notice(text: str) -> None:
    click.echo(visible(text), err=True)


def write_json(value: Any, output: Path | None = None) -> None:
    """value may hold msgspec records."""
    import json

    import msgspec

    # In ASCII, so that users' control characters never reach a terminal.
    write_text(json.dumps(msgspec.to_builtins(value), indent=2), output)


def write_text(text: str, output: Path | None = None) -> None:
    with whole_file(output) as stream:
        stream.write(text.encode() + b"\n")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned columns, numbers to the right. With an empty header there is no header line."""
    from rich.cells import cell_len

    rows = list(rows)
    cells = [[_cell(value) for value in row] for row in ([header] if header else []) + rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    numeric = [all(map(_is_number, column)) for column in zip(*rows, strict=True)]
    lines = io.StringIO()
    for row in cells:
        padded = [
            " " * (width - cell_len(text)) + text
            if right
            else text + " " * (width - cell_len(text))
            for text, width, right in zip(row, widths, numeric or [False] * len(row), strict=True)
        ]
        print("  ".join(padded).rstrip(), file=lines)
    return lines.getvalue().rstrip("\n")


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float, float], None]]:
    """Gives a function to call with (done, total). The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(visible(description)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if type(value) is int:
        return f"{value:,}"
    return f"{value:.3f}" if isinstance(value, float) else visible(str(value))


def _is_number(value: Any) -> bool:
    return value is None or isinstance(value, int | float) or str(value).endswith("%")


def amount(money: float) -> str:
    """A cost, in the unit of the project's prices, with no more decimals than it needs."""
    whole, _, decimals = f"{money:,.6f}".partition(".")
    decimals = decimals.rstrip("0")
    return f"{whole}.{decimals:0<2}" if decimals else whole
