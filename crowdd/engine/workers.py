"""Pickles made with the first release look for these records here."""

from crowdd.engine.views.workers import Confusion, WorkerReport

__all__ = ["Confusion", "WorkerReport"]
