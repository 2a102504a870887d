"""The comparisons that a replay can reveal, and how a ranking is scored."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from crowdd import events
from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.errors import InputError, quoted
from crowdd.files.text import NUMBER
from crowdd.kinds.comparisons import LEFT, RIGHT, TIE, comparison_named
from crowdd.local import LocalProject
from crowdd.plugin import FloatArray, IntArray, Pick, View, best_first
from crowdd.registry import Registry, installed
from crowdd.settings import Settings
from crowdd.simulation.history import CurvePoint
from crowdd.strategies.features.close_pairs import ClosePairs

_BASELINE_POINTS = 20


class Unspent:
    """For each item, by its place in the project, the rows that compare it with each other one."""

    def __init__(self, n_items: int, left: IntArray, right: IntArray, order: IntArray) -> None:
        self.rows: list[dict[int, list[int]]] = [{} for _ in range(n_items)]
        self.counts = np.bincount(np.append(left, right), minlength=n_items)
        self.asked: defaultdict[frozenset[int], list[int]] = defaultdict(list)
        for row, one, other in zip(
            *(c.tolist() for c in (order, left[order], right[order])), strict=True
        ):
            self.rows[other][one] = self.rows[one].setdefault(other, [])
            self.rows[one][other].append(row)

    def reserve(self, one: int, other: int) -> None:
        self.asked[frozenset((one, other))].append(self.rows[one][other].pop())
        self.counts[[one, other]] -= 1
        if not self.rows[one][other]:
            del self.rows[one][other], self.rows[other][one]


class ComparisonHistory:
    """All that could be revealed. truth has a number for each item: the higher, the better."""

    def __init__(
        self,
        answers: AnswerColumns,
        truth: Mapping[str, str],
        settings: Settings,
        registry: Registry | None,
    ) -> None:
        self._settings, self._registry = settings, registry or installed()
        whole = LocalProject(settings, registry)
        whole.load(answers)
        ledger = whole.engine.ledger
        rows = np.flatnonzero(ledger.votes.counting(slice(None)))
        self.votes = replace(
            answers,
            task=answers.task[rows],
            worker=answers.worker[rows],
            label=answers.label[rows],
            time=None,
        )
        self.items = [ledger.tasks.names[t] for t in np.flatnonzero(ledger.tasks.present.values)]
        self._place = {item: place for place, item in enumerate(self.items)}
        if not truth:
            results = whole.results()
            truth = dict(zip(results.tasks, results.label, strict=True))
        self.truth = true_scores(truth, self.items)
        named = [each for each in map(comparison_named, answers.task_names) if each]
        sides = np.array([[self._place[item] for item in each[:2]] for each in named])
        order = np.random.default_rng(settings.seed).permutation(len(rows))
        left, right = sides[self.votes.task].T
        self._unspent = Unspent(len(self.items), left, right, order)

    def registry(self) -> Registry:
        """One whose feature selector keeps to the pairs on which answers are left."""
        name, unspent = self._settings.strategy("feature_selector")[0], self._unspent
        if name not in ("close-pairs", "random"):
            raise InputError(
                "a replay of comparisons must keep to the file's pairs, which only the feature "
                f"selectors close-pairs and random can, and not {quoted(name)}"
            )
        needs = ClosePairs.needs if name == ClosePairs.name else ()
        attributes = {"name": name, "needs": needs, "unspent": unspent}
        return self._registry.with_strategy(type("Recorded", (_RecordedPairs,), attributes))[0]

    def reply(self, output: events.Outbound) -> events.Inbound | None:
        if type(output) is events.Query:
            pair = frozenset(self._place[item or ""] for item in (output.left, output.right))
            if not (rows := self._unspent.asked[pair]):
                return None
            row, votes = rows.pop(), self.votes
            task, worker = votes.task_names[votes.task[row]], votes.worker_names[votes.worker[row]]
            return events.Answer(task, worker, votes.label_names[votes.label[row]])
        if type(output) is events.VerificationRequest:
            left, right = (self.truth.get(item or "") for item in (output.left, output.right))
            if left is None or right is None:
                return events.VerificationSkip(output.task)
            return events.Verification(
                output.task, TIE if left == right else LEFT if left > right else RIGHT
            )
        return None

    def point(self, project: LocalProject) -> CurvePoint:
        results, summary = project.results(), project.summary()
        scores = dict(zip(results.tasks, results.value or (), strict=True))
        accuracy, tau = order_agreement(self.truth, scores)
        return CurvePoint(summary.spent, summary.verifications, accuracy, tau=tau)

    def win_rates(self, rng: np.random.Generator) -> list[CurvePoint]:
        """The curve of the plain way: random pairs, and each item's share of wins."""
        votes, order = self.votes, rng.permutation(len(self.votes))
        named = [each for each in map(comparison_named, votes.task_names) if each]
        sides = np.array([[self._place[item] for item in each[:2]] for each in named])[votes.task]
        left_won = np.array([{LEFT: 1, TIE: 0.5, RIGHT: 0}[each] for each in votes.label_names])
        won = np.column_stack([left_won, 1 - left_won])[votes.label]
        curve = []
        for count in np.unique(np.linspace(0, len(order), _BASELINE_POINTS + 1).astype(int)[1:]):
            shown, size = sides[order[:count]].ravel(), len(self.items)
            games = np.bincount(shown, minlength=size)
            wins = np.bincount(shown, won[order[:count]].ravel(), size)
            shares = np.where(games > 0, wins / games.clip(1), 0.5)
            accuracy, tau = order_agreement(self.truth, dict(zip(self.items, shares, strict=True)))
            curve.append(CurvePoint(int(count), 0, accuracy, tau=tau))
        return curve


class _RecordedPairs(ClosePairs):
    """The replay adds the items first, so an item's place is its task."""

    unspent: Unspent

    def select(
        self, view: View, tasks: IntArray, count: int, rng: np.random.Generator
    ) -> list[Pick]:
        counts, picks = self.unspent.counts, []
        planned: dict[int, int] = {}
        if len(able := tasks[counts[tasks] > 0]):
            # At random, an item is drawn as often as it has answers left.
            by_lot = rng.random(len(able)) ** (1 / counts[able])
            worth = self.standing(view, able)[2] if self.needs else by_lot
            for item in best_first(able, worth, count, rng).tolist():
                if left := self.unspent.rows[item]:
                    weights = np.fromiter(map(len, left.values()), float)
                    partner = (
                        self.partner(view, item, planned, rng)
                        if self.needs
                        else int(rng.choice(list(left), p=weights / weights.sum()))
                    )
                    self.unspent.reserve(item, partner)
                    picks.append(Pick(item, partner=partner))
        # A selector must choose something. That query gets no reply, which ends the replay.
        return picks or [Pick(int(tasks[0]))]

    def candidates(self, view: View, item: int, rng: np.random.Generator) -> IntArray:
        return np.fromiter(self.unspent.rows[item], np.int64)


def true_scores(truth: Mapping[str, str], items: Sequence[str]) -> dict[str, float]:
    for item, text in truth.items():
        if not NUMBER.fullmatch(text):
            raise InputError(
                f"the truth of {quoted(item)} is {quoted(text)}; that of a ranking is a number "
                "for each item, the higher the better"
            )
    return {item: float(truth[item]) for item in items if item in truth}


def order_agreement(truth: Mapping[str, float], scores: Mapping[str, float]) -> tuple[float, float]:
    """The share of the pairs that the truth orders which the scores order alike, and Kendall's tau.

    Equal scores are half right. The tau is tau-b, which allows for ties in both.
    """
    from scipy.stats import kendalltau

    true, found = np.array(list(truth.values())), np.array([scores.get(t, 0.0) for t in truth])
    if not (ordered := _unequal_pairs(true)) or not (told_apart := _unequal_pairs(found)):
        return 0.5, 0.0
    tau = float(kendalltau(true, found).statistic)
    return 0.5 + tau * (told_apart / ordered) ** 0.5 / 2, tau


def _unequal_pairs(values: FloatArray) -> float:
    counts = np.unique(values, return_counts=True)[1].astype(np.float64)
    return float(len(values) ** 2 - counts @ counts) / 2
