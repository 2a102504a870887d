"""Readers of answer files and writers of results."""
