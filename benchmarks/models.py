"""What models and content add, with the default settings. docs/models.md has the figures.

    python -m benchmarks.models accuracy FOLDER   # all answers, and one answer a task
    python -m benchmarks.models harm FOLDER       # each model alone, against none
    python -m benchmarks.models expert FOLDER     # no crowd: expert labels saved at 95%
    python -m benchmarks.models live FOLDER       # answers bought under the stopping rule
    python -m benchmarks.models simulated         # answers bought beside a calibrated model

FOLDER has a folder for each set, with truth.csv and some of answers.csv, predictions.csv,
tasks.csv and features.npz.
"""

import io
from contextlib import redirect_stderr
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np

from crowdd import AnswerColumns, LocalProject
from crowdd.cli.file_input import Job, read_job
from crowdd.cli.file_options import SettingsFlags
from crowdd.files.options import FileOptions
from crowdd.simulation.replay import replay
from tests.model_worlds import World

# The truth of the first four is independent of their crowds. That of the others is made from them.
INDEPENDENT = ("music-genre", "cifar10n", "tweet-topics", "medical-cause")
FROM_THE_CROWD = ("climate-stance", "cebab-stars", "cebab-aspects")
WITHOUT_CROWD = ("climate-stance", "misinfo", "imagenet-v2")

folder_argument = click.argument("folder", type=click.Path(exists=True, path_type=Path))


def read_set(folder: Path, *, crowd: bool = True, content: bool = True) -> Job:
    def present(*names: str) -> list[Path]:
        return [folder / name for name in names if (folder / name).exists()]

    with redirect_stderr(io.StringIO()):
        return read_job(
            present("answers.csv") if crowd else [],
            FileOptions(),
            SettingsFlags(None, None, None, {}),
            predictions=present("predictions.csv"),
            tasks=next(iter(present("tasks.csv", "features.npz")), None) if content else None,
            truth=folder / "truth.csv",
        )


def one_a_task(answers: AnswerColumns, seed: int) -> AnswerColumns:
    order = np.random.default_rng(seed).permutation(len(answers))
    kept = np.sort(order[np.unique(answers.task[order], return_index=True)[1]])
    task, worker, label = answers.task[kept], answers.worker[kept], answers.label[kept]
    return replace(answers, task=task, worker=worker, label=label, time=None)


def score(job: Job, answers: AnswerColumns, predictions=(), content=None) -> tuple[float, float]:
    """The accuracy, and the confidence that is claimed."""
    project, truth = LocalProject(job.settings), job.truth or {}
    project.load(answers, predictions, content)
    results = project.results()
    pairs = zip(results.tasks, results.label, strict=True)
    right = np.mean([truth[task] == label for task, label in pairs if task in truth])
    return 100 * float(right), 100 * float(results.confidence.mean())


def scores(job: Job, answers: AnswerColumns) -> list[float]:
    """Accuracy without models, accuracy with them, and the confidence then claimed."""
    return [
        score(job, answers)[0],
        *score(job, answers, job.inputs.predictions, job.inputs.content),
    ]


def show(*cells: str | float) -> None:
    texts = (each if isinstance(each, str) else f"{each:.1f}" for each in cells)
    click.echo(f"| {' | '.join(texts)} |")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@folder_argument
@click.option("--draws", default=3, help="Random choices of one answer a task.")
def accuracy(folder: Path, draws: int) -> None:
    show("Set", "All: crowd", "with models", "claimed", "One: crowd", "with models", "claimed")
    rows = []
    for name in (*INDEPENDENT, *FROM_THE_CROWD):
        job = read_set(folder / name)
        answers = job.inputs.answers
        single = np.mean([scores(job, one_a_task(answers, seed)) for seed in range(draws)], axis=0)
        rows.append([*scores(job, answers), *single])
        show(name, *rows[-1])
        if name == INDEPENDENT[-1]:
            show("mean", *np.mean(rows, axis=0))


@main.command()
@folder_argument
@click.option("--draws", default=4, help="Random choices of one answer a task.")
def harm(folder: Path, draws: int) -> None:
    show("Set", "Evidence", "All answers: gain", "One answer: gain", "least")
    for name in (*INDEPENDENT, *FROM_THE_CROWD):
        job = read_set(folder / name)
        given, content, answers = job.inputs.predictions, job.inputs.content, job.inputs.answers
        models = sorted({each.model for each in given})
        cases = {m: ([each for each in given if each.model == m], None) for m in models}
        if len(models) > 1:
            cases["all models"] = given, None
        if content is not None:
            cases["content"] = (), content
        histories = [answers, *(one_a_task(answers, seed) for seed in range(draws))]
        alone = np.array([score(job, each)[0] for each in histories])
        for case, evidence in cases.items():
            gains = np.array([score(job, each, *evidence)[0] for each in histories]) - alone
            show(name, case, gains[0], gains[1:].mean(), gains[1:].min())


@main.command()
@folder_argument
@click.option("--seeds", default=5)
@click.option("--set", "names", multiple=True, default=WITHOUT_CROWD)
@click.option("--content", is_flag=True, help="Also learn from the tasks' text.")
def expert(folder: Path, seeds: int, names: tuple[str, ...], content: bool) -> None:
    show("Set", "Saved", "least", "most", "Accuracy", "lowest", "Certified")
    for name in names:
        job = read_set(folder / name, crowd=False, content=content)
        inputs, settings = job.inputs, job.settings.changed({"target_accuracy": 0.95})
        given = {"predictions": inputs.predictions, "content": inputs.content}
        runs = [replay(inputs.answers, job.truth, settings, seed=s, **given) for s in range(seeds)]
        saved = np.array([100 * (1 - run.verified / run.scored) for run in runs])
        right = np.array([100 * run.accuracy for run in runs])
        certified = f"{sum(run.certified for run in runs)} of {seeds}"
        show(name, saved.mean(), saved.min(), saved.max(), right.mean(), right.min(), certified)


@main.command()
@folder_argument
@click.option("--seeds", default=3)
def live(folder: Path, seeds: int) -> None:
    show("Set", "Answers without", "accuracy", "Answers with", "accuracy", "claimed", "right")
    for name in (*INDEPENDENT[1:], *FROM_THE_CROWD):
        job = read_set(folder / name, content=False)
        play = partial(replay, job.inputs.answers, job.truth, job.settings)
        without = play()
        runs = [play(seed=seed, predictions=job.inputs.predictions) for seed in range(seeds)]
        shares = [(r.accuracy, r.decided_confidence or 0, r.decided_accuracy or 0) for r in runs]
        answers = f"{np.mean([run.answers_used for run in runs]):,.0f}"
        before = f"{without.answers_used:,}", 100 * without.accuracy
        show(name, *before, answers, *100 * np.mean(shares, axis=0))


@main.command()
@click.option("--seeds", default=3)
@click.option("--tasks", default=2_000)
def simulated(seeds: int, tasks: int) -> None:
    show("Labels", "Answers without", "accuracy", "Answers with", "accuracy", "lowest", "Share")
    for labels in (2, 4, 10):
        runs = np.zeros((seeds, 2, 2))
        for seed, beside in np.ndindex(seeds, 2):
            world = World(tasks, labels, model=0.92, skill=0.9, seed=seed)
            project = world.play(world.predictions() if beside else (), seed=seed)
            runs[seed, beside] = project.summary().spent, 100 * world.right(project).mean()
        (without, right_without), (beside, right) = runs.mean(axis=0)
        answers = f"{without:,.0f}", right_without, f"{beside:,.0f}"
        show(str(labels), *answers, right, runs[:, 1, 1].min(), 100 * beside / without)


if __name__ == "__main__":
    main()
