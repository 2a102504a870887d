"""Check what strategies return. Each function raises ValueError, naming what is wrong."""

import operator
from dataclasses import dataclass, replace
from typing import Any, cast, get_args

import msgspec
import numpy as np

from crowdd.arrays import is_large
from crowdd.kinds import Kind, Valued
from crowdd.plugin import (
    Admission,
    Belief,
    Choice,
    CrowdModel,
    Estimates,
    Evidence,
    FloatArray,
    IntArray,
    Pick,
    Stored,
)


@dataclass
class EstimateColumns:
    """A backend's estimates, checked. Details are kept as JSON, which takes far less memory."""

    values: list[Stored]
    confidence: FloatArray
    expected_loss: FloatArray
    details: list[bytes]

    def grow(self, size: int) -> None:
        """Make room for new tasks, which are estimated next."""
        if size > len(self.values):
            more = size + size // 4 - len(self.values)
            self.values += [None] * more
            self.details += [b"null"] * more
            self.expected_loss = np.append(self.expected_loss, np.zeros(more))

    def put(self, tasks: IntArray, fresh: "EstimateColumns") -> None:
        self.expected_loss[tasks] = fresh.expected_loss
        for task, value, details in zip(tasks.tolist(), fresh.values, fresh.details, strict=True):
            self.values[task], self.details[task] = value, details


def probabilities(result: Any, rows: int, labels: int) -> FloatArray:
    """Normalised. It is a copy, unless the result is a large array that can be taken over."""
    if isinstance(result, np.ndarray) and is_large(result):
        values: FloatArray = np.require(result, np.float64, ["C", "W", "O", "E"])
    else:
        values = np.array(result, np.float64, order="C")
    if values.shape != (rows, labels):
        raise ValueError(f"probabilities have shape {values.shape}, not {(rows, labels)}")
    if labels == 1:
        # The one column of a project with values is the chance that the estimate is right.
        if not ((values >= 0) & (values <= 1 + 1e-9)).all():
            raise ValueError("confidence must lie between 0 and 1, and not be NaN")
    elif rows:
        totals = values @ np.ones(labels)
        if np.isnan(totals).any():
            raise ValueError("probabilities hold NaN")
        if values.min() < 0 or np.abs(totals - 1).max() > 1e-4:
            raise ValueError("probabilities must be 0 or more and sum to 1 for each task")
        values /= totals[:, None]
    return values


def belief(result: Any, evidence: Evidence, labels: int, provides: tuple[str, ...]) -> Belief:
    if not isinstance(result, Belief):
        raise ValueError(f"a {type(result).__name__} is not a Belief")
    quality = np.asarray(result.worker_quality, np.float64)
    if quality.shape not in ((0,), (evidence.n_workers,)):
        raise ValueError(f"worker_quality has shape {quality.shape}, not {(evidence.n_workers,)}")
    newcomer = float(result.newcomer_quality)
    if not (quality.min(initial=newcomer) >= -1e-9 and quality.max(initial=newcomer) <= 1 + 1e-9):
        raise ValueError("worker quality must lie between 0 and 1, and not be NaN")
    arrays = {name: np.asarray(array) for name, array in result.arrays.items()}
    for name, array in arrays.items():
        if not isinstance(name, str) or array.dtype.kind not in "biuf":
            raise ValueError(f"arrays[{name!r}] must be a numeric array under a string")
    if missing := [name for name in provides if name not in arrays]:
        raise ValueError(f"arrays lacks {missing[0]!r}, which the backend says it provides")
    checked = probabilities(result.probabilities, evidence.n_tasks, labels)
    return replace(
        result,
        probabilities=checked,
        worker_quality=quality,
        newcomer_quality=newcomer,
        arrays=arrays,
    )


def crowd_model(result: Any, evidence: Evidence, provides: tuple[str, ...]) -> Belief:
    """As a belief that knows nothing of the tasks yet."""
    if not isinstance(result, CrowdModel):
        raise ValueError(f"a {type(result).__name__} is not a CrowdModel")
    if len(result.worker_quality) != evidence.n_workers:
        raise ValueError(f"worker_quality needs {evidence.n_workers} entries")
    unknown = np.zeros((evidence.n_tasks, 1))
    whole = Belief(unknown, result.worker_quality, result.newcomer_quality, result.arrays)
    return belief(whole, evidence, 1, provides)


def estimates(result: Any, count: int, kind: Kind) -> EstimateColumns:
    assert isinstance(kind, Valued)
    if not isinstance(result, Estimates):
        raise ValueError(f"a {type(result).__name__} is not an Estimates")
    confidence = probabilities(np.reshape(result.confidence, (-1, 1)), count, 1)[:, 0]
    loss = np.array(result.expected_loss, np.float64)
    if loss.shape != (count,) or not (np.isfinite(loss) & (loss >= 0)).all():
        raise ValueError(f"expected_loss must be {count} finite numbers, 0 or more")
    details = [b"null"] * count
    if result.details is not None:
        details = [msgspec.json.encode(dict(each)) for each in result.details]
    if len(details) != count:
        raise ValueError(f"there are {len(details)} details for {count} tasks")
    return EstimateColumns(kind.checked_estimates(result.values, count), confidence, loss, details)


def member(value: Any, candidates: IntArray, what: str) -> int:
    """value as an int, if it is among the ascending candidates."""
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        place = candidates.searchsorted(value)
        if place < len(candidates) and candidates[place] == value:
            return int(value)
    raise ValueError(f"{what} {value!r} was not among those offered")


def admission(result: Any) -> Admission:
    for known in get_args(Admission):
        if isinstance(result, str) and result == known:
            return cast("Admission", known)
    raise ValueError(f'screen returned {result!r}, not "ask", "wait" or "bench"')


def picks(result: Any, tasks: IntArray, least: int, most: int) -> list[Pick]:
    chosen = [each if isinstance(each, Pick) else Pick(each) for each in result]
    if not least <= len(chosen) <= most:
        raise ValueError(f"{len(chosen)} tasks were chosen, not {least} to {most}")
    chosen = [Pick(member(p.task, tasks, "task"), p.worker, _partner(p)) for p in chosen]
    if len({pick.task for pick in chosen}) < len(chosen):
        raise ValueError("a task was chosen twice")
    return chosen


def _partner(pick: Pick) -> int | None:
    return None if pick.partner is None else operator.index(pick.partner)


def choice(result: Any, tasks: IntArray, kind: Kind) -> Choice:
    if not isinstance(result, Choice):
        raise ValueError(f"a {type(result).__name__} is not a Choice")
    values = np.asarray(result.values)
    if values.shape != tasks.shape or values.dtype.kind not in "biu":
        raise ValueError(f"values must be {len(tasks)} integers, not {values.dtype}{values.shape}")
    return kind.checked_choice(values.astype(np.int64), result)
