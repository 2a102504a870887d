"""The long fault run: 3 daemons, 200 projects, 200,000 events.

python -m benchmarks.faults [standalone|sentinel|cluster] [--faults 120] [--seed 0]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.faults import BehindSentinel, Cluster, Damage, Standalone, fault_run

DEPLOYMENTS = {"standalone": Standalone, "sentinel": BehindSentinel, "cluster": Cluster}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deployment", choices=DEPLOYMENTS, nargs="?", default="standalone")
    parser.add_argument("--faults", type=int, default=120)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        damage, faults = fault_run(
            DEPLOYMENTS[arguments.deployment],
            Path(folder),
            daemons=3,
            projects=200,
            events=200_000,
            faults=arguments.faults,
            seed=arguments.seed,
        )
    print(dict(faults), damage, sep="\n")
    sys.exit(damage != Damage())


if __name__ == "__main__":
    main()
