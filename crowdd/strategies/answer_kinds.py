"""The built-in plugin with the kinds of answer that are more than one label, and their backends."""

from crowdd import plugin
from crowdd.strategies.features.close_pairs import ClosePairs
from crowdd.strategies.kinds.boxes import Boxes
from crowdd.strategies.kinds.multi import Multi
from crowdd.strategies.kinds.number import Number
from crowdd.strategies.kinds.pairwise import PairwiseKind
from crowdd.strategies.kinds.rating import Rating
from crowdd.strategies.kinds.spans import Spans
from crowdd.strategies.kinds.text import Text
from crowdd.strategies.values.averages import Mean, Median
from crowdd.strategies.values.box_majority import BoxMajority
from crowdd.strategies.values.boxes import BoxesBackend
from crowdd.strategies.values.label_majority import LabelMajority
from crowdd.strategies.values.medoid import Medoid
from crowdd.strategies.values.multi import MultiSelect
from crowdd.strategies.values.number import Numbers
from crowdd.strategies.values.pairs.backend import PairwiseBackend
from crowdd.strategies.values.pairs.win_rate import WinRate
from crowdd.strategies.values.rating import Ordinal
from crowdd.strategies.values.spans import SpansBackend
from crowdd.strategies.values.text import TextBackend


@plugin.hookimpl
def crowdd_answer_kinds() -> list[type[plugin.AnswerKind]]:
    return [
        Multi,
        Rating,
        Number,
        PairwiseKind,
        Spans,
        Boxes,
        Text,
    ]


@plugin.hookimpl
def crowdd_inference_backends() -> list[type[plugin.InferenceBackend]]:
    return [
        Medoid,
        MultiSelect,
        LabelMajority,
        Ordinal,
        Numbers,
        Mean,
        Median,
        PairwiseBackend,
        WinRate,
        SpansBackend,
        BoxesBackend,
        TextBackend,
        BoxMajority,
    ]


@plugin.hookimpl
def crowdd_feature_selectors() -> list[type[plugin.FeatureSelector]]:
    return [ClosePairs]
