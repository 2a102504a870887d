"""The default concept strategy through the engine, on worlds that all rows share.

python benchmarks/concept_default.py [GROUP ...] [--runs 2000] [--jobs 2]

Each cell is the success in %, with the project's own prediction of it in brackets.
"""

import argparse
from dataclasses import replace

from crowdd.simulation.concept import simulate
from crowdd.simulation.concept_presets import PRESETS, strategies

EXACT = strategies("exact", "minval")
FIXED_SHARE = {"inference": "belief-propagation"}
FEATURES, EXPERTS = PRESETS["features"], PRESETS["experts"]
TOO_HIGH, TOO_LOW = replace(EXPERTS, configured_share=0.5), replace(FEATURES, configured_share=0.2)
TIGHT = replace(EXPERTS, share=0.5, budget=0.35)
GROUPS = {
    "large": {"`experts`": (EXPERTS, {}), "`features`": (FEATURES, {})},
    "small": {
        f"`{name}`, {label}": (PRESETS[name], chosen)
        for name in ("inference", "recommenders")
        for label, chosen in (("default", {}), ("exact", EXACT))
    },
    "wrong-share": {
        "`experts`, told 50%": (TOO_HIGH, {}),
        "`experts`, told 50%, `belief-propagation`": (TOO_HIGH, FIXED_SHARE),
        "`features`, told 20%": (TOO_LOW, {}),
        "`features`, told 20%, `belief-propagation`": (TOO_LOW, FIXED_SHARE),
    },
    "in-flight": {"`experts`, 5 queries at once": (replace(EXPERTS, in_flight=5), {})},
    "tight-budget": {
        "default": (replace(TIGHT, queries=100), {}),
        "`minval`": (replace(TIGHT, queries=100), {"feature_selector": "minval"}),
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS))
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()

    for group in arguments.groups:
        longest = max(preset.queries for preset, _ in GROUPS[group].values())
        points = (25, 50, 100) if longest == 100 else (50, 100, 150, 200, 300)
        print(f"\n| {group} |", *(f"{point} |" for point in points), "Standard error |")
        print("|---" * (len(points) + 2) + "|")
        for label, (preset, chosen) in GROUPS[group].items():
            curve = simulate(preset, chosen, arguments.runs, jobs=arguments.jobs)
            success, predicted = 100 * curve.success, 100 * curve.predicted
            cells = (f"{success[point]:.1f} ({predicted[point]:.1f}) |" for point in points)
            print(f"| {label} |", *cells, f"{100 * curve.standard_error[-1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
