"""Every table of docs/benchmarks-labeling.md, through the engine, with crowd-kit beside it.

python benchmarks/labeling.py DATA [TABLE ...]

DATA holds a folder for each data set, with answers.csv and truth.csv. The tables are accuracy,
paper, audit, budget, stopping, simulated and speed; without a name, all are printed.
"""

import argparse
import functools
from pathlib import Path

import numpy as np
from labeling_crowds import RECIPES, Crowd
from labeling_sets import DataSet, calibration_error, read_sets, show
from labeling_speed import speed

from crowdd.engine.audit.report import fewest_correct
from crowdd.events import Verification

BUDGET_SETS = ("bluebirds", "dog", "flowers", "ms", "rte", "temp", "web")
PAPER_BUDGETS = {"web": (100, 200, 300, 400, 500), "bluebirds": (5, 10, 15, 20, 25)}
PAPER_EBM = {
    ("web", "semi-supervised"): (87.4, 91.1, 94.0, 95.1, 95.4),
    ("web", "dawid-skene"): (84.2, 85.7, 87.1, 88.4, 89.3),
    ("bluebirds", "semi-supervised"): (90.7, 90.7, 94.4, 93.5, 97.2),
    ("bluebirds", "dawid-skene"): (88.9, 89.8, 91.7, 92.6, 93.5),
}
SEEDS = range(5)
AUDIT, CALIBRATION_SEEDS, BOUND_AUDITS = 100, range(10), 2_000


def accuracy(sets: dict[str, DataSet]) -> None:
    from crowdkit.aggregation import DawidSkene, MajorityVote

    scores, losses = {}, {}
    for name, data in sets.items():
        frame = data.frame()
        peers = [
            data.peer_probabilities(peer.fit_predict_proba(frame))
            for peer in (MajorityVote(), DawidSkene())
        ]
        ours = [
            data.probabilities(data.project(strategies={"inference": backend}))
            for backend in ("dawid-skene", "hierarchical")
        ]
        scores[name] = [100 * data.accuracy(each) for each in (*peers, *ours)]
        scores[name] += [100 * data.replay(verify=share).accuracy for share in ("5%", "10%")]
        compared = (peers[1], ours[1])
        losses[name] = [data.log_loss(each) for each in compared]
        losses[name] += [calibration_error(each, data.truths) for each in compared]
    peer_names = ["crowd-kit majority", "crowd-kit Dawid-Skene"]
    header = [*peer_names, "dawid-skene", "default", "5% verified", "10% verified"]
    show("Accuracy, %", header, scores)
    header = [
        f"{what}, {who}" for what in ("log loss", "error") for who in ("crowd-kit", "default")
    ]
    show("Confidence without an audit", header, losses, digits=2)


def paper(sets: dict[str, DataSet]) -> None:
    selectors = {"random": {}, "uncertainty": {"measure": "entropy"}, "ebm": {}}
    for name in sorted(PAPER_BUDGETS.keys() & sets.keys()):
        row = functools.partial(_by_budget, sets[name], PAPER_BUDGETS[name])
        rows = {}
        for backend in ("semi-supervised", "dawid-skene"):
            for selector, options in selectors.items():
                chosen = {
                    "inference": backend,
                    "verification_selector": {"name": selector, **options},
                }
                seeds = range(1) if selector == "uncertainty" else SEEDS
                rows[f"{backend}, {selector}"] = row(
                    seeds, verification_rounds=1, strategies=chosen
                )
            rows[f"{backend}, the paper's EBM"] = list(PAPER_EBM[name, backend])
        as_printed = {
            "inference": {"name": "semi-supervised", "ridge": 0},
            "verification_selector": {"name": "ebm", "ridge": 0.01},
        }
        rows["semi-supervised, ebm, without ridges"] = row(
            range(1), verification_rounds=1, strategies=as_printed
        )
        for rounds in (1, 10, 25):
            rows[f"default, rounds = {rounds}"] = row(range(1), verification_rounds=rounds)
        rows["default with ebm, rounds = 10"] = row(
            range(1), strategies={"verification_selector": "ebm"}
        )
        header = [f"B = {budget}" for budget in PAPER_BUDGETS[name]]
        show(f"Accuracy on {name}, %", header, rows, mean=False)


def _by_budget(data: DataSet, budgets: tuple[int, ...], seeds: range, **settings) -> list[float]:
    return [
        100
        * np.mean([data.replay(verify=budget, seed=seed, **settings).accuracy for seed in seeds])
        for budget in budgets
    ]


def audit(sets: dict[str, DataSet]) -> None:
    rows = {}
    for name, data in sets.items():
        project = data.project()
        right = data.probabilities(project).argmax(axis=1) == data.truths
        errors = np.mean([_calibration_errors(data, seed) for seed in CALIBRATION_SEEDS], axis=0)
        rows[name] = [*errors, *_bound(right), _worker_coverage(data, project.workers())]
    header = [
        "calibration error",
        "its noise",
        "bound holds, %",
        "bound's gap",
        "workers covered, %",
    ]
    show("After a random audit", header, rows)


def _calibration_errors(data: DataSet, seed: int) -> tuple[float, float]:
    """On the tasks that were not audited; and what perfect calibration would score on so few."""
    rng = np.random.default_rng(seed)
    names = list(data.truth)
    drawn, rest = np.split(rng.permutation(len(names)), [min(AUDIT, len(names) // 2)])
    facts = [Verification(names[task], data.truth[names[task]], audit=True) for task in drawn]
    probabilities = data.probabilities(data.project(facts))[rest]
    as_claimed = (rng.random((len(rest), 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    return (
        calibration_error(probabilities, data.truths[rest]),
        calibration_error(probabilities, as_claimed),
    )


def _bound(right: np.ndarray) -> tuple[float, float]:
    """How often the bound holds, and how far below the true accuracy it lies on average."""
    rng, size = np.random.default_rng(0), min(AUDIT, len(right))
    bound = functools.cache(functools.partial(fewest_correct, len(right), size))
    audits = (rng.choice(right, size, replace=False) for _ in range(BOUND_AUDITS))
    bounds = np.array([bound(int(drawn.sum())) for drawn in audits])
    return 100 * np.mean(bounds <= right.sum()), 100 * (right.sum() - bounds.mean()) / len(right)


def _worker_coverage(data: DataSet, reports: list) -> float:
    """With no audit, among workers who gave 20 answers or more, 90% of them with a truth."""
    frame = data.frame()
    frame["truth"] = frame["task"].map(data.truth)
    frame = frame.dropna()
    known = (frame["label"] == frame["truth"]).groupby(frame["worker"]).agg(["mean", "size"])
    known = known[known["size"] >= 20].to_dict("index")
    covered = [
        report.low <= known[report.worker]["mean"] <= report.high
        for report in reports
        if report.worker in known and known[report.worker]["size"] >= 0.9 * report.answers
    ]
    return 100 * np.mean(covered) if covered else np.nan


def budget(sets: dict[str, DataSet]) -> None:
    rows = {}
    for name in sorted(set(BUDGET_SETS) & sets.keys()):
        rows[name] = []
        for share, selector in (("25%", "optimistic"), ("40%", "optimistic"), ("40%", "random")):
            chosen = {"answer_budget": share, "strategies": {"expert_selector": selector}}
            replays = [sets[name].replay(seed=seed, **chosen) for seed in SEEDS]
            rows[name].append(100 * np.mean([each.accuracy for each in replays]))
        rows[name].append(100 * replays[0].majority_vote[-1].accuracy)
    header = ["25%", "40%", "40%, random workers", "majority vote, 100%"]
    show("Accuracy by share of the answers, %", header, rows)


def stopping(sets: dict[str, DataSet]) -> None:
    header = ["answers used", "accuracy", "closed as confident", "claimed", "right"]
    show("The default stopping rule, %", header, {name: _stop(data) for name, data in sets.items()})
    rows = {
        f"{key} = {value}": np.nanmean([_stop(data, **{key: value}) for data in sets.values()], 0)
        for key, value in (("confidence", 0.8), ("confidence", 0.95), ("min_answers", 3))
    }
    show("Other stopping rules, mean over the sets, %", header, rows, mean=False)


def _stop(data: DataSet, **settings) -> list[float]:
    played = data.replay(**settings)
    shares = (
        played.answers_used / played.answers_available,
        played.accuracy,
        played.decided / played.scored,
        played.decided_confidence,
        played.decided_accuracy,
    )
    return [np.nan if share is None else 100 * share for share in shares]


def simulated(_: dict[str, DataSet]) -> None:
    def row(name: str, **settings) -> np.ndarray:
        return np.mean([_live(Crowd(RECIPES[name], seed), **settings) for seed in range(3)], axis=0)

    rows = {name: row(name) for name in RECIPES}
    rows["easy, push mode"] = row("easy", dispatch="push")
    rows["wrong together, 100 verified"] = row("wrong together", verification_budget=100)
    header = ["answers a task", "accuracy", "confidence"]
    show("Simulated crowds, live, with the defaults", header, rows, digits=2, mean=False)


def _live(crowd: Crowd, **settings) -> tuple[float, float, float]:
    results = crowd.play(**settings).results()
    right = np.array(results.label, int) == crowd.truths[np.array(results.tasks, int)]
    return results.answers.mean(), 100 * right.mean(), 100 * results.confidence.mean()


TABLES = {
    table.__name__: table for table in (accuracy, paper, audit, budget, stopping, simulated, speed)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"no table {unknown.pop()}; choose from {', '.join(TABLES)}")
    if not (sets := read_sets(arguments.data)):
        parser.error(f"no folder in {arguments.data} holds an answers.csv")
    for name in arguments.tables:
        TABLES[name](sets)


if __name__ == "__main__":
    main()
