"""What screening does to simulated crowds that ask a LocalProject for work.

python -m benchmarks.screening [--seeds N] [--off] [CROWD ...]

The first table is with the default settings; --off adds the same with screening off.
"""

import argparse

import numpy as np

from crowdd.cli.terminal import table
from tests.screening_crowds import Crowd, Outcome, World

HONEST = (1, 0, 0, 0)
TWO_LABELS = (0.9, 0.06, 0.72, 0.99)
CROWDS = {
    "spammers": Crowd(),
    "honest": Crowd(shares=HONEST),
    "3 answers a task": Crowd(settings={"answer_budget": 6_000}),
    "50 controls": Crowd(controls=50),
    "push": Crowd(settings={"dispatch": "push"}),
    "2 labels": Crowd(labels=2, skill=TWO_LABELS),
    "20 labels": Crowd(labels=20, skill=(0.6, 0.1, 0.3, 0.97)),
    "one label 70%": Crowd(first_label_share=0.7),
    "2 labels, one 90%": Crowd(labels=2, skill=TWO_LABELS, first_label_share=0.9),
    "6 workers": Crowd(tasks=500, workers=6),
    "1,000 workers": Crowd(workers=1_000),
    "colluders, 50 controls": Crowd(tasks=1_000, workers=30, shares=(0.4, 0, 0, 0.6), controls=50),
    "hard tasks": Crowd(tasks=500, shares=HONEST, skill=(0.45, 0.05, 0.35, 0.6)),
    "pure noise": Crowd(tasks=500, shares=(0, 1, 0, 0)),
    "concept": Crowd(tasks=100, labels=3, workers=30, concept=True),
    "turns random": Crowd(tasks=4_000, shares=HONEST, turns_after=1_500),
}
HEADER = [
    "crowd",
    "accuracy",
    "answers a task",
    "to spammers",
    "honest benched",
    "spammers benched",
]


def row(name: str, outcomes: list[Outcome]) -> list[str]:
    def mean(field: str) -> float:
        return float(np.mean([getattr(outcome, field) for outcome in outcomes]))

    def benched(who: str) -> str:
        counts = (mean(f"{who}_benched") * len(outcomes), mean(who) * len(outcomes))
        return "{:.0f} of {:.0f}".format(*counts)

    figures = [f"{mean('accuracy'):.1f}", f"{mean('answers_per_task'):.2f}"]
    return [name, *figures, f"{mean('to_spammers'):.1f}%", benched("honest"), benched("spammers")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "crowds", nargs="*", metavar="CROWD", help=", ".join(CROWDS).replace("%", "%%")
    )
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--off", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.crowds) - set(CROWDS):
        parser.error(f"no crowd {unknown.pop()!r}")
    for screening in (True, False) if arguments.off else (True,):
        rows = []
        for name in arguments.crowds or CROWDS:
            crowd, seeds = CROWDS[name], range(arguments.seeds)
            if crowd.turns_after and not screening:
                continue
            outcomes = [World(crowd, seed).play(screening=screening) for seed in seeds]
            if crowd.turns_after:
                caught = sorted(int(outcome.caught_after) for outcome in outcomes)
                print(f"{name}: benched after a mean of {np.mean(caught):.0f} answers: {caught}")
                print(f"{name}: honest workers benched: {row(name, outcomes)[4]}")
            else:
                rows.append(row(name, outcomes))
        print(f"\nscreening {'on' if screening else 'off'}\n{table(HEADER, rows)}\n", flush=True)


if __name__ == "__main__":
    main()
