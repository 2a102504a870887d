"""Keeps copies of the first release's example working. New code uses crowdd.simulation."""
