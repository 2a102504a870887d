"""The states of a project's runner, and every move between them."""

import enum
import math

LONGEST_RETRY_SECONDS = 30.0
# Input waits this long for a halted project's new settings to prove themselves, so that those
# who ask for work just after the repair are not turned away.
REPAIR_WAIT_SECONDS = 3.0


class State(enum.Enum):
    RUNNING = "steps run in the serving process, and a refit may run beside them"
    AWAITING_STEP = "a slow step runs in a forked process, and input waits for it"
    HALTED = "input is taken in, but no strategy is called"
    ON_TRIAL = "as when halted, while a forked process tries the strategies"


class Trigger(enum.Enum):
    STEP_OFFLOADED = enum.auto()
    STEP_RETURNED = enum.auto()
    STRATEGY_FAILED = enum.auto()
    SETTINGS_CHANGED = enum.auto()
    TRIAL_STARTED = enum.auto()
    TRIAL_PASSED = enum.auto()


TRANSITIONS = {
    State.RUNNING: {
        Trigger.STEP_OFFLOADED: State.AWAITING_STEP,
        Trigger.STRATEGY_FAILED: State.HALTED,
        Trigger.SETTINGS_CHANGED: State.RUNNING,
    },
    State.AWAITING_STEP: {
        Trigger.STEP_RETURNED: State.RUNNING,
        Trigger.STRATEGY_FAILED: State.HALTED,
    },
    State.HALTED: {
        Trigger.TRIAL_STARTED: State.ON_TRIAL,
        Trigger.STRATEGY_FAILED: State.HALTED,
        Trigger.SETTINGS_CHANGED: State.HALTED,
    },
    State.ON_TRIAL: {
        Trigger.TRIAL_PASSED: State.RUNNING,
        Trigger.STRATEGY_FAILED: State.HALTED,
        Trigger.SETTINGS_CHANGED: State.HALTED,
    },
}


class TrialSchedule:
    """When a halted project tries its strategies next, and until when its input waits for that."""

    def __init__(self, now: float) -> None:
        self.due_at = 0.0
        self.holds_input_until = now + REPAIR_WAIT_SECONDS
        self._failures = 0

    def postpone(self, now: float) -> None:
        """Wait twice as long as after the last failure."""
        self.due_at = now + min(2.0**self._failures, LONGEST_RETRY_SECONDS)
        self.holds_input_until = 0.0
        self._failures = min(self._failures + 1, 10)

    def suspend(self) -> None:
        self.due_at, self.holds_input_until = math.inf, 0.0
