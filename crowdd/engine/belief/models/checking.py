"""Find where the models are wrong, and where people have shown them right."""

import math
import zlib

import numpy as np

from crowdd.engine.belief.models.trust import Checks
from crowdd.engine.ledger.ledger import Ledger
from crowdd.plugin import BoolArray, FloatArray, IntArray

SPOT_CHECK_SHARE = 0.05  # These tasks go to a person however sure the models are.
STRETCH = 200  # Tasks that came one after another are judged in groups of so many.
# Before a prediction alone closes a task, people must have seen so many that were nearly as sure.
CHECKS_IN_ALL, CHECKS_PER_LABEL = 20, 5
NEARLY_SURE = 0.8
MOST_FAULT = 0.1  # A group with a larger fault has no task closed by predictions.

# A fault is the share of a group's tasks on which the models are wrong whatever they say.
_FAULTS = np.array([0, 0.15, 0.3, 0.5, 0.8])
_CHANCE_OF_A_FAULT = 0.01
_MISSED_ERRORS, _MISSED_AMONG = 3, 40


def faults(checks: Checks, group: IntArray, n_groups: int) -> FloatArray:
    """(groups,): the expected fault of each. A few checks move it more than they do a weight."""
    surprise = (1 - checks.after) / np.maximum(1 - checks.before, 1e-9)
    log_posterior = np.array(
        [np.bincount(group, np.log1p(fault * (surprise - 1)), n_groups) for fault in _FAULTS],
        np.float64,
    )
    log_posterior[1:] += math.log(_CHANCE_OF_A_FAULT / (len(_FAULTS) - 1))
    odds = np.exp(log_posterior - log_posterior.max(axis=0))
    expected: FloatArray = _FAULTS @ odds / odds.sum(axis=0)
    return expected


def label_faults(checks: Checks, n_labels: int) -> FloatArray:
    """Each label's own, plus the errors that so few checks of sure predictions could miss."""
    sure = np.count_nonzero(checks.before >= NEARLY_SURE)
    return faults(checks, checks.label, n_labels) + _MISSED_ERRORS / (sure + _MISSED_AMONG)


def stretch_faults(ledger: Ledger, checks: Checks) -> FloatArray:
    """The fault of each stretch, and last that of the tasks still to come."""
    # Only live does the order of tasks mean something. The rows of a file may be in any order.
    if not ledger.progress.published:
        return np.zeros(1)
    return np.append(faults(checks, checks.tasks // STRETCH, ledger.tasks.size // STRETCH + 1), 0)


def checked_labels(ledger: Ledger, checks: Checks) -> BoolArray:
    """(labels,): those of which people have seen enough sure predictions."""
    thresholds = ledger.rules.thresholds
    sure = checks.before >= min(NEARLY_SURE, *thresholds)
    counts = np.bincount(checks.label[sure], minlength=len(thresholds))
    # With very many labels each has few tasks, and so little is lost if one is wrong.
    needed = min(CHECKS_PER_LABEL, SPOT_CHECK_SHARE * ledger.tasks.size / len(thresholds))
    # One vote against a sure model does not tell who erred, so most of those need a second.
    disputed = sure & (checks.after < checks.before)
    lone = ledger.votes.per_task.values[checks.tasks] == 1
    unsettled = np.count_nonzero(disputed & lone & (ledger.tasks.verified.values[checks.tasks] < 0))
    settled = np.count_nonzero(sure & ~lone)
    is_clear = unsettled <= max(settled / 2, MOST_FAULT * counts.sum())
    enough: BoolArray = (counts >= needed) & (counts.sum() >= CHECKS_IN_ALL) & is_clear
    return enough


def spot_checked(ledger: Ledger, tasks: IntArray) -> BoolArray:
    """Which tasks are drawn for a person. A task's draw never changes, so none is stored."""
    names, seed = ledger.tasks.names, ledger.settings.seed % 2**32
    draws = np.array([zlib.crc32(names[task].encode(), seed) for task in tasks.tolist()], np.uint64)
    # A checksum is linear in the name, which multiplying undoes.
    mixed: BoolArray = draws * np.uint64(0x9E3779B97F4A7C15) < int(SPOT_CHECK_SHARE * 2**64)
    return mixed
