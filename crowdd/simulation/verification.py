"""The verification paper's synthetic experiments (its Figure 2), through the real engine."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct

from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.local import LocalProject
from crowdd.plain_settings import merged
from crowdd.settings import Settings
from crowdd.simulation.replay import replay

TASKS, WORKERS, LABELS = 1_000, 25, 5
BUDGETS = (0, 40, 80, 120, 160, 200)
BALANCES = (0.5, 1.0, 2.0, 4.0)
ITERATIONS = (2, 3, 4, 5)

World = tuple[AnswerColumns, dict[str, str]]


class Line(Struct, frozen=True):
    """The mean accuracy over the runs at each budget, and its standard error."""

    accuracy: list[float]
    standard_error: list[float]


class Panel(Struct, frozen=True):
    """One setting of the paper's estimator. With iterations, its EM is stopped that early."""

    balance: float
    iterations: int | None
    strategies: dict[str, Line]

    @property
    def title(self) -> str:
        early = f", EM stopped after {self.iterations} iterations" if self.iterations else ""
        return f"lambda = {self.balance:g}{early}"


def world(seed: int, run: int, diagonal: float) -> World:
    """Every worker answers every task, by a uniform random matrix with diagonal added to it."""
    rng = np.random.default_rng([seed, run])
    truth = rng.permutation(TASKS) % LABELS
    confusion = rng.random((WORKERS, LABELS, LABELS)) + diagonal * np.eye(LABELS)
    confusion /= confusion.sum(axis=2, keepdims=True)
    task, worker = np.divmod(np.arange(TASKS * WORKERS), WORKERS)
    below = confusion.cumsum(axis=2)[worker, truth[task], :-1]
    label = (rng.random((len(task), 1)) > below).sum(axis=1)
    tasks, workers, labels = ([str(i) for i in range(size)] for size in (TASKS, WORKERS, LABELS))
    truths = {name: labels[value] for name, value in zip(tasks, truth.tolist(), strict=True)}
    return AnswerColumns(tasks, workers, labels, task, worker, label), truths


def simulate(
    runs: int,
    seed: int,
    diagonal: float,
    sweeps: bool,
    strategies: Mapping[str, str],
    progress: Callable[[int, int], None] | None = None,
) -> list[Panel]:
    """The paper's three selectors in one round, beside strategies put in place of the paper's.

    The first panel, which without sweeps is the only one, also has crowdd's default pipeline.
    """
    setups: list[tuple[float, int | None]] = [(1.0, None)]
    if sweeps:
        setups += [(balance, None) for balance in BALANCES if balance != 1]
        setups += [(1.0, iterations) for iterations in ITERATIONS]
    plans = [_contenders(balance, iterations, strategies) for balance, iterations in setups]
    plans[0]["crowdd's default"] = _settings({})
    for settings in plans[0].values():
        LocalProject(settings)  # a misspelt strategy is refused before any run

    accuracies: list[dict[str, list[list[float]]]] = [{name: [] for name in plan} for plan in plans]
    done, total = 0, runs * sum(map(len, plans))
    for run in range(runs):
        answers, truth = world(seed, run, diagonal)
        for plan, found in zip(plans, accuracies, strict=True):
            for name, settings in plan.items():
                found[name].append([_accuracy(answers, truth, settings, b, run) for b in BUDGETS])
                done += 1
                if progress:
                    progress(done, total)
    return [
        Panel(*setup, {name: _line(rows) for name, rows in found.items()})
        for setup, found in zip(setups, accuracies, strict=True)
    ]


def _contenders(
    balance: float, iterations: int | None, strategies: Mapping[str, str]
) -> dict[str, Settings]:
    estimator: dict[str, Any] = {"name": "semi-supervised", "balance": balance}
    if iterations:
        estimator["iterations"] = iterations
    selectors = {
        "random": "random",
        "uncertainty": {"name": "uncertainty", "measure": "entropy"},
        "ebm": {"name": "ebm", "balance": balance},
    }
    chosen = {
        name: {"inference": estimator, "verification_selector": selector}
        for name, selector in selectors.items()
    }
    if strategies:
        chosen["with " + ", ".join(strategies.values())] = chosen["uncertainty"] | dict(strategies)
    return {
        name: _settings({"strategies": each, "verification_rounds": 1})
        for name, each in chosen.items()
    }


def _settings(values: Mapping[str, Any]) -> Settings:
    return Settings.from_dict(merged({"labels": list(range(LABELS)), "audit_share": 0}, values))


def _accuracy(
    answers: AnswerColumns, truth: dict[str, str], settings: Settings, budget: int, seed: int
) -> float:
    if budget:
        return replay(answers, truth, settings, verify=budget, seed=seed).accuracy
    project = LocalProject(settings)
    project.load(answers)
    results = project.results()
    return float(np.mean(np.array(results.label) == [truth[task] for task in results.tasks]))


def _line(rows: list[list[float]]) -> Line:
    error = np.std(rows, axis=0) / np.sqrt(max(len(rows) - 1, 1))
    return Line(np.mean(rows, axis=0).tolist(), error.tolist())
