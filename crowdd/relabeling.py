"""Rename and merge a project's labels, as a change of its settings."""

from collections.abc import Mapping
from typing import Any

from crowdd.errors import SettingsError, quoted, suggestion
from crowdd.settings import Settings


def relabeled(settings: Settings, renames: Mapping[Any, Any]) -> Settings:
    """Each old label takes its new name, or joins the label that has it. Raises SettingsError."""
    if settings.has_values:
        raise SettingsError(f"the labels of a {settings.kind} project cannot be renamed or merged")
    if not settings.labels:
        raise SettingsError("a concept project's values are always T, F and DC")
    moves = _moves(settings, {str(old): str(new) for old, new in renames.items()})
    labels: list[str] = []
    for label in settings.labels:
        new = moves.get(label, label)
        # A label that others join keeps its place.
        if new not in labels and (new == label or new not in settings.labels):
            labels.append(new)

    # Merged labels get the strictest of their thresholds.
    rule, thresholds = settings.stopping, {}
    for new in {moves.get(label, label) for label in rule.confidence_by_label}:
        merged = [label for label in settings.labels if moves.get(label, label) == new]
        thresholds[new] = max(rule.confidence_by_label.get(m, rule.confidence) for m in merged)

    former = {old: moves.get(new, new) for old, new in settings.renamed_labels.items()} | moves
    changes = {
        "labels": labels,
        "confidence_by_label": dict(sorted(thresholds.items())),
        "renamed_labels": {old: new for old, new in former.items() if old not in labels},
    }
    return Settings.from_dict(settings.to_dict() | changes)


def _moves(settings: Settings, renames: dict[str, str]) -> dict[str, str]:
    """The renames that are still to be done."""
    done = settings.renamed_labels
    moves = {old: new for old, new in renames.items() if new not in (old, done.get(old))}
    for old, new in moves.items():
        if old not in settings.labels:
            raise SettingsError(f"no label {quoted(old)}; {suggestion(old, settings.labels)}")
        meant_another = new in done and moves.get(done[new]) != new
        if new in moves or meant_another:
            raise SettingsError(
                f"{quoted(old)} cannot become {quoted(new)}, because a late answer with that name "
                "could then mean two labels; choose another name"
            )
    return moves
