"""A language model that answers the queries of a crowdd project."""
