"""The facts of a project, in parts that each own their state. No strategy is asked here."""
