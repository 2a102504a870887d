"""Simulated crowds, replays and reports, all on the real engine."""
