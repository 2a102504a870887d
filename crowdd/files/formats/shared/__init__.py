"""What several of the built-in formats have in common."""
