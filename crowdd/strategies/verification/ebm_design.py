"""What both forms of error bound minimisation work on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdd.plugin import Evidence, FloatArray, IntArray
from crowdd.strategies.inference.vote_matrix import VoteMatrix


@dataclass(frozen=True, eq=False)
class Design:
    """The ones of the paper's x_i, by row: a feature for each (worker, answer), and a constant.

    Task i's Fisher matrix is I_i = (diag(p_i) - p_i p_i') kron x_i x_i'. It depends on the
    backend only through the probabilities p_i. F is the sum of all I_i.
    """

    tasks: IntArray  # (rows,): the tasks with votes
    row: IntArray  # (ones,), ascending
    feature: IntArray  # (ones,)
    n_features: int
    probabilities: FloatArray  # (rows, labels)

    @classmethod
    def of(cls, evidence: Evidence, probabilities: FloatArray) -> Self:
        table = VoteMatrix(evidence, probabilities.shape[1])
        row = np.append(table.vote_task, np.arange(len(table.tasks)))
        feature = np.append(table.vote_pair, np.full(len(table.tasks), table.n_pairs))
        order = np.argsort(row, kind="stable")
        return cls(
            table.tasks, row[order], feature[order], table.n_pairs + 1, probabilities[table.tasks]
        )
