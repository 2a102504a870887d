"""Adds `crowdd label-studio`. The command is the public surface; every module is private."""
