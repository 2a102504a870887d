"""crowdd decides whom to ask what, what an expert should verify, and when to stop."""
