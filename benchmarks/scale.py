"""CPU time and peak memory with large crowds, with many labels, and at each limit.

python -m benchmarks.scale push | labels [--tasks N] | accuracy | limits [NAME ...] [--daemon]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import scale_daemon
from benchmarks.scale_crowds import CROWDS, history, majority_accuracy
from benchmarks.scale_limits import CASES
from crowdd import Client, LocalProject, events
from crowdd.engine.step import LoadHints
from tests.servers import Daemon, RedisProcess, wait_until

LIVE = LoadHints(may_refit=False, quiet=False)
ROUNDS = 9


class PushProject:
    """500,000 answers are in hand, and 100,000 more tasks wait. Only the crowd's size varies."""

    def __init__(self, workers: int) -> None:
        answers, _ = history(100_000, 5, workers, 4)
        project = LocalProject({"labels": answers.label_names, "dispatch": "push", "paused": True})
        project.load(answers)
        project.send([events.TaskAdd(f"t{task}") for task in range(100_000, 200_000)], now=0)
        started = time.process_time()
        self._queries = _queries_in(project.configure({"paused": False}))
        self.filling = (time.process_time() - started) / len(self._queries)
        self._engine, self._rng = project.engine, np.random.default_rng(0)

    def seconds_a_query(self, batch: int, steps: int) -> float:
        """Each step takes so many answers, and asks as many questions, as the daemon would."""
        engine, asked, spent = self._engine, 0, 0.0
        for _ in range(steps):
            answers = [self._answer() for _ in range(batch)]
            started = time.process_time()
            engine.begin(1)
            engine.accept_all(answers)
            engine.advance(LIVE)
            spent += time.process_time() - started
            self._queries += (new := _queries_in(engine.step.outputs))
            asked += len(new)
        return spent / asked

    def _answer(self) -> events.Answer:
        query = self._queries.pop(self._rng.integers(len(self._queries)))
        label = int(query.task[1:]) % 4 if self._rng.random() < 0.7 else self._rng.integers(4)
        return events.Answer(query.task, query.worker, f"l{label}")


def _queries_in(outputs) -> list[events.Query]:
    return [output for output in outputs if type(output) is events.Query]


def push() -> None:
    projects = [PushProject(10_000), PushProject(100_000)]
    rows = {"Filling the empty slots": [project.filling for project in projects]}
    for batch, steps in ((100, 5), (1, 60)):
        # The two take turns, so that other work on the machine slows both alike.
        times = [[each.seconds_a_query(batch, steps) for each in projects] for _ in range(ROUNDS)]
        rows[f"Answers in batches of {batch}"] = np.median(times, axis=0)
    print("| CPU time a query, in ms | 10,000 workers | 100,000 | Ratio |\n|---|--:|--:|--:|")
    for name, (small, large) in rows.items():
        print(f"| {name} | {1e3 * small:.2f} | {1e3 * large:.2f} | {large / small:.2f} |")


def measure(name: str, *arguments: object, env: dict[str, str] | None = None) -> None:
    """Run Python in a process of its own, and print its CPU time and its peak memory."""
    with tempfile.TemporaryFile("w+") as output:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        failure = f" FAILED ({process.returncode}): {output.read()[-1500:]}" if status else ""
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    print(f"| {name} | {seconds:.1f} | {megabytes:,.0f} |{failure}", flush=True)


def labels(tasks: int) -> None:
    answers, truths = history(tasks, 150_000 // tasks, 500, 1_000)
    frame = pd.DataFrame(
        {
            name: np.array(getattr(answers, f"{name}_names"))[getattr(answers, name)]
            for name in ("task", "worker", "label")
        }
    )
    print("| | CPU seconds | Peak MB |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame.to_csv(file := folder / "answers.csv", index=False)
        for command, *rest in (
            ("aggregate", "-o", folder / "labels.csv"),
            ("report", "-o", folder / "report.html"),
        ):
            measure(f"`{command}`", "-m", "crowdd", command, file, *rest)
        found = pd.read_csv(folder / "labels.csv").set_index("task").label[answers.task_names]
        _live(folder, frame, answers.label_names)
    accuracy = np.mean(found == np.array(answers.label_names)[truths])
    print(f"\nRight: {accuracy:.1%}; by majority vote: {majority_accuracy(answers, truths):.1%}")


def _live(folder: Path, frame: pd.DataFrame, label_names: list[str]) -> None:
    """The daemon is stopped and started after 12,000 answers, and again after all."""
    answers = [events.Answer(*row) for row in frame.itertuples(index=False)]
    with RedisProcess(folder) as redis, Client(redis.url) as client:
        client.create("p", {"labels": label_names})
        for name, part in (("12,000 answers", answers[:12_000]), ("the rest", answers[12_000:])):
            client.send("p", part)
            _serve(f"`serve`: {name}", client, redis.url, folder)
        _serve("`serve`: a restart", client, redis.url, folder)
        env = {**os.environ, "CROWDD_REDIS_URL": redis.url}
        for command, *rest in (("workers",), ("explain", "t0"), ("export", "-o", folder / "p.csv")):
            measure(f"`{command}`", "-m", "crowdd", command, "p", *rest, env=env)
        print(f"| Redis | | {redis.client.info('memory')['used_memory_peak'] / 1e6:,.0f} |")


def _serve(name: str, client: Client, url: str, folder: Path) -> None:
    client.send("p", [events.WorkerReady(name)])
    with Daemon(url, folder / "daemon.log") as daemon:
        wait_until(lambda: client.status("p").lag == 0, 600)
        time.sleep(12)  # The project goes quiet, and is fitted again and stored.
        assert not client.status("p").halted, daemon.log
        daemon.process.terminate()
        _, _, usage = os.wait4(daemon.process.pid, 0)
        daemon.process.returncode = 0
        assert "halted" not in daemon.log, daemon.log
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    print(f"| {name} | {seconds:.1f} | {megabytes:,.0f} |", flush=True)


def accuracy() -> None:
    print("| Crowd | Majority vote | crowdd | Mean confidence | Over 0.9 | Right among those |")
    print("|---|--:|--:|--:|--:|--:|")
    for crowd in CROWDS:
        rows = []
        for seed in range(3):
            answers, truths = history(10_000, 3, 100, 1_000, crowd, seed)
            project = LocalProject({"labels": answers.label_names})
            project.load(answers)
            results = project.results(copy=False)
            right = np.array(results.label) == np.array(answers.label_names)[truths]
            sure = results.confidence > 0.9
            figures = right.mean(), results.confidence.mean(), sure.mean()
            rows.append([majority_accuracy(answers, truths), *figures, (right & sure).mean()])
        *means, both = 100 * np.mean(rows, axis=0)
        cells = [f"{mean:.1f}" for mean in means] + [
            f"{100 * both / means[-1]:.1f}" if both else ""
        ]
        print(f"| {crowd} | {' | '.join(cells)} |", flush=True)


def limit_in_daemon(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder, RedisProcess(folder) as redis:
        subprocess.run(
            [sys.executable, "-m", "benchmarks.scale_limits", name, redis.url], check=True
        )
        figures = scale_daemon.serve(redis.url, Path(folder) / "daemon.log")
        figures.append(redis.client.info("memory")["used_memory_peak"] / 1e6)
    print(f"| `{name}` | {' | '.join(f'{figure:,.0f}' for figure in figures)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["push", "labels", "accuracy", "limits"])
    parser.add_argument("names", nargs="*", help=f"of limits: {', '.join(CASES)}")
    parser.add_argument("--tasks", type=int, default=30_000, help="which share the 150,000 answers")
    parser.add_argument("--daemon", action="store_true", help="serve the limits from a Redis")
    arguments = parser.parse_args()
    if arguments.what == "labels":
        labels(arguments.tasks)
    elif arguments.what == "limits" and arguments.daemon:
        print(f"| {scale_daemon.HEADER}\n|---|{'--:|' * 6}")
        for name in arguments.names or CASES:
            limit_in_daemon(name)
    elif arguments.what == "limits":
        print("| At the limit | CPU seconds | Peak MB |\n|---|--:|--:|")
        for name in arguments.names or CASES:
            measure(f"`{name}`: {CASES[name].__doc__}", "-m", "benchmarks.scale_limits", name)
    else:
        {"push": push, "accuracy": accuracy}[arguments.what]()


if __name__ == "__main__":
    main()
