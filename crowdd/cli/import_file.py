"""crowdd import: send a file's answers to a live project."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crowdd.cli import file_options, options
from crowdd.cli.terminal import notice, progress_bar
from crowdd.errors import InputError
from crowdd.files.options import FileOptions
from crowdd.files.text import counted

if TYPE_CHECKING:
    from crowdd import Client, ContentColumns

_TASKS_PER_SEND = 200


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
    from crowdd.files.history import BATCH_EVENTS, answer_batches
    from crowdd.files.predictions import with_ids

    with options.client_for(redis_url) as client:
        others = [*gold, *filter(None, [tasks])]
        inputs = read_inputs(files, reading, client.settings(name), others, predictions, tasks)
        if tasks:
            inputs.add_content(tasks, other_tasks=True)
        inputs.add_gold(gold, other_tasks=True)
        if inputs.content:
            _send_content(client, name, inputs.content)
        with progress_bar(f"Sending to {name}") as advance:
            # Control tasks go first, so that none is ever decided as a deliverable.
            truths, audit = inputs.truths()
            client.send(name, truths[: len(inputs.controls)])
            client.send(name, with_ids(inputs.predictions))
            for number, batch in enumerate(answer_batches(inputs.answers), 1):
                client.send(name, batch)
                advance(number * BATCH_EVENTS, len(inputs.answers))
            client.send(name, truths[len(inputs.controls) :])
            client.send(name, audit)
    with_gold = f" and {counted(len(inputs.gold), 'true label')}" if inputs.gold else ""
    if inputs.predictions:
        with_gold = f", {counted(len(inputs.predictions), 'prediction')}{with_gold}"
    if inputs.content:
        with_gold += f", with the content of {counted(len(inputs.content), 'task')}"
    notice(
        f"Sent {counted(len(inputs.answers), 'answer')}{with_gold}. A daemon takes them in, "
        f"leaving out any that it has had; follow it with: crowdd status {name}"
    )


def _send_content(client: Client, name: str, content: ContentColumns) -> None:
    from crowdd.files.tasks import additions

    held = client.status(name).content
    if held and content.features is not None and held.width not in (0, content.features.shape[1]):
        raise InputError(
            f"--tasks has {counted(content.features.shape[1], 'feature')}, and the tasks of "
            f"{name} have {held.width:,}"
        )
    events = additions(content)
    with progress_bar(f"Sending content to {name}") as advance:
        for start in range(0, len(content), _TASKS_PER_SEND):
            client.send(name, islice(events, _TASKS_PER_SEND))
            advance(start + _TASKS_PER_SEND, len(content))
