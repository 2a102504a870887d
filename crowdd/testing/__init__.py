"""The conformance suite for strategies. `crowdd plugins check` runs the same checks."""

from crowdd.testing.findings import Finding
from crowdd.testing.suite import assert_conforms, check

__all__ = ["Finding", "assert_conforms", "check"]
