"""One module for each kind of answer with values."""
