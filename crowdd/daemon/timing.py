"""How long a project's strategies take, and so which work must leave the serving process."""

import time

from crowdd.daemon.health import NAME_BYTES, SharedHealth
from crowdd.engine.belief.models.content_model import learns_from_content
from crowdd.engine.project import Project
from crowdd.engine.strategy_runner import Observer, Work
from crowdd.errors import PluginError, quoted
from crowdd.registry import HOOKS, Registry

Timings = dict[Work, float]  # It holds the longest call of each kind.

INLINE_SECONDS = 0.05  # A longer call would be felt by the other projects.
# A backend that has not been timed may fit this many votes and tasks in the serving process.
UNTRIED_INLINE_SIZE = 20_000
REQUESTS_INLINE = 1_000
_FIXED_COST = 2_000  # Even an empty fit costs about as much as this many votes.
_QUIET_SECONDS = 0.25
_QUIET_SECONDS_PER_VOTE = 2e-5


class Stopwatch(Observer):
    """Times each call to a strategy, and shows the supervisor the one under way."""

    def __init__(self, health: SharedHealth, registry: Registry) -> None:
        self._health = health
        self._not_built_in = {
            f"{HOOKS[hook].title} {quoted(name)}"
            for (hook, name), offer in registry.offers.items()
            if offer.origin.package != "crowdd"
        }
        self._timings: Timings = {}
        self._work: Work = "step"
        self._started = 0.0

    def entered(self, strategy: str, work: Work) -> None:
        health = self._health
        health.strategy = strategy.encode()[:NAME_BYTES]
        if strategy in self._not_built_in:
            health.suspect_strategy, health.suspect_project = health.strategy, health.project
        health.calls += 1
        health.preparing = work == "prepare"
        health.in_call = True
        self._work, self._started = work, time.monotonic()

    def left(self) -> None:
        self._health.in_call = False
        took = time.monotonic() - self._started
        self._timings[self._work] = max(took, self._timings.get(self._work, 0.0))

    def take(self) -> Timings:
        timings, self._timings = self._timings, {}
        return timings

    def interrupted(self) -> PluginError:
        """The error for a KeyboardInterrupt. SIGINT has a handler here, so a strategy raised it."""
        strategy = self._health.strategy.decode(errors="replace")
        return PluginError(f"{strategy} raised KeyboardInterrupt")

    def report_to(self, health: SharedHealth) -> None:
        """Call it in a forked job, whose calls the supervisor must not see."""
        self._health, self._timings = health, {}


class Costs:
    """What is known of one project's strategies under its present settings.

    Strategies that have ended a serving process are unsafe, and never count as cheap.
    """

    def __init__(self, project: Project, unsafe: bool = False) -> None:
        self._project, self._unsafe = project, unsafe
        self._last: Timings = {}
        self._fitted_size = 0
        self._slow_steps = 0

    @property
    def size(self) -> int:
        return self._project.ledger.votes.count + self._project.ledger.tasks.size

    @property
    def quiet_seconds(self) -> float:
        """How long without a change counts as quiet. A trickle must not keep a core refitting."""
        by_size = _QUIET_SECONDS + _QUIET_SECONDS_PER_VOTE * self.size
        return max(by_size, 2 * self._last.get("fit", 0.0))

    def note(self, timings: Timings) -> None:
        self._last |= timings
        if "fit" in timings:
            self._fitted_size = self._project.beliefs.fitted.size
        if "step" in timings:
            self._slow_steps = self._slow_steps + 1 if timings["step"] > INLINE_SECONDS else 0

    def fit_is_cheap(self) -> bool:
        if self._unsafe or self._project.strategies.backend.slow:
            return False
        if learns_from_content(self._project.ledger):
            return False
        if "fit" not in self._last:
            return self.size <= UNTRIED_INLINE_SIZE
        growth = (self.size + _FIXED_COST) / (self._fitted_size + _FIXED_COST)
        return self._last["fit"] * growth <= INLINE_SECONDS

    def round_is_cheap(self) -> bool:
        declared_slow = self._project.strategies.by_hook["verification_selector"].slow
        return not declared_slow and self._last.get("verify", 0.0) <= INLINE_SECONDS

    def step_is_cheap(self) -> bool:
        if self._unsafe:
            return False
        project, strategies = self._project, self._project.strategies
        hooks = ["feature_selector", "expert_selector", "recommender"]
        hooks += ["inference"] if strategies.incremental else []
        # One slow call may be an import or a busy machine; two in a row are the strategy's own.
        if self._slow_steps >= 2 or any(strategies.by_hook[hook].slow for hook in hooks):
            return False
        if project.pending.round_due or len(project.waiting) > REQUESTS_INLINE:
            return False
        needs_fit = (
            project.beliefs.must_refit(strategies) or project.ledger.verifications.unscored_audits
        )
        return not needs_fit or self.fit_is_cheap()


class SpareTime:
    """Time for work that can wait. Under load it is a small share, so that input comes first."""

    SHARE_UNDER_LOAD = 0.1

    def __init__(self) -> None:
        self._seconds = INLINE_SECONDS

    def __bool__(self) -> bool:
        return self._seconds > 0

    def spend(self, seconds: float) -> None:
        self._seconds -= seconds

    def earn(self, seconds: float, under_load: bool) -> None:
        earned = self._seconds + seconds * self.SHARE_UNDER_LOAD if under_load else INLINE_SECONDS
        self._seconds = min(earned, INLINE_SECONDS)
