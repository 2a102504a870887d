"""What the random audits say about a project's accuracy."""

import numpy as np
from msgspec import Struct

from crowdd.engine.ledger.ledger import Ledger


class AuditReport(Struct, frozen=True):
    """The accuracy of the labels held at one checkpoint, verified tasks counting as right."""

    checkpoint: int  # its number, from 1
    time: float
    answers: int  # votes at the checkpoint
    tasks: int  # how many tasks the figures speak of
    drawn: int
    answered: int
    correct: int
    accuracy: float
    lower_bound: float  # holds with probability 95%


def audit_report(ledger: Ledger) -> AuditReport | None:
    """For the latest checkpoint of which any truth is known, and that is not far the smaller."""
    checkpoints, truths_of = ledger.verifications.checkpoints, ledger.verifications.truths_of
    scored = [each for each in checkpoints if (truths_of(each) >= 0).any()]
    largest = max((len(each.tasks) for each in scored), default=0)
    for number, checkpoint in reversed(list(enumerate(checkpoints, 1))):
        truths = truths_of(checkpoint)
        if len(truths) < largest / 2 or not (answered := int((truths >= 0).sum())):
            continue
        correct = answered - int(ledger.values.wrong(np.array(checkpoint.labels), truths).sum())
        population, verified = checkpoint.population, checkpoint.verified
        # Audits that were not answered count as wrong: they may be the hard ones.
        at_least = fewest_correct(population, len(truths), correct)
        return AuditReport(
            checkpoint=number,
            time=checkpoint.time,
            answers=checkpoint.answers,
            tasks=population + verified,
            drawn=len(truths),
            answered=answered,
            correct=correct,
            accuracy=(verified + population * correct / answered) / (population + verified),
            lower_bound=(verified + at_least) / (population + verified),
        )
    return None


def fewest_correct(population: int, drawn: int, correct: int) -> int:
    """The exact 95% lower bound on the correct labels in a population, from a sample of it."""
    low, high = correct, population - (drawn - correct)
    while low < high:
        middle = (low + high) // 2
        if _chance_of_at_least(correct, drawn, middle, population) > 0.05:
            high = middle
        else:
            low = middle + 1
    return low


def _chance_of_at_least(correct: int, drawn: int, good: int, population: int) -> float:
    """The hypergeometric tail. scipy.stats has it, but takes most of a second to import."""
    bad = population - good
    counts = np.arange(max(0, drawn - bad), min(drawn, good) + 1)
    steps = counts[:-1]
    ratios = (good - steps) / (steps + 1) * (drawn - steps) / (bad - drawn + steps + 1)
    logs = np.append(0, np.log(ratios).cumsum())
    chances = np.exp(logs - logs.max())
    return float(chances[counts >= correct].sum() / chances.sum())
