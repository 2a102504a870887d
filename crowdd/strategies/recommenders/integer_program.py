"""Equations 2 to 4 under general constraints, through PuLP and HiGHS."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np
import pulp

from crowdd.plugin import BoolArray, ConceptModel, FloatArray


@dataclass(frozen=True)
class Outcome:
    """The best feasible configuration found, if any, and whether the search was complete."""

    configuration: BoolArray | None
    proven: bool


def solve(
    concept: ConceptModel,
    gains: FloatArray,
    deadline: float,
    forced: tuple[int, bool] | None = None,
    other_than: BoolArray | None = None,
) -> Outcome:
    """Maximise gains @ x, with one feature forced or one configuration barred.

    The deadline is on the clock of time.monotonic.
    """
    program = pulp.LpProblem("mapsat", pulp.LpMaximize)
    variables = [program.add_variable(f"x{i}", 0, 1, cat="Binary") for i in range(len(gains))]

    def total(weights: FloatArray) -> Any:
        return pulp.lpSum(float(weights[i]) * variables[i] for i in np.flatnonzero(weights))

    def differs_from(configuration: BoolArray) -> Any:
        return total(np.where(configuration, 1.0, -1.0)) <= int(configuration.sum()) - 1

    # No gain is left at 0: PuLP would drop the variable, and a tie should set the feature.
    program += total(np.where(gains == 0, 1e-9, gains))
    for weights, bound in zip(concept.constraint_matrix, concept.constraint_bounds, strict=True):
        if scale := np.abs(weights).max():
            program += total(weights / scale) <= float(bound / scale)
        elif bound < 0:
            return Outcome(None, proven=True)
    if forced is not None:
        program += variables[forced[0]] == int(forced[1])
    if other_than is not None:
        program += differs_from(other_than)

    status = highspy.HighsModelStatus
    while (seconds := deadline - time.monotonic()) > 0:
        _run_highs(program, seconds)
        model = program.solverModel
        if model.getInfo().primal_solution_status != highspy.kSolutionStatusFeasible:
            return Outcome(None, proven=model.getModelStatus() == status.kInfeasible)
        configuration = np.array([variable.value() > 0.5 for variable in variables])
        if concept.feasible(configuration):
            return Outcome(configuration, proven=model.getModelStatus() == status.kOptimal)
        program += differs_from(configuration)  # it was feasible only within HiGHS's tolerance
    return Outcome(None, proven=False)


def _run_highs(program: Any, seconds: float) -> None:
    """Solve on one core, in a thread of its own.

    HiGHS fixes its number of threads once for each calling thread, and fails when later asked for
    another. A new thread is free of the host program's choice, and leaves that choice open.
    """
    solver = pulp.HiGHS(msg=False, threads=1, timeLimit=seconds, gapRel=0, gapAbs=0)
    with ThreadPoolExecutor(max_workers=1) as thread:
        thread.submit(program.solve, solver).result()
