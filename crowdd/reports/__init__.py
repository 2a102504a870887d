"""The HTML report: what it finds, and how it shows it."""
