"""Simulated crowds and replays of real ones, all on the real engine."""
