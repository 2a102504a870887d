"""The process that serves projects."""
