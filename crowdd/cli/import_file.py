"""crowdd import: send a file's answers to a live project."""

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
@options.redis_option
@file_options.reading_options
def command(
    name: str,
    files: tuple[Path, ...],
    gold: tuple[Path, ...],
    redis_url: str | None,
    reading: FileOptions,
) -> None:
    """Send a file's answers and gold to a project.

    Nothing is sent unless the whole file is good. Importing twice is the same as once, and never
    undoes a later edit or retraction, so after an interruption just run it again.
    """
    from crowdd.cli.file_input import read_inputs
    from crowdd.files.history import BATCH_EVENTS, answer_batches

    with options.client_for(redis_url) as client:
        inputs = read_inputs(files, reading, client.settings(name), gold)
        inputs.add_gold(gold, other_tasks=True)
        with progress_bar(f"Sending to {name}") as advance:
            # Control tasks go first, so that none is ever decided as a deliverable.
            truths, audit = inputs.truths()
            client.send(name, truths[: len(inputs.controls)])
            for number, batch in enumerate(answer_batches(inputs.answers), 1):
                client.send(name, batch)
                advance(number * BATCH_EVENTS, len(inputs.answers))
            client.send(name, truths[len(inputs.controls) :])
            client.send(name, audit)
    with_gold = f" and {counted(len(inputs.gold), 'true label')}" if inputs.gold else ""
    notice(
        f"Sent {counted(len(inputs.answers), 'answer')}{with_gold}. A daemon takes them in, "
        f"leaving out any that it has had; follow it with: crowdd status {name}"
    )
