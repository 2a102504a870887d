"""Verification rounds, and what random audits prove."""

# Pickles made with the first release look for the report here.
from crowdd.engine.audit.report import AuditReport

__all__ = ["AuditReport"]
