"""Models beside the crowd: how far to trust their predictions, and how to add them in."""
