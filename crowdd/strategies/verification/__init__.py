"""Verification selectors."""
