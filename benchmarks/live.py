"""Real crowd answers through a real daemon, driven from outside as a platform would.

python -m benchmarks.live DATA_FOLDER [--seeds N]

The folder has web/ and bluebirds/, each with answers.csv and truth.csv.
"""

import argparse
import csv
import json
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from crowdd import Client, events
from crowdd.cli.terminal import table
from tests.servers import Daemon, RedisProcess, caught_up, wait_until


class DataSet:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        with (folder / "answers.csv").open() as answers, (folder / "truth.csv").open() as truths:
            self.answers = list(csv.DictReader(answers))
            self.truth = {row["task"]: row["label"] for row in csv.DictReader(truths)}
        self.labels = sorted({row["label"] for row in self.answers})

    def accuracy(self, client: Client, project: str) -> str:
        results = client.results(project)
        labels = dict(zip(results.tasks, results.label, strict=True))
        right = sum(labels[task] == truth for task, truth in self.truth.items())
        return f"{right / len(self.truth):.1%}"


def killed_halfway(data: DataSet, redis: RedisProcess, client: Client, daemon: Daemon) -> list[Any]:
    client.create(data.name, {"labels": data.labels, "strategies": {"inference": "dawid-skene"}})
    for number, row in enumerate(data.answers):
        redis.client.xadd(
            f"crowdd:{{{data.name}}}:in", {"json": json.dumps({"type": "answer", **row})}
        )
        if number == len(data.answers) // 4:
            wait_until(lambda: client.status(data.name).answers)
        if number == len(data.answers) // 2:
            daemon.kill()
            daemon.start()
    status = caught_up(client, data.name)
    outputs = [delivery.event for delivery in client.read(data.name, "all", count=10**6)]
    last: dict[str, tuple[str, str] | None] = {}
    repeated = len(outputs) - len({output.id for output in outputs})
    for output in outputs:
        if isinstance(output, events.TaskDecided | events.TaskReopened):
            news = (output.label, output.status) if isinstance(output, events.TaskDecided) else None
            repeated += last.get(output.task) == news
            last[output.task] = news
    return [
        data.name,
        len(data.answers),
        status.answers,
        repeated,
        data.accuracy(client, data.name),
    ]


def closed_loop(data: DataSet, client: Client, dispatch: str, seed: int) -> list[Any]:
    name, budget, verifications = (
        f"{data.name}-{dispatch}-{seed}",
        len(data.answers) // 2,
        len(data.truth) // 10,
    )
    recorded: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for row in data.answers:
        recorded[row["task"]][row["worker"]] = row["label"]
    ready = [
        events.WorkerReady(worker) for worker in sorted({row["worker"] for row in data.answers})
    ]
    budgets = {"answer_budget": budget, "verification_budget": verifications}
    settings = {"labels": data.labels, "dispatch": dispatch, "max_answers": 40, "seed": seed}
    client.create(name, settings | budgets)
    # A few workers gave most of the recorded answers, so each may hold many queries.
    client.configure(name, {"max_per_worker": 100, "max_in_flight": len(recorded) // 20})
    client.send(name, [events.TaskAdd(task, tuple(workers)) for task, workers in recorded.items()])
    client.send(
        name, [events.VerificationSkip(task) for task in recorded.keys() - data.truth.keys()]
    )
    while True:
        deliveries = client.read(name, "platform", count=1_000, wait=0.1)
        replies: list[events.Inbound] = [] if deliveries or dispatch == "push" else list(ready)
        for _, event in deliveries:
            match event:
                case events.Query(task=task, worker=str(worker)):
                    replies.append(events.Answer(task, worker, recorded[task][worker]))
                    replies += [events.WorkerReady(worker)] if dispatch == "pull" else []
                case events.VerificationRequest(task=task):
                    replies.append(events.Verification(task, data.truth[task]))
                case events.ProjectFinished():
                    spent = (event.answers, budget, event.verifications, verifications)
                    return [name, event.reason, *spent, data.accuracy(client, name)]
        client.send(name, replies)
        client.ack(name, "platform", deliveries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=1, help="Runs of each closed loop.")
    arguments = parser.parse_args()
    sets = [DataSet(arguments.data / name) for name in ("web", "bluebirds")]
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisProcess(folder) as redis,
        Daemon(redis.url, Path(folder) / "log") as daemon,
        Client(redis.url) as client,
    ):
        rows = [killed_halfway(data, redis, client, daemon) for data in sets]
        print(table(["set", "sent", "counted", "outputs repeated", "accuracy"], rows), end="\n\n")
        rows = [
            closed_loop(data, client, mode, seed)
            for data in sets
            for mode in ("push", "pull")
            for seed in range(arguments.seeds)
        ]
        print(table(["project", "finished", "answers", "of", "verified", "of", "accuracy"], rows))


if __name__ == "__main__":
    main()
