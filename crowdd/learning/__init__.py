"""crowdd's own model, which learns labels from the text or the features of tasks."""
