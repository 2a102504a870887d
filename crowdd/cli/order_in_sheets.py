"""A target accuracy for a file, with an expert who works through sheets and no stored state.

Each run plays the order from its start, and shows the engine a truth only when it asks for it.
So the same answers lead to the same draws however the sheets come back, and running the command
again is never a second try at the risk.
"""

import hashlib
from dataclasses import dataclass

import msgspec

from crowdd import events
from crowdd.cli.file_input import Job
from crowdd.errors import InputError, quoted
from crowdd.files.gold import plan_name, target_of_plan
from crowdd.local import LocalProject


@dataclass(frozen=True)
class Order:
    project: LocalProject
    waiting: list[str]  # The tasks that the expert is to check next.
    plan: str  # It names their round, so that a sheet from another order is noticed.


def target_for(job: Job, flag: float | None) -> float | None:
    """From the flag, or else the settings, or else the sheets that came back."""
    of_sheets = next(filter(None, map(target_of_plan, job.inputs.plans)), None)
    return flag if flag is not None else job.settings.target_accuracy or of_sheets


def play_order(job: Job, target: float) -> Order:
    """The order as far as the truths in hand take it. Raises InputError."""
    inputs, project = job.inputs, _without_the_sheets(job, target)
    truths = {t: label for t, label in inputs.gold.items() if label != inputs.own_gold.get(t)}
    history, plans = hashlib.sha256(), [plan_name(target, "")]
    waiting: list[str] = []
    skipped = set(inputs.skipped)
    outputs = project.send(now=0)
    while not waiting and (asked := _requested(outputs) or list(truths)):
        # Truths that were never asked for come last, so that they cannot sway a draw.
        history.update(msgspec.json.encode(asked))
        plans.append(plan_name(target, history.hexdigest()))
        waiting = [task for task in asked if task not in truths and task not in skipped]
        outputs = _reveal(project, asked, truths, skipped)
    for plan, sheet in inputs.plans.items():
        if plan not in plans:
            raise InputError(
                f"{sheet} is from another order (its plan is {quoted(plan)}): the answers, the "
                "settings, crowdd's version or an earlier sheet has changed, or an earlier sheet "
                "is missing. Put that right, or delete the plan column to start anew with those "
                "truths; each new start is another try at the risk"
            )
    return Order(project, waiting, plans[-1])


def _without_the_sheets(job: Job, target: float) -> LocalProject:
    inputs = job.inputs
    changes: dict[str, object] = {
        "target_accuracy": target,
        "answer_budget": 0,
        "paused": None,
        "announce_finish": None,
    }
    if not inputs.is_declared and len(inputs.labels_without_gold) > 1:
        changes["labels"] = inputs.labels_without_gold
    project = LocalProject(job.settings.changed(changes))
    project.load(inputs.answers, inputs.facts(own_gold_only=True), inputs.content)
    return project


def _requested(outputs: list[events.Outbound]) -> list[str]:
    return [each.task for each in outputs if isinstance(each, events.VerificationRequest)]


def _reveal(
    project: LocalProject, asked: list[str], truths: dict[str, str], skipped: set[str]
) -> list[events.Outbound]:
    """Send what the expert said of these tasks, and take it out of truths and skipped.

    The truth of a skipped task stays for the end, since the later sheets followed from the skip.
    """
    skips = [events.VerificationSkip(task) for task in asked if task in skipped]
    answered = [task for task in asked if task in truths and task not in skipped]
    said = [events.Verification(task, truths.pop(task)) for task in answered]
    skipped.difference_update(asked)
    if project.settings.has_values:
        return project.send([*map(project.engine.ledger.kind.as_sent, said), *skips], now=0)
    known = (*project.settings.labels, *project.settings.renamed_labels)
    outputs = []
    if new := sorted({str(each.label) for each in said}.difference(known)):
        outputs = project.configure({"labels": [*project.settings.labels, *new]})
    return outputs + project.send([*said, *skips], now=0)
