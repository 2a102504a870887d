"""The checks for strategies of any hook. The engine itself checks each result that they get."""

import dataclasses
import inspect
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from crowdd import events
from crowdd.errors import PluginError, SettingsError
from crowdd.local import LocalProject
from crowdd.plugin import Evidence, FloatArray, Strategy
from crowdd.testing.findings import Verdict
from crowdd.testing.samples import CONSTRAINTS, VARIANTS, Crowd
from crowdd.testing.stage import Case, Stage

TOLERANCE = 1e-6
_METHODS = ("fit", "rescore", "update", "learn", "estimate", "select", "screen", "recommend")


def same(first: FloatArray, second: FloatArray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=TOLERANCE)


@contextmanager
def _given(what: str) -> Iterator[None]:
    try:
        yield
    except PluginError as error:
        raise PluginError(f"with {what}, {error}") from error.__cause__


def setup(case: Case) -> None:
    _ = case.variants
    if not case.offer.strategy.__doc__:
        raise Verdict("warning", "it has no docstring for `crowdd plugins list` to show")


def valid_results(case: Case) -> None:
    for title, settings in case.variants.items():
        with _given(title):
            Stage(case, settings).start()


def empty_project(case: Case) -> None:
    stage = Stage(case)
    with _given("an empty project"):
        stage.play([])
    with _given("tasks and workers but no answer"):
        stage.play(stage.crowd.roster())
    with _given("one answer"):
        stage.play([stage.crowd.answer("t0", "w0")])


def extreme_evidence(case: Case) -> None:
    stage = Stage(case)
    crowd = stage.crowd
    tasks = list(map(crowd.asked, crowd.tasks))
    pairs = [(task, worker) for task in tasks for worker in crowd.workers[:-1]]
    with _given("the same label in every answer"):
        stage.play([*crowd.roster(), *(events.Answer(*pair, crowd.labels[1]) for pair in pairs)])
    with _given("every task verified against the crowd"):
        stage.play([events.Verification(task, crowd.labels[0]) for task in tasks])


def growing_project(case: Case) -> None:
    stage = Stage(case)
    stage.start()
    with _given("tasks and workers that are newer than the fit"):
        stage.grow()
    with _given("a task whose answers were all retracted"):
        retractions = [
            events.AnswerRetract(each.task, each.worker)
            for each in [*stage.crowd.history(), *stage.crowd.growth()]
            if isinstance(each, events.Answer) and each.task == stage.crowd.asked("t0")
        ]
        stage.play(retractions, refit=False)
    with _given("a refit after the project has grown"):
        stage.play([])


def constraints(case: Case) -> None:
    refusals = []
    for title, rules in CONSTRAINTS.items():
        try:
            settings = case.accepted({**VARIANTS["concept"]["six features"], "constraints": rules})
        except SettingsError as error:
            refusals.append(str(error))
            continue
        stage = Stage(case, settings)
        with _given(title):
            stage.play(stage.crowd.roster())
            stage.play(stage.crowd.agreed(stage.crowd.tasks[:4]))
    if len(refusals) == len(CONSTRAINTS):
        raise Verdict("skipped", refusals[0])


def inputs_untouched(case: Case) -> None:
    stage = Stage(case)
    changed: list[str] = []
    for name in _METHODS:
        if hasattr(stage.strategy, name):
            setattr(stage.strategy, name, _watched(stage.strategy, name, changed))
    stage.start()
    stage.grow()
    if changed:
        raise Verdict("failed", f"{changed[0]}; work on a copy")


def _watched(strategy: Strategy, name: str, changed: list[str]) -> Callable[..., Any]:
    """Read-only flags stop most writes, but not those to a mapping, or with the flag turned off."""
    method = getattr(strategy, name)

    def watched(*args: Any, **kwargs: Any) -> Any:
        inputs = inspect.signature(method).bind(*args, **kwargs).arguments
        inputs["problem"] = strategy.problem
        before = dict(_contents(inputs, ""))
        result = method(*args, **kwargs)
        after = dict(_contents(inputs, ""))
        paths = sorted(path for path in before | after if before.get(path) != after.get(path))
        changed.extend(f"{name} changed {path[1:]}" for path in paths)
        return result

    return watched


def _contents(value: Any, path: str) -> Iterator[tuple[str, bytes]]:
    if isinstance(value, np.ndarray):
        yield path, value.tobytes()
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield from _contents(part, f"{path}.{key}")
    elif dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        names += ["votes"] if isinstance(value, Evidence) else []
        yield from _contents({name: getattr(value, name) for name in names}, path)


def same_seed(case: Case) -> None:
    if not _repeatable(case):
        raise Verdict("failed", "two runs differ; draw random numbers only from the given rng")


def _repeatable(case: Case) -> bool:
    first, second = Stage(case), Stage(case)
    return same(first.start(), second.start()) and same(first.grow(), second.grow())


def _matters(case: Case, disturb: Callable[[Stage], None], what: str) -> bool:
    """Whether a disturbance between two steps changes the second."""
    steady, disturbed = Stage(case), Stage(case)
    steady.start()
    disturbed.start()
    expected = steady.grow()
    disturb(disturbed)
    with _given(what):
        if same(expected, disturbed.grow()):
            return False
    if not _repeatable(case):
        raise Verdict("skipped", "it gives different results for the same seed")
    return True


def snapshot(case: Case) -> None:
    if not _matters(case, Stage.restart, "a project restored from a snapshot"):
        return
    if case.offer.hook == "inference":
        raise Verdict("failed", "a restored belief differs; keep state in Belief.arrays, not self")
    raise Verdict("warning", "it chooses differently after a restart, which keeps nothing of self")


def cache(case: Case) -> None:
    stage = Stage(case)
    stage.start()
    if not stage.strategy.cache:
        return
    try:
        stage.strategy.cache = pickle.loads(pickle.dumps(stage.strategy.cache))
    except Exception as error:
        raise Verdict("failed", f"self.cache cannot be pickled: {error}") from None
    stage.grow()
    if _matters(case, lambda stage: stage.strategy.cache.clear(), "self.cache emptied"):
        raise Verdict("warning", "its results change when self.cache is emptied")


def live_project(case: Case) -> None:
    """Workers ask for work, then crowdd pushes it, and last an expert verifies."""
    settings = case.settings.changed({"answer_budget": 18, "verification_budget": 2})
    settings = settings.changed({"verification_rounds": 1, "audit_share": 0})
    project, crowd = LocalProject(settings, case.registry), Crowd(settings, case.registry)
    requests = [events.WorkerReady(worker, 3) for worker in crowd.workers[:2]]
    outputs = project.send([*crowd.roster(), *requests], now=0.0)
    outputs += project.configure({"dispatch": "push"})
    while replies := list(_replies(crowd, outputs)):
        outputs = project.send(replies, now=0.0)
    project.results()
    project.workers()
    project.explain("t0")


def _replies(crowd: Crowd, outputs: list[events.Outbound]) -> Iterator[events.Inbound]:
    for output in outputs:
        if isinstance(output, events.Query) and output.worker:
            yield crowd.answer(output.task, output.worker)
        elif isinstance(output, events.VerificationRequest):
            yield events.Verification(output.task, crowd.truth(output.task))
