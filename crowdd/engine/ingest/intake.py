"""Hand inputs to the ledger, each id once. An input that is refused changes nothing."""

from collections.abc import Sequence
from typing import cast

from crowdd import events
from crowdd.engine.ingest import answer_runs
from crowdd.engine.ingest.decoding import Refusal
from crowdd.engine.ledger import event_ids
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.records import Configure, Input, Step
from crowdd.errors import InputError


def accept_all(
    ledger: Ledger, step: Step, inputs: Sequence[Input | Refusal]
) -> list[tuple[int, str]]:
    """Accept each in turn, into the step. Returns the place and the cause of each refusal."""
    refused, place, next_run = [], 0, 0
    while place < len(inputs):
        if place >= next_run:
            start, place = place, answer_runs.accept_run(ledger, inputs, place)
            step.inputs.extend(cast("Sequence[Input]", inputs[start:place]))
            # Where the input is mixed, looking for a run at every event would only waste time.
            is_mixed = place - start < answer_runs.SHORTEST_RUN
            next_run = place + (answer_runs.SHORTEST_RUN if is_mixed else 1)
            continue
        try:
            if isinstance(event := inputs[place], Refusal):
                raise InputError(event.reason)
            if _accept(ledger, event, step.now):
                step.inputs.append(event)
        except InputError as error:
            refused.append((place, str(error)))
        place += 1
    ledger.arrivals.note(step.now)
    return refused


def _accept(ledger: Ledger, event: Input, now: float) -> bool:
    """Returns False for an id that was seen before. Raises InputError to refuse."""
    if isinstance(event, Configure) or event.id is None:
        ledger.accept(event, now)
        return True
    key = event_ids.digest(event.id)
    if ledger.event_ids.row_of(key) is not None:
        return False
    ledger.accept(event, now)
    if isinstance(event, events.Answer):
        ledger.event_ids.add_fact(key, ledger.answers.size - 1)
    elif isinstance(event, events.WorkerReady):
        ledger.event_ids.add_request(key)
    else:
        ledger.event_ids.add_fact(key, event_ids.NOT_AN_ANSWER)
    return True
