"""Expert selectors."""
