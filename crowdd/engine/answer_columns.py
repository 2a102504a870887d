"""Pickles made with the first release look for this record here."""

from crowdd.engine.ingest.answer_columns import AnswerColumns

__all__ = ["AnswerColumns"]
