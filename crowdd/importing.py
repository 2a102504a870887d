"""Send what was read from files to a live project."""

from itertools import islice

from crowdd.client import Client
from crowdd.engine.ingest.content_columns import ContentColumns
from crowdd.errors import InputError
from crowdd.files.history import BATCH_EVENTS
from crowdd.files.inputs import Inputs, Progress, no_progress
from crowdd.files.predictions import with_ids
from crowdd.files.tasks import additions
from crowdd.files.text import counted

_TASKS_PER_SEND = 200


def send_inputs(
    client: Client, name: str, inputs: Inputs, progress: Progress = no_progress
) -> None:
    """Sending the same inputs twice is the same as once."""
    if inputs.content:
        _send_content(client, name, inputs.content, progress)
    with progress(f"Sending to {name}") as advance:
        # Control tasks go first, so that none is ever decided as a deliverable.
        truths, audit = inputs.truths()
        client.send(name, truths[: len(inputs.controls)])
        client.send(name, with_ids(inputs.predictions))
        for number, batch in enumerate(inputs.answer_batches(), 1):
            client.send(name, batch)
            advance(number * BATCH_EVENTS, len(inputs.answers))
        client.send(name, truths[len(inputs.controls) :])
        client.send(name, audit)


def _send_content(client: Client, name: str, content: ContentColumns, progress: Progress) -> None:
    held = client.status(name).content
    if held and content.features is not None and held.width not in (0, content.features.shape[1]):
        raise InputError(
            f"--tasks has {counted(content.features.shape[1], 'feature')}, and the tasks of "
            f"{name} have {held.width:,}"
        )
    events = additions(content)
    with progress(f"Sending content to {name}") as advance:
        for start in range(0, len(content), _TASKS_PER_SEND):
            client.send(name, islice(events, _TASKS_PER_SEND))
            advance(start + _TASKS_PER_SEND, len(content))
