"""Pickles made with the first release look for these records here."""

from crowdd.engine.views.explanation import Decision, ExplainedAnswer, Explanation
from crowdd.engine.views.results import Results
from crowdd.engine.views.summary import Summary

__all__ = ["Decision", "ExplainedAnswer", "Explanation", "Results", "Summary"]
