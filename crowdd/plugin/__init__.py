"""Everything that a strategy plugin needs. docs/plugins.md shows how to write one."""

import pluggy

from crowdd.errors import SettingsError, quoted
from crowdd.plugin.bases import (
    ExpertSelector,
    FeatureSelector,
    IncrementalBackend,
    InferenceBackend,
    Recommender,
    Strategy,
    StrategyOptions,
    VerificationSelector,
)
from crowdd.plugin.data import (
    Admission,
    Belief,
    BoolArray,
    Change,
    Choice,
    Comparisons,
    ConceptModel,
    Evidence,
    FloatArray,
    IntArray,
    Pick,
    Predictions,
    Problem,
    Standing,
    TaskContent,
    View,
    Votes,
)
from crowdd.plugin.ranking import best_first
from crowdd.plugin.values import AnswerKind, CrowdModel, Estimates, Stored, ValueBackend

__all__ = [
    "API_VERSION",
    "Admission",
    "AnswerKind",
    "Belief",
    "BoolArray",
    "Change",
    "Choice",
    "Comparisons",
    "ConceptModel",
    "CrowdModel",
    "Estimates",
    "Evidence",
    "ExpertSelector",
    "FeatureSelector",
    "FloatArray",
    "IncrementalBackend",
    "InferenceBackend",
    "IntArray",
    "Pick",
    "Predictions",
    "Problem",
    "Recommender",
    "SettingsError",
    "Standing",
    "Stored",
    "Strategy",
    "StrategyOptions",
    "TaskContent",
    "ValueBackend",
    "VerificationSelector",
    "View",
    "Votes",
    "best_first",
    "hookimpl",
    "quoted",
]

# A plugin module states the version it was written for as CROWDD_API_VERSION.
API_VERSION = 1

hookimpl = pluggy.HookimplMarker("crowdd")
