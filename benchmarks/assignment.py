"""Time worker.ready among many open tasks, with priorities and skills and without.

    python -m benchmarks.assignment [--tasks 1000000] [--requests 200]

All projects are in one process and take turns. Each request is a step of the engine.
"""

import time

import click
import numpy as np

from crowdd import LocalProject, events

WORKERS, SKILLS = 200, [f"skill{number}" for number in range(20)]
PRIORITIES = {
    "no priorities or skills": None,
    "five priorities, with skills": lambda rng, size: rng.integers(5, size=size),
    "every priority different, with skills": lambda rng, size: rng.normal(size=size),
    "one urgent task in 1,000, with skills": lambda rng, size: rng.random(size) < 0.001,
}


def project_with(priorities, tasks):
    rng, project = np.random.default_rng(0), LocalProject({"labels": ["a", "b"]})
    facts = [events.TaskAdd(f"t{number}") for number in range(tasks)]
    if priorities:
        needs = rng.integers(len(SKILLS), size=(tasks, 2)).tolist()
        facts = [
            events.TaskAdd(fact.task, priority=priority, needs=(SKILLS[one], SKILLS[other]))
            for fact, priority, (one, other) in zip(
                facts, priorities(rng, tasks).astype(float).tolist(), needs, strict=True
            )
        ]
    for number in range(WORKERS):
        skills = tuple(rng.choice(SKILLS, 14, replace=False).tolist())
        facts.append(events.WorkerAdd(f"w{number}", skills=skills if priorities else None))
    project.engine.accept_all(facts)
    project.send(now=0)
    return project


@click.command(help=__doc__)
@click.option("--tasks", default=1_000_000)
@click.option("--requests", default=200)
def main(tasks, requests):
    projects = {name: project_with(priorities, tasks) for name, priorities in PRIORITIES.items()}
    seconds = {name: [] for name in projects}
    for number in range(requests):
        for name, project in projects.items():
            started = time.process_time()
            [query] = project.send([events.WorkerReady(f"w{number % WORKERS}")], now=0)
            seconds[name].append(time.process_time() - started)
            assert isinstance(query, events.Query)
    plain = np.median(next(iter(seconds.values())))
    for name, times in seconds.items():
        click.echo(
            f"{name}: {np.median(times) * 1000:.2f} ms, {np.median(times) / plain:.2f} times"
        )


if __name__ == "__main__":
    main()
