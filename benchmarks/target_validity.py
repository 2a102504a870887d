"""How often certified labels fall under their target.

python -m benchmarks.target_validity DATA [--runs N] [--engine-runs N]

The first table runs the planner and the bound on fixed fits, which is quick enough for thousands
of runs. The second sends small orders through the whole engine.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.labeling_sets import DataSet, show
from benchmarks.target import SETS
from crowdd.engine.audit import bound, check_plan
from crowdd.engine.audit.forecast import Checks, ErrorCurves, Forecast
from crowdd.engine.audit.standing import errors_allowed
from tests.orders import Run, World

RISK = 0.05


def errors_delivered(doubt, wrong, n_labels: int, allowed: int, rng) -> int:
    """Audit labels that are in order of doubt, and count the errors that stay unchecked."""
    checked, everywhere = np.zeros(len(doubt), bool), np.ones(len(doubt), bool)

    def forecast() -> Forecast:
        checks = Checks(doubt[checked], wrong[checked] * 1.0, np.ones(checked.sum()))
        return Forecast(ErrorCurves(checks, n_labels), doubt)

    risk = RISK * check_plan.risk_share(1)
    design = check_plan.design_audit(forecast(), allowed + 1, risk, np.inf)
    draws = rng.permutation(len(doubt))[: design.stages[-1].size]
    places = draws[: design.stages[0].size]
    while len(places):
        checked[places] = True
        findings = bound.Findings(checked, checked & wrong, everywhere)
        places = check_plan.after_freeze(design, draws, findings, ~checked, forecast(), allowed)[0]
    return int((wrong & ~checked).sum())


def fixed_fits(folder: Path, runs: int) -> None:
    rng, cases = np.random.default_rng(0), {}
    for name in SETS.split():
        data = DataSet(folder / name)
        scores = data.probabilities(data.project())
        cases[name] = (1 - scores.max(axis=1), scores.argmax(axis=1) != data.truths, len(scores.T))
    # The model is sure of every label, and a share of them is wrong wherever it looks.
    for share in (0.11, 0.2, 0.4):
        wrong = rng.permutation(1000) < 1000 * share
        cases[f"{share:.0%} wrong together"] = (rng.uniform(0.005, 0.05, 1000), wrong, 3)
    rows = {}
    for name, (doubt, wrong, n_labels) in cases.items():
        order, rows[name] = doubt.argsort(kind="stable"), []
        for target in (0.9, 0.95):
            allowed = errors_allowed(target, len(doubt))
            errors = [
                errors_delivered(doubt[order], wrong[order], n_labels, allowed, rng)
                for _ in range(runs)
            ]
            rows[name].append(100 * np.mean(np.array(errors) > allowed))
    show(f"Under the target, in % of {runs} runs each", ["90%", "95%"], rows)


def whole_engine(runs: int) -> None:
    rows = {}
    for name in ("plain", "the expert skips 2%", "three times as many tasks come later"):
        under = []
        for seed in range(runs):
            world = World(100 if "later" in name else 300, skill=0.9, misleading=0.15, seed=seed)
            if "skips" in name:
                world.skips = set(list(world.truth)[::50])
            run = Run(world, seed=seed).play()
            shares = [world.errors(run.project.results()) / run.certified().tasks]
            if "later" in name:
                run.play(world.more_tasks(300))
                shares.append(world.errors(run.project.results()) / run.certified().tasks)
            under.append(max(shares) > 0.1 + 1e-9)
        rows[name] = [100 * np.mean(under)]
    show(f"A crowd that is wrong together, in % of {runs} runs each", ["under 90%"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=75)
    parser.add_argument("--engine-runs", type=int, default=70)
    arguments = parser.parse_args()
    if arguments.runs:
        fixed_fits(arguments.data, arguments.runs)
    if arguments.engine_runs:
        whole_engine(arguments.engine_runs)


if __name__ == "__main__":
    main()
