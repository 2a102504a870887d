"""What a check can come to."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["passed", "skipped", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    """One check of one strategy, on one kind of project.

    hook is a key of the settings' [strategies] table. Where the check is of a plugin as a whole,
    hook and kind are None and name is the plugin's. A warning is for what is desirable but not
    required; a check is skipped where it cannot apply.
    """

    name: str
    hook: str | None
    kind: str | None
    check: str
    outcome: Outcome
    detail: str = ""

    def __str__(self) -> str:
        subject = f"{self.hook or 'plugin'} {self.name}" + (f" ({self.kind})" if self.kind else "")
        return f"{subject}: {self.check}: {self.detail or self.outcome}"


class Verdict(Exception):
    """Raised to end a check with any outcome but a pass."""

    def __init__(self, outcome: Outcome, detail: str) -> None:
        super().__init__(detail)
        self.outcome = outcome
