"""Projects in Redis."""
