"""The long fault run: 3 daemons, plain projects, and whole orders through Redis and HTTP.

python -m benchmarks.faults [standalone|sentinel|cluster] [--faults 1000] [--seed 0]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.faults import BehindSentinel, Cluster, Damage, Standalone, fault_run

DEPLOYMENTS = {"standalone": Standalone, "sentinel": BehindSentinel, "cluster": Cluster}
# Starting a process takes most of a run's time, so the faults that need no start come more often.
MIX = {"drop_reply": 5, "kill_redis": 2, "kill": 1, "kill_web": 1, "freeze": 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deployment", choices=DEPLOYMENTS, nargs="?", default="standalone")
    parser.add_argument("--faults", type=int, default=1_000)
    parser.add_argument("--projects", type=int, default=20, help="plain ones")
    parser.add_argument("--events", type=int, default=60_000, help="for the plain projects")
    parser.add_argument("--orders", type=int, default=3, help="under way at any time")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    kinds = [*DEPLOYMENTS[arguments.deployment].faults, *["kill_web"] * bool(arguments.orders)]
    with tempfile.TemporaryDirectory() as folder:
        damage, faults = fault_run(
            DEPLOYMENTS[arguments.deployment],
            Path(folder),
            daemons=3,
            projects=arguments.projects,
            events=arguments.events,
            orders=arguments.orders,
            progress=lambda done: done % 50 or print(done, "faults", file=sys.stderr),
            faults=arguments.faults,
            kinds=[kind for kind in kinds for _ in range(MIX.get(kind, 1))],
            seed=arguments.seed,
        )
        for log in sorted(Path(folder).glob("*.log")):
            for line in log.read_text().splitlines():
                if "halted" in line or "Traceback" in line:
                    print(f"{log.name}: {line}")
    print(dict(faults), damage, sep="\n")
    sys.exit(damage != Damage())


if __name__ == "__main__":
    main()
