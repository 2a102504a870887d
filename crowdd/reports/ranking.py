"""What the report says about a pairwise project."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdd.engine.project import Project
from crowdd.engine.views.reader import Reader
from crowdd.kinds.comparisons import LEFT, TIE, Comparison, comparison_named
from crowdd.reports.findings import LISTED
from crowdd.reports.listings import LISTED_TASKS, Column, Listing, Listings, Table
from crowdd.simulation.comparison_history import order_agreement, true_scores

CHARTED_ITEMS = 25


class Item(NamedTuple):
    name: str
    rank: int
    score: float
    low: float
    high: float
    confidence: float
    won: int
    tied: int
    lost: int


class Ranking:
    """It stands where the other kinds have their Findings."""

    noun, plain = "rank", "win rate"

    def __init__(self, project: Project, truth: Mapping[str, str]) -> None:
        self._reader = reader = Reader(project)
        self.settings, self.kind = project.ledger.settings, project.ledger.kind
        self.results, self.summary = reader.results(copy=False), reader.summary()
        self.truth = true_scores(truth, self.results.tasks)
        answers = reader.answers()
        said = zip(answers.task, answers.label, answers.standing, strict=True)
        self._outcomes = Counter((task, side) for task, side, state in said if state == "counted")
        self.workers = [each for each in reader.workers() if each.answers]

    @cached_property
    def items(self) -> list[Item]:
        """The best comes first."""
        record: Counter[tuple[str, int]] = Counter()
        for (task, outcome), count in self._outcomes.items():
            left, right, _ = comparison_named(task) or ("", "", 0)
            lead = 0 if outcome == TIE else 1 if outcome == LEFT else -1
            record[left, lead] += count
            record[right, -lead] += count
        results, items = self.results, []
        columns = (results.value or (), results.details or (), results.confidence.tolist())
        for name, score, details, confidence in zip(results.tasks, *columns, strict=True):
            low, high = details["interval"]
            won, tied, lost = (record[name, lead] for lead in (1, 0, -1))
            items.append(Item(name, details["rank"], score, low, high, confidence, won, tied, lost))
        return sorted(items, key=lambda item: (item.rank, item.name))

    @property
    def charted(self) -> list[Item]:
        return self.items[:CHARTED_ITEMS]

    @property
    def leaders(self) -> list[Item]:
        """Those whose interval reaches that of the first."""
        return [item for item in self.items if item.high >= self.items[0].low]

    @cached_property
    def sides(self) -> Counter[str]:
        """How often each outcome was given."""
        counts: Counter[str] = Counter()
        for (_, outcome), count in self._outcomes.items():
            counts[outcome] += count
        return counts

    @property
    def confidence(self) -> float:
        return float(np.mean(self.results.confidence))

    @cached_property
    def scored(self) -> tuple[float, float] | None:
        """The share of the truth's pairs that crowdd has in order, and that win rates do."""
        if len(set(self.truth.values())) < 2:
            return None
        scores = {item.name: item.score for item in self.items}
        rates = {
            each.name: (each.won + each.tied / 2) / games if games else 0.5
            for each in self.items
            for games in [each.won + each.tied + each.lost]
        }
        return order_agreement(self.truth, scores)[0], order_agreement(self.truth, rates)[0]

    @cached_property
    def to_verify(self) -> list[Comparison]:
        return list(filter(None, map(comparison_named, self._reader.review(LISTED, audit=False))))


class RankingListings(Listings):
    def __init__(self, found: Ranking) -> None:
        figures = [Column(title, "number") for title in ("Score", "At least", "At most")]
        counts = [Column(title, "count") for title in ("Won", "Tied", "Lost")]
        columns = [Column("Item"), Column("Rank", "count"), *figures, Column("Confidence", "share")]
        items = Table(
            [*columns, *counts],
            [
                [*item[:5], int(10_000 * item.confidence) / 10_000, *item[6:]]
                for item in found.items[:LISTED_TASKS]
            ],
        )
        traits = list(dict.fromkeys(name for each in found.workers for name in each.traits))[1:]
        columns = [
            Column("Worker"),
            Column("Answers", "count"),
            Column("With the ranking", "share"),
        ]
        workers = Table(
            [*columns, *(Column(name.replace("_", " ").capitalize(), "number") for name in traits)],
            [
                [
                    each.worker,
                    each.answers,
                    round(each.accuracy, 4),
                    *(round(each.traits[name], 2) for name in traits),
                ]
                for each in sorted(found.workers, key=lambda each: each.accuracy)
            ],
        )
        self.tables = {"tasks": items, "workers": workers}
        self.lists = {
            "tasks": Listing("tasks", list(range(len(items.rows))), len(found.items)),
            "workers": Listing("workers", list(range(len(workers.rows))), len(workers.rows)),
        }
