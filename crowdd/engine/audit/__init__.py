"""Verification rounds, and what random audits prove."""
