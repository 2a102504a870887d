"""Choose the default model's options, and score the choice on sets that had no part in it.

python benchmarks/labeling_values.py DATA

From the middle of each grid, one option at a time moves to a neighbouring value for as long as the
loss falls: the log loss plus the share of wrong labels, over each set in four forms and over
simulated crowds. This is done once without each study's sets, to score those, and once with all,
which gives the defaults.
"""

import argparse
import functools
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from labeling_crowds import RECIPES, Crowd
from labeling_sets import DataSet, calibration_error, read_sets, show

from crowdd.plugin import Evidence, Problem, Votes
from crowdd.strategies.labeling import Hierarchical

GRIDS = {
    "prior_answers": (2, 3, 5, 8, 12),
    "vote_limit": (2, 3, 4, 6, 9),
    "accuracy_share": (0, 0.05, 0.1, 0.15, 0.2),
    "weak_discount": (0, 0.15, 0.3, 0.45, 0.6),
    "dependence": (0.1, 0.25, 0.5, 0.75, 0.9),
    "sharpness": (0.8, 0.9, 1.0, 1.1, 1.25),
    "ambiguity": (0, 0.1, 0.2, 0.3, 0.4),
    "redundancy": (0.3, 0.45, 0.6, 0.75, 0.9),
    # Past 0.1, no task with two labels could reach a confidence of 0.95 without truths.
    "misleading": (0, 0.025, 0.05, 0.075, 0.1),
}
MOST_VOTES = 7  # As the default stopping rule allows.
OTHER_TASKS = 4_000  # The cut forms keep about this many of the tasks that have no truth.
SIMULATED_SEED = 100  # labeling.py scores other seeds.
LEAST_GAIN = 3e-4

Choice = tuple[int, ...]  # A place in each grid.


class Form(NamedTuple):
    votes: Votes
    truths: np.ndarray  # (tasks,): the true label, or -1
    n_labels: int

    def keeping(self, kept: np.ndarray) -> "Form":
        votes = self.votes
        return self._replace(votes=Votes(votes.task[kept], votes.worker[kept], votes.label[kept]))

    def scores(self, options: dict) -> tuple[float, float, float]:
        """Accuracy, log loss and calibration error."""
        problem = Problem("labeling", tuple(map(str, range(self.n_labels))))
        evidence = Evidence.from_votes(self.votes, len(self.truths), self.votes.worker.max() + 1)
        belief = Hierarchical(problem, Hierarchical.Options(**options)).fit(evidence, None)
        scored = self.truths >= 0
        held, truths = belief.probabilities[scored], self.truths[scored]
        loss = -np.log(held[np.arange(len(truths)), truths]).mean()
        return 100 * np.mean(held.argmax(axis=1) == truths), loss, calibration_error(held, truths)


def whole_form(data: DataSet) -> Form:
    frame = data.frame().sort_values(["task", "worker"])
    (task, names), (worker, _) = frame["task"].factorize(), frame["worker"].factorize()
    index = {label: number for number, label in enumerate(data.labels)}
    truths = np.array([index.get(data.truth.get(name), -1) for name in names])
    return Form(Votes(task, worker, frame["label"].map(index).to_numpy()), truths, len(index))


def forms_of(whole: Form) -> list[Form]:
    """All votes; 2 and 3 a task; and votes drawn until one label leads by two."""
    rng, n_tasks = np.random.default_rng(0), len(whole.truths)
    chosen = (whole.truths >= 0) | (rng.random(n_tasks) < OTHER_TASKS / n_tasks)
    order = np.lexsort((rng.random(len(whole.votes)), whole.votes.task))
    drawn = whole.keeping(order[chosen[whole.votes.task[order]]])
    task, label = drawn.votes.task, drawn.votes.label
    turn, bought = np.arange(len(task)) - task.searchsorted(task), np.full(n_tasks, 2)
    for _ in range(MOST_VOTES - 2):
        cells = (task * whole.n_labels + label)[turn < bought[task]]
        tallies = np.sort(
            np.bincount(cells, minlength=n_tasks * whole.n_labels).reshape(n_tasks, -1)
        )
        bought += tallies[:, -1] - tallies[:, -2] < 2
    return [whole, *(drawn.keeping(turn < most) for most in (2, 3, bought[task]))]


def options_of(choice: Choice) -> dict:
    return {name: grid[place] for (name, grid), place in zip(GRIDS.items(), choice, strict=True)}


class Search:
    def __init__(self, forms: dict[str, list[Form]]) -> None:
        @functools.cache
        def scores(name: str, choice: Choice) -> np.ndarray:
            return np.array([form.scores(options_of(choice)) for form in forms[name]])

        self.scores = scores

    def best(self, names: list[str]) -> Choice:
        def loss(choice: Choice) -> float:
            accuracy, log_loss, _ = np.mean([self.scores(name, choice) for name in names], (0, 1))
            return log_loss + 1 - accuracy / 100

        choice, before = tuple(len(grid) // 2 for grid in GRIDS.values()), None
        while choice != before:
            before = choice
            for axis, grid in enumerate(GRIDS.values()):
                places = {max(choice[axis] - 1, 0), min(choice[axis] + 1, len(grid) - 1)}
                near = min(((*choice[:axis], at, *choice[axis + 1 :]) for at in places), key=loss)
                if loss(near) < loss(choice) - LEAST_GAIN:
                    choice = near
        return choice


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--stopping", action="store_true", help="also replay each left-out set")
    arguments = parser.parse_args()
    if not (sets := read_sets(arguments.data)):
        parser.error(f"no folder in {arguments.data} holds an answers.csv")
    forms = {name: forms_of(whole_form(data)) for name, data in sets.items()}
    for name, recipe in RECIPES.items():
        crowd = Crowd(recipe, SIMULATED_SEED)
        forms[name] = forms_of(Form(crowd.votes(MOST_VOTES), crowd.truths, recipe.labels))

    search, rows, choices = Search(forms), {}, []
    defaults = search.best(list(forms))
    print("Chosen with all sets:", options_of(defaults), flush=True)
    for name, data in sets.items():
        # Sets whose names begin alike, such as zencrowd_in and zencrowd_us, share their tasks.
        choice = search.best([each for each in forms if each.split("_")[0] != name.split("_")[0]])
        choices.append(options_of(choice))
        rows[name] = [*search.scores(name, choice)[0], *search.scores(name, defaults)[0]]
        if arguments.stopping:
            played = data.replay(strategies={"inference": {"name": "hierarchical", **choices[-1]}})
            shares = (played.decided_confidence, played.decided_accuracy)
            rows[name].append(100 * (shares[0] - shares[1]) if played.decided else np.nan)
    for option in GRIDS:
        print(f"{option}, with sets left out:", dict(Counter(each[option] for each in choices)))
    measures = ("accuracy", "log loss", "calibration error")
    header = [f"{measure}, {how}" for how in ("left out", "defaults") for measure in measures]
    show("All answers", header + ["claimed minus right, left out"] * arguments.stopping, rows, 3)


if __name__ == "__main__":
    main()
