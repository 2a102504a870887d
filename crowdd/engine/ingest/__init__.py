"""Decoding what a platform sends, and handing it to the ledger."""
