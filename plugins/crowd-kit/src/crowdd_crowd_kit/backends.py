"""crowd-kit and pandas take seconds to import, so that waits for the first fit with votes."""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from crowdd.plugin import Belief, Evidence, InferenceBackend, StrategyOptions

Iterations = Annotated[int, Meta(ge=1, le=100_000)]


class EmOptions(StrategyOptions, frozen=True):
    n_iter: Iterations = 100
    tol: Annotated[float, Meta(ge=0, le=1)] = 1e-5


class Aggregator(InferenceBackend):
    """Hands the votes to crowd-kit as a frame of task, worker and label indices."""

    kinds = ("labeling",)
    slow = True

    @abstractmethod
    def aggregate(self, aggregation: Any, frame: Any, truths: Any) -> Any:
        """A frame of probabilities, with a row for each task and a column for each label in frame.

        aggregation is crowd-kit's module of that name; truths is a series of labels by task.
        """

    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        votes, n_labels = evidence.votes, len(self.problem.labels)
        probabilities = np.full((evidence.n_tasks, n_labels), 1 / n_labels)
        if not len(votes):
            return Belief(probabilities)

        import pandas as pd
        from crowdkit import aggregation

        frame = pd.DataFrame({"task": votes.task, "worker": votes.worker, "label": votes.label})
        # crowd-kit has no column for a truth that no worker ever gave.
        known = np.flatnonzero(np.isin(evidence.verified, votes.label))
        truths = pd.Series(evidence.verified[known].astype(np.int64), index=known)
        with np.errstate(divide="ignore", invalid="ignore"):  # GLAD, given only one label
            result = self.aggregate(aggregation, frame, truths)
        rows = result.reindex(columns=range(n_labels), fill_value=0.0)
        probabilities[rows.index.to_numpy()] = rows.to_numpy(float)
        return Belief(probabilities)


class MajorityVote(Aggregator):
    """crowd-kit's MajorityVote: each label's share of the votes."""

    name = "crowd-kit-majority-vote"

    def aggregate(self, aggregation: Any, frame: Any, truths: Any) -> Any:
        return aggregation.MajorityVote().fit_predict_proba(frame)


class DawidSkene(Aggregator):
    """crowd-kit's DawidSkene: a confusion matrix for each worker, with verified tasks as gold."""

    name = "crowd-kit-dawid-skene"
    Options = EmOptions

    def aggregate(self, aggregation: Any, frame: Any, truths: Any) -> Any:
        model = aggregation.DawidSkene(n_iter=self.options.n_iter, tol=self.options.tol)
        return model.fit_predict_proba(frame, true_labels=truths)


class OneCoin(Aggregator):
    """crowd-kit's OneCoinDawidSkene: one accuracy for each worker."""

    name = "crowd-kit-one-coin"
    Options = EmOptions

    def aggregate(self, aggregation: Any, frame: Any, truths: Any) -> Any:
        model = aggregation.OneCoinDawidSkene(n_iter=self.options.n_iter, tol=self.options.tol)
        return model.fit_predict_proba(frame)


class Glad(Aggregator):
    """crowd-kit's GLAD: an ability for each worker and a difficulty for each task."""

    name = "crowd-kit-glad"
    Options = EmOptions

    def aggregate(self, aggregation: Any, frame: Any, truths: Any) -> Any:
        model = aggregation.GLAD(n_iter=self.options.n_iter, tol=self.options.tol)
        return model.fit_predict_proba(frame)


class Mace(Aggregator):
    """crowd-kit's MACE: each worker either knows the label or spams in a way of their own."""

    name = "crowd-kit-mace"

    class Options(StrategyOptions, frozen=True):
        n_iter: Iterations = 50

    def aggregate(self, aggregation: Any, frame: Any, truths: Any) -> Any:
        # crowd-kit seeds every restart alike, so its default of ten gives this result ten times.
        model = aggregation.MACE(n_restarts=1, n_iter=self.options.n_iter)
        # It mixes up workers, and labels, unless they first appear in ascending order.
        workers, _ = frame["worker"].factorize()
        labels, given = frame["label"].factorize()
        result = model.fit_predict_proba(frame.assign(worker=workers, label=labels))
        return result.rename(columns=dict(enumerate(given)))
