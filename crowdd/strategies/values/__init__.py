"""Inference backends for the kinds of answer with values."""
