"""crowdd report: one HTML page about a file or a live project."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from crowdd.cli import file_options, options
from crowdd.cli.file_options import SettingsFlags
from crowdd.cli.terminal import notice, progress_bar, write_text
from crowdd.errors import InputError, StoreError
from crowdd.files.options import FileOptions

if TYPE_CHECKING:
    from crowdd.engine.project import Project


class _Subject(NamedTuple):
    project: Project
    title: str
    truth: dict[str, str] | None
    sources: list[str]


@click.command("report")
@click.argument("sources", metavar="FILE...|NAME", nargs=-1)
@click.option("--example", is_flag=True, help="Report on simulated data, with no file.")
@file_options.truth_option
@file_options.gold_option
@file_options.tasks_option
@file_options.predictions_option
@click.option("--price", help="What one answer costs, such as 0.05 or '0.05 EUR'.")
@options.output_option
@options.redis_option
@file_options.reading_options
@file_options.settings_options
def command(
    sources: tuple[str, ...],
    example: bool,
    truth: Path | None,
    gold: tuple[Path, ...],
    tasks: Path | None,
    predictions: tuple[Path, ...],
    price: str | None,
    output: Path | None,
    redis_url: str | None,
    reading: FileOptions,
    flags: SettingsFlags,
) -> None:
    """Write one HTML page on a file of answers or a live project.

    It shows what crowdd would have saved, the labels that differ from majority vote, how good
    each worker is, and what to verify next. It needs no network, so it can be forwarded as it is.
    """
    from crowdd.reports.page import Price, render_report

    source = sources[0] if sources else None
    if example == (source is not None or bool(predictions)):
        raise click.UsageError("give a file of answers, the name of a project, or --example")
    if output is None and sys.stdout.isatty():
        raise click.UsageError("name the page to write, such as -o report.html")
    cost = Price.parse(price or "$0.05") if price or example else None
    if predictions or (source and (sources[1:] or _is_a_path(source))):
        from crowdd.cli.file_input import read_job

        paths = list(map(Path, sources))
        job = read_job(
            paths,
            reading,
            flags,
            gold=gold,
            tasks=tasks,
            predictions=predictions,
            truth=truth,
            outputs=[output],
        )
        told = job.inputs.told
        # A forwarded page shows no folders.
        for each in filter(None, (*paths, truth, tasks, *gold, *predictions)):
            told = [line.replace(str(each), each.name) if each.name else line for line in told]
        paths = paths or list(predictions)
        title = ", ".join(path.resolve().name for path in paths[:3]) + ", ..." * (len(paths) > 3)
        subject = _Subject(job.project().engine, title, job.truth, told)
    elif source and not _could_be_a_project(source):
        raise InputError(f"there is no file {source}")
    else:
        for_truth = FileOptions(encoding=reading.encoding, gold_encoding=reading.gold_encoding)
        if gold or tasks or reading != for_truth or flags != SettingsFlags(None, None, None, {}):
            raise InputError(
                f"{f'there is no file {source}, and ' if source else ''}"
                "--gold, --tasks, settings and the flags about columns are for a file of answers"
            )
        subject = _live(source, redis_url, truth, reading) if source else _example(truth)
    with progress_bar("Replaying the answers") as advance:
        page = render_report(
            subject.project,
            subject.title,
            truth=subject.truth,
            price=cost,
            sources=subject.sources,
            progress=advance,
        )
    write_text(page, output)
    if output:
        notice(f"Wrote {output}")


def _is_a_path(source: str) -> bool:
    """A folder that could be a project's name is taken for the project; birds/ is the folder."""
    if Path(source).is_dir():
        return not _could_be_a_project(source)
    return source == "-" or Path(source).exists()


def _could_be_a_project(name: str) -> bool:
    from crowdd.store.keys import Keys

    try:
        Keys(name)
    except InputError:
        return False
    return Path(name).suffix.lower() not in (".csv", ".tsv", ".json", ".jsonl", ".xlsx")


def _example(truth: Path | None) -> _Subject:
    from crowdd.reports.example import DESCRIPTION, example_project

    if truth:
        raise click.UsageError("--example has its own truth")
    project, truths = example_project()
    return _Subject(project.engine, "simulated data", truths, [DESCRIPTION])


def _live(name: str, redis_url: str | None, truth: Path | None, reading: FileOptions) -> _Subject:
    from crowdd.files.gold import read_gold
    from crowdd.files.values import ValueCells
    from crowdd.registry import installed
    from crowdd.store.log import ProjectLog

    try:
        with options.server_for(redis_url) as server:
            project = ProjectLog(server, name).load(installed())
    except StoreError as error:
        raise StoreError(f"there is no file {name}, and {error}") from None
    sources = [f"The live project {name}, with every event that a daemon had processed."]
    if truth is None:
        return _Subject(project, name, None, sources)
    tasks, settings = project.ledger.tasks.names, project.ledger.settings
    cells = ValueCells(settings.to_dict(), are_whole=True) if settings.has_values else None
    gold = read_gold(truth, tasks, settings.label_names, reading, declared=True, values=cells)
    for line in (gold.summary, *gold.notices):
        notice(line)
    return _Subject(project, name, gold.truths, [*sources, gold.summary])
