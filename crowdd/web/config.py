"""The limits of one process of `crowdd web`. docs/http.md states them."""

from dataclasses import dataclass

from crowdd import limits

BODY_BYTES = limits.ENTRY_BYTES
UPLOAD_BYTES = 64 * 2**20
PAGE_ROWS = 1_000
WAIT_SECONDS = 60  # The longest that a caller may ask to wait.
WAITING_REQUESTS = 2_000
BURST_SECONDS = 2  # A token that has been idle may use so many seconds of its rate at once.


@dataclass(frozen=True)
class Config:
    """The rates are requests a second for each token."""

    rate: int = 500
    platform_rate: int = 5_000
    memory_mib: int = 1_024
