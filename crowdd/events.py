"""The events that a project reads and writes. docs/protocol.md describes them on the wire."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from crowdd import limits
from crowdd.event_schema import inbound_schema

__all__ = [
    "NO_TASK",
    "Answer",
    "AnswerRetract",
    "AuditDesign",
    "AuditEvidence",
    "AuditStage",
    "Certificate",
    "ContentRefused",
    "Inbound",
    "NoWork",
    "Outbound",
    "Prediction",
    "ProjectFinished",
    "Query",
    "QueryCancel",
    "Recommendation",
    "Rejected",
    "Skip",
    "TargetReport",
    "TaskAdd",
    "TaskDecided",
    "TaskRemove",
    "TaskReopen",
    "TaskReopened",
    "Verification",
    "VerificationRequest",
    "VerificationRetract",
    "VerificationSkip",
    "VerificationUndo",
    "WorkerAdd",
    "WorkerBenched",
    "WorkerErase",
    "WorkerExclude",
    "WorkerReady",
    "WorkerRecord",
    "WorkerRestore",
    "WorkerReturned",
    "json_schemas",
]

# The decoder turns an integer into its digits, and an ISO 8601 time into seconds.
Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_LENGTH)]
Time = Annotated[float, Meta(ge=-1e18, le=1e19)]
Price = Annotated[float, Meta(ge=0, le=float(limits.PRICE))]
Probability = Annotated[float, Meta(ge=0, le=1)]

# What JSON can hold, four levels deep, and msgpack too.
_Whole = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Scalar = str | _Whole | float | bool | None
_Flat = _Scalar | list[_Scalar] | dict[str, _Scalar]
_Nested = _Scalar | list[_Flat] | dict[str, _Flat]
_Deep = _Scalar | list[_Nested] | dict[str, _Nested]
Value = _Scalar | list[_Deep] | dict[str, _Deep]

Status = Literal["open", "decided", "verified", "unresolved"]
StopReason = Literal["confident", "verified", "max_answers", "budget", "no_workers", "target"]
CancelReason = Literal["expired", "closed", "not_needed", "excluded"]
NoWorkReason = Literal[
    "no_tasks", "all_in_flight", "none_eligible", "budget", "excluded", "paused", "halted"
]
BenchReason = Literal["guessing", "price", "selector"]
ReturnReason = Literal["evidence", "probation", "restored", "needed", "settings"]
FinishReason = Literal["done", "budget", "no_workers", "unverifiable"]

NO_TASK = "(no task)"  # The task of a comparison that was sent with only `left` and `right`.
ASSUMPTION = "the expert is right"  # Wherever a proof is shown, so is this.


class _In(
    Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    id: Name | None = None


class _Extended(_In, frozen=True, kw_only=True):
    """An event with LATER_FIELDS. The decoder lists here those whose value it had to drop."""

    unusable: tuple[str, ...] = ()


class Answer(_In, tag="answer", frozen=True):
    """A worker's vote on a task. An imported one is history: it undoes nothing that came live.

    It has a label or, in a project of a kind with values, a value. In a pairwise project the
    value is the better of the items left and right, or "tie".
    """

    task: Name
    worker: Name
    label: Name | None = None
    time: Time | None = None
    imported: bool = False
    value: Value = None
    left: Name | None = None
    right: Name | None = None


class AnswerRetract(_In, tag="answer.retract", frozen=True):
    """Take back one answer by its id, or all of a worker's answers on a task."""

    task: Name | None = None
    worker: Name | None = None
    answer_id: Name | None = None


class Prediction(_In, tag="prediction", frozen=True):
    """What a model says of a task: probabilities by label, or a label and perhaps a confidence.

    It replaces that model's earlier one. It is no answer, so it counts against no budget.
    """

    task: Name
    model: Name
    probabilities: dict[str, Probability] | None = None
    label: Name | None = None
    confidence: Probability | None = None


class Skip(_In, tag="skip", frozen=True):
    """The worker gives no vote, and is never offered the task again."""

    task: Name
    worker: Name


class Verification(_In, tag="verification", frozen=True):
    """The truth of a task. Set audit only if you drew the task at random yourself."""

    task: Name
    label: Name | None = None
    audit: bool = False
    value: Value = None
    left: Name | None = None
    right: Name | None = None


class VerificationRetract(_In, tag="verification.retract", frozen=True):
    """Take back the truth of a task."""

    task: Name


class VerificationSkip(_In, tag="verification.skip", frozen=True):
    """No expert can verify this task. It is not requested again and costs no budget."""

    task: Name


class VerificationUndo(_In, tag="verification.undo", frozen=True):
    """Take back the truth or the skip that answered a request. The same request is made again."""

    task: Name


class TaskAdd(_Extended, tag="task.add", frozen=True):
    """Add a task, or bring back a removed one. With workers, only they are asked about it.

    With gold, its truth, it is a control task: it tests workers, and is no deliverable.
    text and features are content to learn from. Each replaces the task's earlier one.
    A higher priority goes first, only workers with all of needs are asked, and data comes back in
    queries and verification requests. A field that is not given stays as it was.
    """

    task: Name
    workers: tuple[Name, ...] | None = None
    gold: Name | _Whole | float | list[_Deep] | dict[str, _Deep] | None = None
    text: str | None = None
    # JSON has no NaN, and encoders write null for it. It is let in so that it can be named.
    features: tuple[float | None, ...] | None = None
    priority: Annotated[float, Meta(ge=-1e19, le=1e19)] | None = None
    needs: tuple[Name, ...] | None = None
    data: dict[str, Any] | None = None


class TaskRemove(_In, tag="task.remove", frozen=True):
    """Leave a task and its answers out of the project."""

    task: Name


class TaskReopen(_In, tag="task.reopen", frozen=True):
    """Ask for at least one more answer on a task, even past the maximum."""

    task: Name


class WorkerRecord(Struct, frozen=True, forbid_unknown_fields=True):
    """How a worker did elsewhere: so many answers, at this accuracy."""

    answers: Annotated[float, Meta(ge=0, le=1e12)]
    accuracy: Probability


class WorkerAdd(_Extended, tag="worker.add", frozen=True):
    """Add a worker, with a record from elsewhere or, for a concept, a prior over expert types.

    price is what each of their answers costs from now on, in place of the setting answer_price.
    skills replaces the list of what they can do.
    """

    worker: Name
    record: WorkerRecord | None = None
    types: dict[str, Probability] | None = None
    price: Price | None = None
    skills: tuple[Name, ...] | None = None


class WorkerExclude(_In, tag="worker.exclude", frozen=True):
    """Stop asking a worker and stop counting their answers, which are kept."""

    worker: Name


class WorkerRestore(_In, tag="worker.restore", frozen=True):
    """Undo an exclusion, or overrule a benching."""

    worker: Name


class WorkerErase(_In, tag="worker.erase", frozen=True):
    """Remove a worker's id from all that crowdd stores. Their answers count under another name."""

    worker: Name


class WorkerReady(_In, tag="worker.ready", frozen=True):
    """A worker wants up to count queries."""

    worker: Name
    count: Annotated[int, Meta(ge=1, le=limits.QUERIES_PER_REQUEST)] = 1


Inbound = (
    Answer
    | AnswerRetract
    | Skip
    | Verification
    | VerificationRetract
    | VerificationSkip
    | VerificationUndo
    | TaskAdd
    | TaskRemove
    | TaskReopen
    | WorkerAdd
    | WorkerExclude
    | WorkerRestore
    | WorkerErase
    | WorkerReady
    | Prediction
)


# These were added to released events. A platform may already send them with another meaning,
# so a value that cannot be used is ignored, and the event is accepted.
LATER_FIELDS: dict[type, tuple[str, ...]] = {
    TaskAdd: ("gold", "text", "features", "priority", "needs", "data"),
    WorkerAdd: ("price", "skills"),
}


class _Out(Struct, frozen=True, gc=False):
    id: str


class Query(_Out, tag="query", frozen=True, omit_defaults=True):
    """Ask this worker (null: anyone) about this task, before expires (Unix seconds)."""

    task: str
    worker: str | None
    expires: float
    data: dict[str, Any] | None = None
    left: str | None = None  # In a pairwise project, the two items to compare.
    right: str | None = None


class QueryCancel(_Out, tag="query.cancel", frozen=True):
    """The query with this id is withdrawn. An answer that still comes is kept."""

    query: str
    task: str
    worker: str | None
    reason: CancelReason


class NoWork(_Out, tag="no_work", frozen=True, omit_defaults=True):
    """The reply to a worker.ready that gets no query.

    passed_over: the work is kept for better workers for now, and this one may ask again.
    """

    worker: str
    reason: NoWorkReason
    benched: bool = False
    passed_over: bool = False


class WorkerBenched(_Out, tag="worker.benched", frozen=True):
    """The worker gets no more queries until worker.returned. evidence can be shown to them.

    Of their recent answers, so many were compared and so many agreed, where guesses would agree
    by_chance times. doubt is the probability that their answers tell next to nothing.
    """

    worker: str
    reason: BenchReason
    evidence: str
    compared: int
    agreed: int
    by_chance: float
    doubt: float


class WorkerReturned(_Out, tag="worker.returned", frozen=True):
    """A benched worker may be asked again."""

    worker: str
    reason: ReturnReason
    evidence: str


class VerificationRequest(_Out, tag="verification.request", frozen=True, omit_defaults=True):
    """Have an expert state this task's truth. It is requested again after expires."""

    task: str
    audit: bool
    expires: float
    data: dict[str, Any] | None = None
    left: str | None = None
    right: str | None = None


class TaskDecided(_Out, tag="task.decided", frozen=True, omit_defaults=True):
    """A task is closed. If this corrects an earlier decision, previous is the earlier label.

    Where answers are values, label is the value as text, and details has the kind's other results.
    """

    task: str
    label: str
    confidence: float
    reason: StopReason
    status: Status
    answers: int
    tie: bool
    previous: str | None
    value: Any = None
    details: dict[str, Any] | None = None


class TaskReopened(_Out, tag="task.reopened", frozen=True):
    """The decision on a task no longer holds, and it takes answers again."""

    task: str
    previous: str
    reason: Literal["evidence", "requested", "settings", "workers"]


class Recommendation(_Out, tag="recommendation", frozen=True):
    """A concept project's best configuration, and the probability that it satisfies the concept."""

    configuration: dict[str, bool]
    probability: float


class AuditStage(Struct, frozen=True):
    """The first `size` draws. It accepts the labels before its sampled error number errors + 1."""

    size: int
    errors: int


class AuditDesign(Struct, frozen=True):
    """An audit of `population` frozen labels, as it was fixed before any was drawn.

    Each stage is to leave fewer than `limit` errors among the labels that it accepts and did not
    draw. The chance that any fails is at most `risk`. With a floor, which an audit has when money
    is short, so many labels are accepted whatever the sample shows, and the bound gives way.
    """

    population: int
    limit: int
    risk: float
    stages: tuple[AuditStage, ...]
    floor: int | None


class AuditEvidence(Struct, frozen=True):
    """What one stage of the project's audit with this number has shown. Both count from 1."""

    number: int
    design: AuditDesign
    stage: int
    accepted: int  # How many labels, from the most confident on.
    sampled_errors: int  # Among those. A drawn task without a truth counts.
    unsampled_errors: int  # The most that they held outside the sample.
    mended: int  # Those of the latter that a check has found since.
    vouched: int  # The accepted labels outside the sample that are delivered unchecked.


class _Tolerant(_Out, frozen=True, kw_only=True, omit_defaults=True):
    tolerance: float | str | None = None  # Where answers are values: how near counts as right.


class Certificate(_Tolerant, tag="certificate", frozen=True):
    """At least `target` of the labels with this digest are right, if the assumption holds.

    The chance that the project ever issues a false certificate is at most `risk`.
    """

    target: float
    risk: float
    assumption: str
    tasks: int
    verified: int
    most_wrong: int
    proved: float  # 1 - most_wrong / tasks
    digest: str
    audit: AuditEvidence | None  # None if the verified tasks alone prove it.


class TargetReport(Struct, frozen=True):
    """How far an order has come. proved is the share of labels that is shown to be right so far.

    What is left to finish is a forecast. It is None before the first plan, and while the tasks
    that the expert has skipped put the target out of reach.
    """

    accuracy: float
    risk: float
    certified: bool
    proved: float
    answers_to_finish: int | None
    checks_to_finish: int | None
    cost_to_finish: float | None
    assumption: str = ASSUMPTION


class ProjectFinished(_Out, tag="project.finished", frozen=True, omit_defaults=True):
    """The project has run out of work, budget or workers, with this much spent."""

    reason: FinishReason
    answers: int
    verifications: int
    target: TargetReport | None = None


class Rejected(_Out, tag="rejected", frozen=True):
    """An event was refused: the one at index in that entry, or with no index the whole entry."""

    entry: str
    index: int | None
    reason: str


class ContentRefused(_Out, tag="content.refused", frozen=True):
    """The task was added, but this field of its task.add could not be taken."""

    task: str
    field: str
    reason: str


Outbound = (
    Query
    | QueryCancel
    | NoWork
    | WorkerBenched
    | WorkerReturned
    | VerificationRequest
    | TaskDecided
    | TaskReopened
    | Recommendation
    | Certificate
    | ProjectFinished
    | Rejected
    | ContentRefused
)


def json_schemas() -> dict[str, dict[str, Any]]:
    """JSON Schemas of one inbound and one outbound event, under "inbound" and "outbound"."""
    return {
        "inbound": inbound_schema(Inbound, LATER_FIELDS),
        "outbound": msgspec.json.schema(Outbound),
    }
