"""Rank items from comparisons of two at a time."""
