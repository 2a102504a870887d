"""Every write that `sync --write` makes to Label Studio."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from crowdd_label_studio.api import IDS_PER_REQUEST, Api, LabelStudioError, MissingError, condition
from crowdd_label_studio.mirror import Mirror
from crowdd_label_studio.records import CONSENSUS, TO_VERIFY, Project, Task
from crowdd_label_studio.state import SavedDict, State
from crowdd_label_studio.terminal import notice
from crowdd_label_studio.verdicts import (
    Overlap,
    Verdict,
    distance,
    overlap_change,
    prediction_for,
)

# Each project setting that crowdd needs, and what for.
SETTINGS: dict[str, tuple[Any, str]] = {
    "show_collab_predictions": (False, "annotators must not see the consensus"),
    "maximum_annotations": (1, "each task gets an overlap of its own"),
    "sampling": ("Uncertainty sampling", "the least certain task is served first"),
    "model_version": (CONSENSUS, "the queue is ordered by crowdd's confidence"),
    "show_overlap_first": (False, "the queue is ordered by confidence alone"),
    "skip_queue": ("REQUEUE_FOR_OTHERS", "a skipped task goes to someone else"),
}
TAB_TITLE = "crowdd: to verify"
WRITE_SECONDS = 5.0  # then poll again, so that a long list of writes does not grow stale
_FRUITLESS_PASSES = 3
# A tab that is made through the API would show them all, the consensus among them.
_HIDDEN_COLUMNS = (
    "annotations_ids",
    "annotations_results",
    "avg_lead_time",
    "created_at",
    "draft_exists",
    "file_upload",
    "inner_id",
    "predictions_model_versions",
    "predictions_results",
    "predictions_score",
    "storage_filename",
    "updated_at",
    "updated_by",
)


@dataclass
class Plan:
    """The writes that would bring Label Studio in line with crowdd."""

    overlaps: dict[int, Overlap] = field(default_factory=dict)
    additions: list[dict[str, Any]] = field(default_factory=list)
    # By task, the most wrong first: its prediction's id and new values.
    corrections: dict[int, tuple[int, dict[str, Any]]] = field(default_factory=dict)
    copies: list[tuple[int, int]] = field(default_factory=list)  # (task, a prediction too many)

    def __bool__(self) -> bool:
        return any(vars(self).values())


def make_plan(
    tasks: Mapping[int, Task], by_question: Sequence[Mapping[str, Verdict]], tolerance: float
) -> Plan:
    """A score that is off by less than the tolerance is not worth a request."""
    plan, corrections = Plan(), []
    for task in tasks.values():
        verdicts = [found for each in by_question if (found := each.get(str(task.id)))]
        # A task that an operator has removed from crowdd is wanted no more.
        if change := overlap_change(task, max((each.wanted for each in verdicts), default=0)):
            plan.overlaps[task.id] = change
        held = task.own_predictions
        plan.copies += [(task.id, each.id) for each in held[1 if verdicts else 0 :]]
        if not verdicts:
            continue
        wanted = prediction_for(task, verdicts)
        if not held:
            plan.additions.append(wanted)
        elif (wrong_by := distance(held[0], wanted, verdicts)) >= tolerance:
            corrections.append((-wrong_by, task.id, (held[0].id, wanted)))
    plan.corrections = {task: correction for _, task, correction in sorted(corrections)}
    return plan


def settings_to_change(project: Project) -> list[str]:
    return [name for name, (value, _) in SETTINGS.items() if getattr(project, name) != value]


def describe_change(project: Project, name: str) -> str:
    value, why = SETTINGS[name]
    return f"{name} from {getattr(project, name)!r} to {value!r}: {why}"


class Originals:
    """Label Studio's values from before crowdd first changed them."""

    def __init__(self, state: State) -> None:
        self.settings: SavedDict[Any] = SavedDict(state, "original settings", Any)
        # The keys are each task's identity.
        self.overlaps: SavedDict[int] = SavedDict(state, "original overlaps", int)


class Steering:
    def __init__(self, api: Api, mirror: Mirror, state: State) -> None:
        self._api, self._mirror, self._state = api, mirror, state
        self._originals = Originals(state)
        self._has_tab = False
        self._last_plan, self._repeats = Plan(), 0

    def take_over(self, project: Project) -> bool:
        """Give the project the settings that crowdd needs, and say whether any changed."""
        names, tasks = settings_to_change(project), self._mirror.tasks.values()
        originals = self._originals
        if not originals.settings.items:
            # All of them and now: changing one setting makes the server change others.
            for name in SETTINGS:
                originals.settings.put(name, getattr(project, name))
            for task in tasks:
                originals.overlaps.put(task.identity, task.overlap)
            self._state.commit()
            notice("`crowdd label-studio restore` puts back all that is changed from here on.")
        # The server takes only a model version that some prediction has.
        if not any(p.model_version == CONSENSUS for task in tasks for p in task.predictions):
            names = [name for name in names if name != "model_version"]
        if names:
            self._api.change_project(**{name: SETTINGS[name][0] for name in names})
            for name in names:
                notice(f"Changed {describe_change(project, name)}.")
        return bool(names)

    def carry_out(self, plan: Plan) -> bool:
        """Make writes, the most pressing first, until it is time to poll. Says if any are left."""
        self._repeats = self._repeats + 1 if plan and plan == self._last_plan else 0
        self._last_plan = plan
        if self._repeats >= _FRUITLESS_PASSES:
            raise LabelStudioError(
                f"{self._api.url} accepts overlaps and predictions but does not keep them; "
                "the connector is tested with Label Studio Community 1.23"
            )
        wanted = [*plan.additions, *(values for _, values in plan.corrections.values())]
        if any(each["model_version"] == TO_VERIFY for each in wanted):
            self._show_tab()
        deadline = time.monotonic() + WRITE_SECONDS
        for tasks, write in self._writes(plan):
            if time.monotonic() >= deadline:
                return True
            self._mirror.mark_stale(tasks)
            with suppress(MissingError):  # deleted since the poll
                write()
        return False

    def _writes(self, plan: Plan) -> Iterator[tuple[list[int], Callable[[], None]]]:
        """Each write, and the tasks that it touches."""
        api, corrections = self._api, dict(plan.corrections)
        for task, change in plan.overlaps.items():
            if change.is_labeled:
                yield [task], partial(api.set_overlap, task, *change)
        for start in range(0, len(plan.additions), IDS_PER_REQUEST):
            some = plan.additions[start : start + IDS_PER_REQUEST]
            yield [each["task"] for each in some], partial(api.add_predictions, some)
        for task, change in plan.overlaps.items():
            if not change.is_labeled:
                # The score first: with its old one, the task would jump the queue.
                if task in corrections:
                    yield [task], partial(api.change_prediction, *corrections.pop(task))
                yield [task], partial(api.set_overlap, task, *change)
        for task, prediction in plan.copies:
            yield [task], partial(api.delete_prediction, prediction)
        for task, correction in corrections.items():
            yield [task], partial(api.change_prediction, *correction)

    def _show_tab(self) -> None:
        if self._has_tab:
            return
        tabs = self._api.tabs()
        hidden = [f"tasks:{column}" for column in _HIDDEN_COLUMNS]
        layout = {"hiddenColumns": {"explore": hidden, "labeling": hidden}}
        if not tabs:
            # The Default tab is only shown until one is saved. Everyone would land on ours.
            self._api.add_tab({"title": "Default", **layout})
        if not any(tab.title == TAB_TITLE for tab in tabs):
            marked = condition("predictions_model_versions", "contains", "List", [TO_VERIFY])
            filters = {"conjunction": "and", "items": [marked]}
            self._api.add_tab({"title": TAB_TITLE, "filters": filters, **layout})
            notice(f'Added the tab "{TAB_TITLE}", which lists the tasks that need a reviewer.')
        self._has_tab = True
