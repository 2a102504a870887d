"""What a task's annotations say about a question, and the events that tell crowdd of a change."""

from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from crowdd import Settings, events
from crowdd_label_studio.questions import Question
from crowdd_label_studio.records import Task

UNNAMED_MODEL = "unnamed"
_NAME_LENGTH = 1_024


class Vote(Struct, frozen=True, array_like=True):
    label: str
    time: float


class ModelLabel(Struct, frozen=True, array_like=True):
    """Another model's prediction."""

    label: str
    confidence: float | None


class Facts(Struct, frozen=True, omit_defaults=True):
    """skips gave no vote: they skipped the task, or are among the blanks, who submitted it."""

    identity: str
    votes: dict[str, Vote] = {}
    skips: frozenset[str] = frozenset()
    blanks: frozenset[str] = frozenset()
    truth: str | None = None
    unverifiable: bool = False
    guesses: dict[str, ModelLabel] = {}  # The keys are model versions.
    text_checksum: int | None = None

    @property
    def paid(self) -> int:
        return len(self.votes) + len(self.blanks)

    @property
    def text_key(self) -> tuple[str, int | None]:
        return self.identity, self.text_checksum


def facts_of(
    task: Task, question: Question, reviewers: Collection[str] = (), with_models: bool = False
) -> Facts:
    votes, skips, blanks, unverifiable = {}, set(), set(), False
    reviewed = flagged = None
    copyable = {each.id for each in (task.predictions if with_models else task.own_predictions)}
    # A task has one ground truth at most, but an import flags every annotation unless told not to.
    has_truth = sum(each.ground_truth for each in task.submitted) == 1
    for each in sorted(task.annotations, key=lambda each: (each.updated_at, each.id)):
        label = None if each.was_cancelled else question.answer_in(each.result)
        if has_truth and each.ground_truth and not each.was_cancelled:
            flagged = label
        elif each.parent_prediction in copyable and each.lead_time is None:
            continue  # It is a prediction that was turned into an annotation in bulk.
        elif each.worker in reviewers:
            reviewed = label or reviewed
            unverifiable |= label is None
        elif label is not None:
            votes[each.worker] = Vote(label, each.updated_at.timestamp())
            if str(each.updated_by) in reviewers:
                reviewed = label
        else:
            skips.add(each.worker)
            if not each.was_cancelled:
                blanks.add(each.worker)
    no_vote = frozenset(skips - votes.keys())
    truth, guesses = flagged or reviewed, _guesses(task, question) if with_models else {}
    return Facts(task.identity, votes, no_vote, no_vote & blanks, truth, unverifiable, guesses)


def _guesses(task: Task, question: Question) -> dict[str, ModelLabel]:
    """Each model's latest. crowdd's own would only tell it again what it had concluded."""
    guesses = {}
    for each in sorted(task.predictions, key=lambda each: each.id):
        if each not in task.own_predictions and (label := question.answer_in(each.result)):
            scores = (*question.scores_in(each.result), each.score)
            # A score may be any number. Only one that could be a probability is taken as such.
            confidence = next((score for score in scores if score and 0 < score <= 1), None)
            guesses[(each.model_version or UNNAMED_MODEL)[:_NAME_LENGTH]] = ModelLabel(
                label, confidence
            )
    return guesses


def news(
    task: str, old: Facts | None, new: Facts | None, question: Question, settings: Settings
) -> Iterator[events.Inbound]:
    """The events that take crowdd from the old facts to the new. None: there is no such task."""
    if old and (new is None or new.identity != old.identity):
        # Emptied first, since a removed task comes back with its answers if its id is reused.
        yield from _differences(task, old, Facts(old.identity), question, settings.labels)
        yield events.TaskRemove(task)
        old = None
    if new is None:
        return
    if old is None:
        yield events.TaskAdd(task)
    yield from _differences(task, old or Facts(new.identity), new, question, settings.labels)
    max_answers = settings.stopping.max_answers
    if new.blanks and max_answers and new.paid >= max_answers:
        # Blank annotations cost as much as votes. With no one else to ask, the task can close.
        yield events.TaskAdd(task, tuple(sorted([*new.votes, *new.skips])))


def _differences(
    task: str, old: Facts, new: Facts, question: Question, labels: Sequence[str]
) -> Iterator[events.Inbound]:
    kept = {
        w for w, vote in new.votes.items() if w in old.votes and old.votes[w].label == vote.label
    }
    for worker in old.votes:
        if worker not in kept:
            yield events.AnswerRetract(task, worker)
    for worker, vote in new.votes.items():
        if worker not in kept:
            yield events.Answer(task, worker, time=vote.time, **question.fields(vote.label))
    for worker in sorted(new.skips - old.skips):
        yield events.Skip(task, worker)
    for model in sorted(old.guesses.keys() - new.guesses.keys()):
        # A prediction can only be replaced, so a deleted one gives way to one that says nothing.
        yield events.Prediction(task, model, dict.fromkeys(labels, 1 / len(labels)))
    for model, guess in new.guesses.items():
        if guess != old.guesses.get(model):
            yield events.Prediction(task, model, label=guess.label, confidence=guess.confidence)
    if new.truth != old.truth:
        yield (
            events.Verification(task, **question.fields(new.truth))
            if new.truth
            else events.VerificationRetract(task)
        )
    if new.unverifiable and not old.unverifiable and not new.truth:
        yield events.VerificationSkip(task)
