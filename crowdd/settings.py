"""A project's settings: their types, defaults and checks. docs/settings.md describes each."""

import difflib
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta, Struct, field

from crowdd import limits
from crowdd.conversion import convert
from crowdd.errors import SettingsError, quoted, suggestion
from crowdd.plain_settings import check_distinct, merged, read_toml, spelled_out

__all__ = ["Settings"]

CONCEPT_LABELS = ("T", "F", "DC")

Text = Annotated[str, Meta(min_length=1, max_length=limits.NAME_LENGTH)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=-1e12, le=1e12)]
Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Count = Annotated[int, Meta(ge=0, le=10**9)]
Positive = Annotated[int, Meta(ge=1, le=10**9)]
Price = Annotated[float, Meta(ge=0, le=float(limits.PRICE))]
StrategyChoice = str | dict[str, Any] | None

DEFAULT_STRATEGIES: dict[str, dict[str, str]] = {
    "labeling": {
        "inference": "hierarchical",
        "feature_selector": "least-certain",
        "expert_selector": "optimistic",
        "recommender": "most-probable",
        "verification_selector": "uncertainty",
    },
    "concept": {
        "inference": "adaptive",
        "feature_selector": "joint",
        "expert_selector": "advised",
        "recommender": "mapsat",
        "verification_selector": "evpi",
    },
}
# The fewest and most answers, and the confidence. An item takes part in many comparisons.
_STOPPING = {"concept": (0, None, 0.95), "pairwise": (20, 1_000, 0.9)}
# A stored project keeps the behaviour that it had, so a new default is for new projects only.
_FIRST_DEFAULTS = {"screening": False, "learn_from_content": False}
_FOR_CONCEPTS = ("features", "dont_care", "constraints", "expert_types")
_FOR_CLASSES = ("confidence_by_label", "learn_from_content", "renamed_labels")
_UNUSED_WITH_VALUES = (*_FOR_CONCEPTS, *_FOR_CLASSES)
_UNUSED_BY = {
    "labeling": (*_FOR_CONCEPTS, "kind_options"),
    "concept": (*_FOR_CLASSES, "labels", "audit_share", "target_risk", "kind_options"),
}
# How a knowledgeable expert answers by default. Rows: the truth; columns: the answer.
_INFORMED_OF_THREE = ((0.7, 0.1, 0.2), (0.1, 0.7, 0.2), (0.15, 0.15, 0.7))
_INFORMED_OF_TWO = ((0.85, 0.15), (0.15, 0.85))


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Strategies(_Table, frozen=True):
    """For each hook, a strategy's name, or a table with its name and options."""

    inference: StrategyChoice = None
    feature_selector: StrategyChoice = None
    expert_selector: StrategyChoice = None
    recommender: StrategyChoice = None
    verification_selector: StrategyChoice = None


class Feature(_Table, frozen=True):
    prior: tuple[Probability, ...] | None = None
    cost: Amount = 0.0


class ConstraintRow(_Table, frozen=True):
    """Bounds on the summed weights of the features that are set."""

    weights: dict[str, Amount]
    at_most: Amount | None = None
    at_least: Amount | None = None


class Constraints(_Table, frozen=True):
    budget: Amount | None = None
    rows: tuple[ConstraintRow, ...] = ()


class ExpertType(_Table, frozen=True):
    prior: Probability
    responses: tuple[tuple[Probability, ...], ...]


class Stopping(Struct, frozen=True):
    """When a task closes, with the defaults of the project's kind filled in."""

    min_answers: int
    max_answers: int | None
    confidence: float
    confidence_by_label: dict[str, float]


class Settings(_Table, frozen=True):
    """A project's settings. Make them with from_dict or from_toml, which check them."""

    kind: Text = "labeling"
    labels: tuple[Text, ...] = ()
    strategies: Strategies = field(default_factory=Strategies)

    min_answers: Count | None = None
    max_answers: Positive | None = None
    confidence: Probability | None = None
    confidence_by_label: dict[str, Probability] = field(default_factory=dict)
    answer_budget: Count | None = None
    repeats: Literal["latest", "first"] = "latest"

    verification_budget: Count | str = 0
    verification_rounds: Positive = 10
    verification_start: Literal["after_answers", "now"] = "after_answers"
    verification_lease_seconds: Seconds = 86_400.0
    audit_share: Probability = 0.25

    dispatch: Literal["pull", "push", "open"] = "pull"
    lease_seconds: Seconds = 600.0
    max_in_flight: Positive | None = None
    max_per_worker: Positive = 1
    paused: bool = False
    announce_finish: bool = True
    output_format: Literal["json", "msgpack"] = "json"
    seed: Count = 0

    features: dict[Text, Feature] = field(default_factory=dict)
    dont_care: bool = True
    constraints: Constraints = field(default_factory=Constraints)
    expert_types: dict[Text, ExpertType] = field(default_factory=dict)

    # New settings go last, so that the others keep their positions.
    screening: bool = True
    answer_price: Price = 1.0
    verification_price: Price = 10.0
    spend_limit: Annotated[float, Meta(ge=0, le=1e15)] | None = None
    target_accuracy: Annotated[float, Meta(gt=0, le=1)] | None = None
    target_risk: Annotated[float, Meta(gt=0, le=0.5)] = 0.05
    learn_from_content: bool = True
    embedding_model: Text | None = None
    renamed_labels: dict[Text, Text] = field(default_factory=dict)
    tolerance: Annotated[float, Meta(ge=0, le=1e300)] | str | None = None
    kind_options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Check plain values, shaped like the TOML file. Raises SettingsError."""
        settings: Self = convert(spelled_out(values), cls, "setting")
        settings.check()
        return settings

    @classmethod
    def of(cls, settings: "Settings | Mapping[str, Any]") -> Self:
        """Checked settings from either form."""
        return cls.from_dict(settings.to_dict() if isinstance(settings, Settings) else settings)

    @classmethod
    def from_toml(cls, path: str | Path) -> Self:
        """Read and check a TOML file. Raises SettingsError."""
        values = read_toml(path)
        try:
            return cls.from_dict(values)
        except SettingsError as error:
            raise SettingsError(f"{path}: {error}") from None

    def to_dict(self) -> dict[str, Any]:
        """The values that differ from the defaults, as from_dict takes them."""
        values: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return values

    def to_stored(self) -> dict[str, Any]:
        """The form that crowdd stores. It is read against the defaults of the first release."""
        first = _FIRST_DEFAULTS
        values = {name: getattr(self, name) for name in first} | self.to_dict()
        return {name: v for name, v in values.items() if name not in first or v != first[name]}

    @classmethod
    def from_stored(cls, values: Mapping[str, Any]) -> Self:
        """Read what to_stored gave, in this release or an earlier one. Raises SettingsError."""
        return cls.from_dict({**_FIRST_DEFAULTS, **values})

    def in_force(self) -> dict[str, Any]:
        """Like to_dict, with the defaults spelled out."""
        other_kind = _UNUSED_BY.get(self.kind, _UNUSED_WITH_VALUES)
        values = msgspec.structs.asdict(self) | msgspec.structs.asdict(self.stopping)
        values["expert_types"] = self.all_expert_types
        values["strategies"] = {}
        for hook in Strategies.__struct_fields__:
            name, options = self.strategy(hook)
            values["strategies"][hook] = {"name": name, **options} if options else name
        kept = {k: v for k, v in values.items() if v is not None and k not in other_kind}
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(kept))
        return plain

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy with changes merged in, table by table. None restores a default."""
        _check_known("the change", changes, self.__struct_fields__)
        return self.from_dict(merged(self.to_dict(), changes))

    @property
    def has_values(self) -> bool:
        """Whether an answer is a value of one of the plugins' kinds, and not one label."""
        return self.kind not in DEFAULT_STRATEGIES

    @property
    def label_names(self) -> tuple[str, ...]:
        """The columns of a belief."""
        if self.has_values:
            return ("estimate",)
        return CONCEPT_LABELS if self.kind == "concept" else self.labels

    @property
    def all_expert_types(self) -> dict[str, ExpertType]:
        """The expert types, or else a concept project's default ones."""
        if self.expert_types or self.kind != "concept":
            return self.expert_types
        size = 3 if self.dont_care else 2
        informed = _INFORMED_OF_THREE if self.dont_care else _INFORMED_OF_TWO
        return {
            "knowledgeable": ExpertType(0.3, informed),
            "ignorant": ExpertType(0.7, ((1 / size,) * size,) * size),
        }

    @property
    def stopping(self) -> Stopping:
        """When a task closes. A default gives way to the bound that the user did set."""
        least, most, confidence = _STOPPING.get(self.kind, (2, 7, 0.9))
        if self.min_answers is not None:
            least = self.min_answers
            most = most and max(most, least)
        if self.max_answers is not None:
            most = self.max_answers
            least = min(least, most)
        if self.confidence is not None:
            confidence = self.confidence
        return Stopping(least, most, confidence, self.confidence_by_label)

    def strategy(self, hook: str) -> tuple[str, dict[str, Any]]:
        """The name and options of the strategy for a hook, such as "inference"."""
        choice = getattr(self.strategies, hook)
        options = {"name": choice} if isinstance(choice, str) else dict(choice or {})
        return str(options.pop("name", default_strategies(self.kind)[hook])), options

    def verifications_allowed(self, tasks: int) -> int:
        """The verification budget of a project with so many tasks."""
        budget = self.verification_budget
        if budget == 0 and self.target_accuracy is not None:
            return limits.TASKS
        return budget if isinstance(budget, int) else round(tasks * float(budget[:-1]) / 100)

    def check(self) -> None:
        """Raise SettingsError if these settings contradict one another."""
        checks = {"labeling": _check_labeling, "concept": _check_concept}
        checks.get(self.kind, _check_values)(self)
        if not self.has_values and (self.tolerance is not None or self.kind_options):
            raise SettingsError(f"a {self.kind} project takes no tolerance or kind_options")
        if self.max_answers is not None and (self.min_answers or 0) > self.max_answers:
            raise SettingsError(
                f"min_answers ({self.min_answers}) is above max_answers ({self.max_answers})"
            )
        budget = self.verification_budget
        if isinstance(budget, str) and not re.fullmatch(r"(100|[0-9]{1,2}(\.[0-9]+)?)%", budget):
            raise SettingsError(
                f'verification_budget is {quoted(budget)}; give a count or a share such as "10%"'
            )

    def check_follows(self, earlier: "Settings") -> None:
        """Raise SettingsError if a project that ran with earlier cannot go on with these."""
        if self.kind != earlier.kind:
            raise SettingsError("the kind of a project cannot change; create another project")
        if self.kind_options != earlier.kind_options:
            raise SettingsError("kind_options cannot change, since answers were checked by them")
        if earlier.dont_care and not self.dont_care and self.kind == "concept":
            raise SettingsError("dont_care cannot be turned off, since answers may say DC")
        gone = set(earlier.labels).difference(self.labels)
        if gone and gone <= self.renamed_labels.keys():
            return
        for what in ("labels", "features"):
            before = list(getattr(earlier, what))
            if list(getattr(self, what))[: len(before)] != before:
                raise SettingsError(
                    f"answers refer to the {what}, so keep those that the project has, "
                    "in their order, and add new ones at the end"
                    + ("; `crowdd project relabel` renames them" if what == "labels" else "")
                )


def default_strategies(kind: str) -> dict[str, str]:
    """By hook. A kind with values has a backend of its own name."""
    own = {"inference": kind} | ({"feature_selector": "close-pairs"} if kind == "pairwise" else {})
    return DEFAULT_STRATEGIES.get(kind) or DEFAULT_STRATEGIES["labeling"] | own


def _check_known(where: str, names: Mapping[str, Any], known: Any) -> None:
    for name in names:
        if name not in known:
            raise SettingsError(f"{where} names {quoted(name)}; {suggestion(name, known)}")


def _check_distribution(where: str, values: tuple[float, ...], size: int) -> None:
    if len(values) != size:
        raise SettingsError(f"{where} needs {size} numbers, not {len(values)}")
    # Wide enough for thirds typed as 0.33; the model normalises what is left.
    if not math.isclose(sum(values), 1, abs_tol=0.0101):
        raise SettingsError(f"{where} must sum to 1, not {sum(values):g}")


def _check_labeling(settings: Settings) -> None:
    if not 2 <= len(settings.labels) <= limits.LABELS:
        raise SettingsError(
            f"a labeling project needs 2 to {limits.LABELS:,} labels, not {len(settings.labels):,}"
        )
    check_distinct("labels", list(settings.labels))
    _check_known("confidence_by_label", settings.confidence_by_label, settings.labels)
    _check_known("renamed_labels", dict.fromkeys(settings.renamed_labels.values()), settings.labels)
    for label in settings.renamed_labels.keys() & settings.labels:
        raise SettingsError(
            f"{quoted(label)} now means {quoted(settings.renamed_labels[label])}; to make it a "
            "label again, take it out of renamed_labels"
        )
    if settings.features or settings.expert_types or settings.constraints != Constraints():
        raise SettingsError('features, constraints and expert_types need kind = "concept"')


def _check_values(settings: Settings) -> None:
    """The kind itself checks the rest, when the project is configured."""
    kind, tolerance = quoted(settings.kind), settings.tolerance
    for near in difflib.get_close_matches(settings.kind.lower(), DEFAULT_STRATEGIES, 1, 0.75):
        raise SettingsError(f"setting kind is {kind}; did you mean {quoted(near)}?")
    if len(settings.labels) > limits.LABELS:
        raise SettingsError(f"a project may have {limits.LABELS:,} labels at most")
    check_distinct("labels", list(settings.labels))
    if isinstance(tolerance, str) and not re.fullmatch(r"[0-9]{1,3}(\.[0-9]+)?%", tolerance):
        raise SettingsError(
            f'tolerance is {quoted(tolerance)}; give a number or a share such as "10%"'
        )
    usual = Settings()
    for name in (*_FOR_CONCEPTS, "confidence_by_label", "renamed_labels", "embedding_model"):
        if getattr(settings, name) != getattr(usual, name):
            raise SettingsError(f"a project of kind {kind} takes no {name}")


def _check_concept(settings: Settings) -> None:
    if not 1 <= len(settings.features) <= limits.FEATURES:
        raise SettingsError(
            f"a concept project needs 1 to {limits.FEATURES:,} features, "
            f"not {len(settings.features):,}"
        )
    if settings.labels or settings.confidence_by_label or settings.renamed_labels:
        raise SettingsError("a concept project takes no labels or confidence_by_label")
    if settings.target_accuracy is not None:
        raise SettingsError("a concept project takes no target_accuracy; set its confidence")
    if len(settings.expert_types) > limits.EXPERT_TYPES:
        raise SettingsError(f"a project may have {limits.EXPERT_TYPES} expert_types at most")
    size = 3 if settings.dont_care else 2
    for name, feature in settings.features.items():
        if feature.prior is not None:
            _check_distribution(f"the prior of feature {quoted(name)}", feature.prior, size)
    for name, expert_type in settings.expert_types.items():
        where = f"responses of expert type {quoted(name)}"
        if len(expert_type.responses) != size:
            raise SettingsError(f"the {where} need {size} rows, one for each true value")
        for responses in expert_type.responses:
            _check_distribution(f"each row of the {where}", responses, size)
    if priors := tuple(each.prior for each in settings.expert_types.values()):
        _check_distribution("the prior over expert_types", priors, len(priors))
    for number, row in enumerate(settings.constraints.rows, 1):
        _check_known(f"constraint row {number}", row.weights, settings.features)
        if row.at_most is None and row.at_least is None:
            raise SettingsError(f"constraint row {number} needs at_most or at_least")
