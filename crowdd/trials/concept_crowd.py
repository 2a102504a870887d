"""The first release's example imports ExpertCrowd from here."""

from crowdd.simulation.concept_crowd import ExpertCrowd

__all__ = ["ExpertCrowd"]
