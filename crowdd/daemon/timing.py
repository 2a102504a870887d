"""How long a project's strategies take, and so which work must leave the serving process."""

import time

from crowdd.daemon.health import NAME_BYTES, SharedHealth
from crowdd.engine.belief.models.content_model import learns_from_content
from crowdd.engine.ledger.tasks import OPEN
from crowdd.engine.project import Project
from crowdd.engine.strategy_runner import Observer, Work
from crowdd.errors import PluginError, quoted
from crowdd.registry import HOOKS, Registry

Timings = dict[Work, float]  # It holds the longest call of each kind.

INLINE_SECONDS = 0.05  # A longer call would be felt by the other projects.
# Up to this many votes and tasks, work that has not been timed may run in the serving process:
# with a built-in strategy and few labels, and with any strategy.
UNTRIED_INLINE_SIZE, UNTRIED_PLUGIN_SIZE = 20_000, 100
_FEW_LABELS = 10
_TIMING_HOLDS = 4  # A time says little of a project that has since grown by this factor.
_SURELY_SLOW_SECONDS = 1.0
_UNTRIED_SECONDS_PER_VOTE = 0.01
REQUESTS_INLINE = 1_000
_PREDICTIONS_INLINE = 200  # Weighing the models is no part of the time that a backend takes.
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
        self._timed_at: dict[Work, int] = {}  # The project's size at each of those times.
        self._fitted_size = 0
        self._slow_calls: dict[Work, int] = {"step": 0, "select": 0}  # They are in a row.
        self._built_in: dict[str, bool] = {}
        self._seconds_per_vote = _UNTRIED_SECONDS_PER_VOTE  # It is for rescoring.
        self._step_votes = 0  # So many are rescored in the step under way, if that is watched.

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
        for work, took in timings.items():
            self._timed_at[work] = self.size
            if work in self._slow_calls:
                # One slow call may be an import or a busy machine, unless it is very slow.
                count = 2 if took > _SURELY_SLOW_SECONDS else self._slow_calls[work] + 1
                self._slow_calls[work] = count if took > INLINE_SECONDS else 0
        if "fit" in timings:
            self._timed_at["fit"] = self._fitted_size = self._project.beliefs.fitted.size
        elif "step" in timings and self._step_votes:
            self._seconds_per_vote = timings["step"] / self._step_votes

    def fit_is_cheap(self) -> bool:
        if self._unsafe or self._project.strategies.backend.slow:
            return False
        ledger = self._project.ledger
        if learns_from_content(ledger) or ledger.predictions.count > _PREDICTIONS_INLINE:
            return False
        if not self._is_timed("fit") and not self._is_small_for("inference"):
            return False
        growth = (self.size + _FIXED_COST) / (self._fitted_size + _FIXED_COST)
        return self._last.get("fit", 0.0) * growth <= INLINE_SECONDS

    def round_is_cheap(self) -> bool:
        declared_slow = self._project.strategies.by_hook["verification_selector"].slow
        if not self._is_timed("verify") and not self._is_small_for("verification_selector"):
            return False
        return not declared_slow and self._last.get("verify", 0.0) <= INLINE_SECONDS

    def step_is_cheap(self, behind: bool = False) -> bool:
        """Ask before each step, since its timings are then set against its size."""
        if self._unsafe:
            return False
        project, strategies = self._project, self._project.strategies
        # A backend that is quick on one answer may take a burst of them for longer than a hang.
        if project.ledger.kind.has_values or not self._is_built_in("inference"):
            self._step_votes = project.votes_to_rescore()
            if self._step_votes * self._seconds_per_vote > _SURELY_SLOW_SECONDS:
                return False
        hooks = ["feature_selector", "expert_selector", "recommender"]
        hooks += ["inference"] if strategies.incremental else []
        if any(strategies.by_hook[hook].slow for hook in hooks):
            return False
        may_select = bool(project.waiting) or (
            not behind
            and project.working.dispatcher.offers_unasked
            and project.working.dispatcher.capacity() > 0
            and project.ledger.tasks.by_status[OPEN] > 0
        )
        if self._may_be_slow("step", "inference", "recommender") or (
            may_select and self._may_be_slow("select", "feature_selector", "expert_selector")
        ):
            return False
        if project.pending.round_due or len(project.waiting) > REQUESTS_INLINE:
            return False
        needs_fit = (
            project.beliefs.must_refit(strategies) or project.ledger.verifications.unscored_audits
        )
        return not needs_fit or self.fit_is_cheap()

    def _may_be_slow(self, work: Work, *hooks: str) -> bool:
        if self._slow_calls[work] >= 2:
            return True
        # Where tasks are judged one by one, the engine bounds each call to a built-in strategy.
        is_bounded = not self._project.goal.judges_all_together
        return not self._is_timed(work) and not all(
            (is_bounded and self._is_built_in(hook)) or self._is_small_for(hook) for hook in hooks
        )

    def _is_timed(self, work: Work) -> bool:
        return work in self._timed_at and self.size <= _TIMING_HOLDS * self._timed_at[work]

    def _is_small_for(self, hook: str) -> bool:
        """Whether the project is small enough to try this hook's strategy without a timing."""
        if not self._is_built_in(hook):
            return self.size <= UNTRIED_PLUGIN_SIZE
        # Labels cost for each vote and task, and for each other label.
        n_labels = len(self._project.strategies.problem.labels)
        return self.size * max(n_labels / _FEW_LABELS, 1) + n_labels**2 <= UNTRIED_INLINE_SIZE

    def _is_built_in(self, hook: str) -> bool:
        if hook not in self._built_in:
            name = self._project.strategies.by_hook[hook].name
            offer = self._project.registry.offers[hook, name]
            self._built_in[hook] = offer.origin.package == "crowdd"
        return self._built_in[hook]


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
