"""The hooks that a plugin may implement. It registers under the entry-point group "crowdd"."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    import click

    from crowdd import formats, plugin

# mypy: disable-error-code="empty-body"
hookspec = pluggy.HookspecMarker("crowdd")


@hookspec
def crowdd_inference_backends() -> Iterable[type[plugin.InferenceBackend]]:
    """Ways to turn answers into a belief about the truth and the workers."""


@hookspec
def crowdd_feature_selectors() -> Iterable[type[plugin.FeatureSelector]]:
    """Ways to choose the task or feature to ask about next."""


@hookspec
def crowdd_expert_selectors() -> Iterable[type[plugin.ExpertSelector]]:
    """Ways to choose whom to ask."""


@hookspec
def crowdd_recommenders() -> Iterable[type[plugin.Recommender]]:
    """Ways to turn a belief into labels or a configuration."""


@hookspec
def crowdd_verification_selectors() -> Iterable[type[plugin.VerificationSelector]]:
    """Ways to choose what an expert should verify."""


@hookspec
def crowdd_answer_kinds() -> Iterable[type[plugin.AnswerKind]]:
    """Kinds of answer that are more than one label, such as numbers or boxes."""


@hookspec
def crowdd_file_formats() -> Iterable[type[formats.FileFormat]]:
    """Ways to find the answers in a file, such as a platform's export."""


@hookspec
def crowdd_commands() -> Iterable[click.Command]:
    """Commands to add to the command line."""
