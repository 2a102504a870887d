"""The crowdd project behind one question."""

import hashlib
import re
import secrets
import tomllib
import zlib
from collections.abc import Collection, Iterable, Mapping
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec

from crowdd import InputError, Settings, SettingsError, Status, Summary, events
from crowdd_label_studio.daemon import Daemon
from crowdd_label_studio.facts import Facts, facts_of, news
from crowdd_label_studio.questions import Question, text_in
from crowdd_label_studio.records import Task
from crowdd_label_studio.state import SavedDict, State
from crowdd_label_studio.terminal import notice
from crowdd_label_studio.verdicts import Verdict, choices_for, verdicts_of

# For a new project. crowdd's own default buys a better label than the usual fixed overlaps give,
# at nearly their price; people who come from one expect its accuracy for less.
DEFAULTS = {"confidence": 0.8}
_GROUP = "label-studio"
_NAME_LENGTH = 64
_FOR_LABELS, _FOR_VALUES = ("confidence_by_label", "embedding_model"), ("tolerance", "kind_options")


def read_settings(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise SettingsError(f"{path}: {error}") from None
    for key in ("labels", "kind", "features", "dispatch"):
        if key in values:
            raise SettingsError(f"{path}: leave out {key}, which follows from Label Studio")
    return values


def settings_for(
    question: Question, questions: Iterable[Question], values: Mapping[str, Any]
) -> dict[str, Any]:
    """One file serves all questions, so what can only be meant for the others is left out."""
    unused = _FOR_LABELS if question.has_values else _FOR_VALUES
    settings = {key: value for key, value in values.items() if key not in unused}
    settings |= {"kind": question.kind, "labels": list(question.labels)}
    if isinstance(thresholds := settings.get("confidence_by_label"), dict):
        foreign = {label for each in questions for label in each.labels} - set(question.labels)
        settings["confidence_by_label"] = {k: v for k, v in thresholds.items() if k not in foreign}
    return settings


def project_name(prefix: str, question: Question) -> str:
    name = f"{prefix}-{question.name}"
    plain = f"{prefix}-{re.sub(r'[^A-Za-z0-9_.-]', '_', question.name)}"
    if plain == name and len(name) <= _NAME_LENGTH:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:6]
    return f"{plain[: _NAME_LENGTH - 7]}-{digest}"


def _has_target(values: Mapping[str, Any]) -> bool:
    return values.get("target_accuracy") is not None


class QuestionProject:
    """Creates the project, or takes it up again with the given settings on top.

    with_models says whether other models' predictions count, and with_text whether crowdd is sent
    the text that each task's data has under text_field.
    """

    status: Status
    settings: Settings

    def __init__(
        self,
        name: str,
        question: Question,
        values: dict[str, Any],
        daemon: Daemon,
        state: State,
        *,
        with_models: bool | None,
        with_text: bool | None,
        text_field: str | None,
    ) -> None:
        self.name, self.question = name, question
        self.verdicts: dict[str, Verdict] = {}
        self._daemon, self._client, self._state = daemon, daemon.client, state
        self.told: SavedDict[Facts] = SavedDict(state, f"told {name}", Facts)
        self._unsent: SavedDict[list[events.Inbound]] = SavedDict(
            state, f"unsent {name}", list[events.Inbound]
        )
        self._requests: SavedDict[bool] = SavedDict(state, f"requests {name}", bool)
        self.benched: list[events.WorkerBenched] = []
        self.certificate: events.Certificate | None = None
        self._judged: object = None
        if name not in self._client.projects():
            self._client.create(name, values if _has_target(values) else DEFAULTS | values)
        self._take_up(values)
        self._with_models = self._choose("with models", with_models) and not question.has_values
        self.text_field = text_field if self._choose("with text", with_text) else None

    def tell(
        self, tasks: Mapping[int, Task], changed: Iterable[int], reviewers: Collection[str]
    ) -> bool:
        """Send what is new about these tasks, and say whether anything was."""
        batch: list[events.Inbound] = []
        for task_id in sorted(changed):
            name, task = str(task_id), tasks.get(task_id)
            old = self.told.items.get(name)
            new = facts_of(task, self.question, reviewers, self._with_models) if task else None
            text = text_in(task.data, self.text_field) if task else None
            if new and text:
                new = msgspec.structs.replace(new, text_checksum=zlib.crc32(text.encode()))
            if new == old:
                continue
            batch += news(name, old, new, self.question, self.settings)
            was_told = old and new and old.text_key == new.text_key
            if text and not was_told:
                batch.append(events.TaskAdd(name, text=text))
            if new is None:
                self.told.remove(name)
            else:
                self.told.put(name, new)
            if not (old and new and old.identity == new.identity) or new.truth or new.unverifiable:
                self._requests.remove(name)
        if batch:
            # Kept with their ids before they are sent, so that a crash neither loses nor repeats.
            key = secrets.token_urlsafe(12)
            with_ids = [msgspec.structs.replace(e, id=f"{key}-{n}") for n, e in enumerate(batch)]
            self._unsent.put(key, with_ids)
        self._state.commit()
        self._send()
        return bool(batch)

    def listen(self) -> bool:
        """Bring the verdicts up to date, and say whether they may have changed."""
        self.status = self._daemon.caught_up(self.name)
        self.settings = self._client.settings(self.name)
        self._read_outputs()
        counts = [getattr(self.status, field) for field in Summary.__struct_fields__]
        if self._judged == (counts, self.settings):
            return False
        results = self._client.results(self.name)
        self.verdicts = verdicts_of(
            self.question,
            results,
            self.settings,
            self.status,
            self.told.items,
            self._requests.items,
        )
        self._judged = (counts, self.settings)
        workers = self._client.workers(self.name) if self.status.benched else []
        self.benched = [each.benching for each in workers if each.benched and each.benching]
        self.certificate = self._client.certificate(self.name) if results.certified else None
        is_asked = [status == "open" for status in results.status]
        if results.room is not None:
            is_asked = ((results.room > 0) & is_asked).tolist()
        self._report_idle_worker(list(compress(results.tasks, is_asked)))
        return True

    def labels_without_choice(self) -> list[str]:
        choices = choices_for(self.question, self.settings)
        return [label for label in self.settings.labels if label not in choices]

    def _take_up(self, values: dict[str, Any]) -> None:
        status = self._client.status(self.name)
        if not (status.tasks or status.lag):
            for saved in (self.told, self._unsent, self._requests):
                saved.clear()
            self._state.commit()
        elif not (self.told.items or self._unsent.items):
            raise InputError(
                f"crowdd project {self.name} has tasks that {self._state.path} has no record of; "
                "choose another --name, use the CROWDD_DATA_DIR of the earlier run, or have it "
                f"rebuilt from Label Studio with `crowdd project delete {self.name}`"
            )
        self.settings = self._client.settings(self.name)
        renamed = self.settings.renamed_labels
        current = [renamed.get(label, label) for label in self.question.labels]
        labels = list(dict.fromkeys([*self.settings.labels, *current]))
        changes = {**values, "labels": labels, "dispatch": None}
        if thresholds := values.get("confidence_by_label"):
            # Merged labels get the strictest of their thresholds, which is the last here.
            ascending = sorted(thresholds.items(), key=lambda pair: pair[1])
            changes["confidence_by_label"] = {renamed.get(k, k): v for k, v in ascending}
        is_first_order = _has_target(values) and self.settings.target_accuracy is None
        if is_first_order and self.settings.confidence == DEFAULTS["confidence"]:
            # The connector's own threshold would keep the plan from choosing the answers.
            changes.setdefault("confidence", None)
        if self.settings.changed(changes) != self.settings:
            self.settings = self._client.configure(self.name, changes)
        self._send()

    def _choose(self, what: str, wanted: bool | None) -> bool:
        """The choice is remembered. A project that began without it goes on as it did."""
        choices: SavedDict[bool] = SavedDict(self._state, what, bool)
        if wanted is None:
            wanted = choices.items.get(self.name, not self.told.items)
        choices.put(self.name, wanted)
        return wanted

    def _send(self) -> None:
        for key, batch in list(self._unsent.items.items()):
            self._client.send(self.name, batch)
            self._unsent.remove(key)
            self._state.commit()
            self._judged = None

    def _read_outputs(self) -> None:
        while deliveries := self._client.read(self.name, _GROUP, count=5_000, wait=0):
            for _, event in deliveries:
                match event:
                    case events.VerificationRequest(task=task):
                        facts = self.told.items.get(task)
                        if facts and not (facts.truth or facts.unverifiable):
                            self._requests.put(task, True)
                    case events.TaskDecided(status="verified"):
                        self._requests.remove(event.task)
                    case events.Rejected():
                        notice(f"{self.name} rejected an event: {event.reason}")
            self._state.commit()
            self._client.ack(self.name, _GROUP, deliveries)
            self._judged = None

    def _report_idle_worker(self, open_tasks: list[str]) -> None:
        """Ask for work for someone who has had every open task, as that person's browser does.

        That is how crowdd learns that a small team has run out, and goes on to verification.
        """
        had = (f.votes.keys() | f.skips for task in open_tasks if (f := self.told.items.get(task)))
        idle = next(had, set())
        while idle and (workers := next(had, None)) is not None:
            idle &= workers
        # A benched worker is turned away before crowdd looks for work.
        idle -= {each.worker for each in self.benched}
        if idle:
            # With this id, the reply cannot set off another request.
            state = f"{self.status.workers}-{self.status.spent}-{self.status.open}"
            request = events.WorkerReady(min(idle), id=f"idle-{state}")
            self._client.send(self.name, [request])
