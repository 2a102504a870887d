"""Undo the writes of steering.py. Running it again finishes a run that was cut short."""

from contextlib import closing, suppress

from crowdd import InputError
from crowdd_label_studio.api import Api, MissingError, RefusedError
from crowdd_label_studio.records import CONSENSUS, TO_VERIFY, Task
from crowdd_label_studio.state import State
from crowdd_label_studio.steering import TAB_TITLE, Originals
from crowdd_label_studio.terminal import counted, notice, say


def restore_project(api: Api) -> None:
    project = api.project()
    with closing(State(project)) as state:
        originals = Originals(state)
        settings = dict(originals.settings.items)
        if not settings:
            if project.model_version == CONSENSUS:
                raise InputError(
                    f"{state.path} has no record of the project's earlier settings; "
                    "run this with the CROWDD_DATA_DIR that `sync --write` had"
                )
            say("Nothing to restore: crowdd has no changes on record for this project.")
            return
        # First, so that annotators never see them.
        for version in (CONSENSUS, TO_VERIFY):
            api.delete_predictions(version)
        for tab in api.tabs():
            if tab.title == TAB_TITLE:
                api.delete_tab(tab.id)
        say("Removed crowdd's predictions and tab.")
        _restore_settings(api, settings)
        for name, value in settings.items():
            if getattr(project, name) != value:
                say(f"Put {name} back to {value!r}.")
        _restore_overlaps(api, originals, settings["maximum_annotations"], settings["skip_queue"])
        originals.settings.clear()
        originals.overlaps.clear()
        state.commit()


def _restore_settings(api: Api, original: dict[str, object]) -> None:
    settings = dict(original)
    version = settings.pop("model_version")
    api.change_project(**settings)
    if settings["maximum_annotations"] != 1:
        # Only a change to 1 reaches every task, and only then does the next change. That makes
        # two requests out of one for each task.
        for overlap in (1, settings["maximum_annotations"]):
            api.change_project(maximum_annotations=overlap)
    # Apart, as the server clears it with show_collab_predictions, and refuses it if its
    # predictions have been deleted in the meantime.
    try:
        api.change_project(model_version=version or "")
    except RefusedError as error:
        notice(f"model_version stays empty: {error}")
        del original["model_version"]


def _restore_overlaps(api: Api, originals: Originals, default: int, skip_queue: str) -> None:
    wrong = []
    tasks = list(api.tasks(Task))
    for task in tasks:
        overlap = originals.overlaps.items.get(task.identity, default)
        people = task.people
        if skip_queue == "IGNORE_SKIPPED":
            people = len({each.worker for each in task.annotations})
        if (task.overlap, task.is_labeled) != (overlap, people >= overlap):
            wrong.append((task.id, overlap, people >= overlap))
    if wrong:
        notice(f"Setting {counted(len(wrong), 'overlap')}, one request each.")
    for change in wrong:
        with suppress(MissingError):
            api.set_overlap(*change)
    say(f"Put back the overlaps of {counted(len(tasks), 'task')}.")
