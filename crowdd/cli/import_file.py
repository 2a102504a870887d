"""crowdd import: send a file's answers to a live project."""

from __future__ import annotations

from pathlib import Path

import click

from crowdd.cli import file_options, options
from crowdd.cli.terminal import notice, progress_bar
from crowdd.files.options import FileOptions
from crowdd.files.text import counted


@click.command("import")
@click.argument("name")
@file_options.files_argument
@file_options.gold_option
@file_options.tasks_option
@file_options.predictions_option
@options.redis_option
@file_options.reading_options
def command(
    name: str,
    files: tuple[Path, ...],
    gold: tuple[Path, ...],
    predictions: tuple[Path, ...],
    tasks: Path | None,
    redis_url: str | None,
    reading: FileOptions,
) -> None:
    """Send a file's answers, predictions, gold and content to a project.

    Nothing is sent unless the whole file is good. Importing twice is the same as once, and never
    undoes a later edit or retraction, so after an interruption just run it again.
    """
    from crowdd.cli.file_input import read_inputs
    from crowdd.importing import send_inputs

    with options.client_for(redis_url) as client:
        others = [*gold, *filter(None, [tasks])]
        inputs = read_inputs(files, reading, client.settings(name), others, predictions, tasks)
        if tasks:
            inputs.add_content(tasks, other_tasks=True)
        inputs.add_gold(gold, other_tasks=True)
        send_inputs(client, name, inputs, progress_bar)
    with_gold = f" and {counted(len(inputs.gold), 'true label')}" if inputs.gold else ""
    if inputs.predictions:
        with_gold = f", {counted(len(inputs.predictions), 'prediction')}{with_gold}"
    if inputs.content:
        with_gold += f", with the content of {counted(len(inputs.content), 'task')}"
    notice(
        f"Sent {counted(len(inputs.answers), 'answer')}{with_gold}. A daemon takes them in, "
        f"leaving out any that it has had; follow it with: crowdd status {name}"
    )
