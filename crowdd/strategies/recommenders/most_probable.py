"""Give each task its likeliest label."""

import numpy as np

from crowdd.plugin import Choice, IntArray, Recommender, View


class MostProbable(Recommender):
    """The label of highest probability. A tie goes to the label that is listed first."""

    name = "most-probable"
    kinds = ("labeling", "values")

    def recommend(self, view: View, tasks: IntArray, rng: np.random.Generator) -> Choice:
        probabilities = view.probabilities(tasks)
        if probabilities.shape[1] <= 16:  # Numpy is slow along a short axis that is contiguous.
            probabilities = np.asfortranarray(probabilities)
        # Rounding noise follows the order of arrival, and must not settle a tie.
        on_top = probabilities >= probabilities.max(axis=1, keepdims=True) - 1e-9
        return Choice(on_top.argmax(axis=1))
