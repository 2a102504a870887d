"""The 0/1 knapsack with real weights of either sign, by a Pareto front pruned with the LP bound."""

import numpy as np

from crowdd.plugin import BoolArray, FloatArray, IntArray

# Bounds time and memory where gains are all but proportional to weights, which is subset sum.
# Past it the search keeps the states that fill the bound best, and may miss the optimum.
MOST_STATES = 2_000_000


def knapsack(gains: FloatArray, weights: FloatArray, bound: float) -> BoolArray | None:
    """The x of highest gains @ x with weights @ x <= bound, or None if there is none."""
    chosen = gains >= 0
    excess = float(weights @ chosen) - bound
    if excess <= 0:
        return chosen
    items, losses, reliefs = _ways_to_shed(gains, weights)
    if reliefs.sum() < excess:
        return None
    chosen[items[_cheapest_cover(losses, reliefs, excess)]] ^= True
    return chosen


def shadow_price(gains: FloatArray, weights: FloatArray, bound: float) -> float:
    """The gain that one more unit of the bound would buy, were the items divisible."""
    excess = float(weights @ (gains >= 0)) - bound
    if excess <= 0:
        return 0.0
    _, losses, reliefs = _ways_to_shed(gains, weights)
    if not len(losses):
        return 0.0
    last = _break_item(reliefs, excess)
    return float(losses[last] / reliefs[last])


def _ways_to_shed(
    gains: FloatArray, weights: FloatArray
) -> tuple[IntArray, FloatArray, FloatArray]:
    """The flips of the free optimum that lower its weight, least loss for a unit first."""
    reliefs = np.where(gains >= 0, weights, -weights)
    items = np.flatnonzero(reliefs > 0)
    losses, reliefs = np.abs(gains[items]), reliefs[items]
    order = np.lexsort((-reliefs, losses / reliefs))
    return items[order], losses[order], reliefs[order]


def _break_item(reliefs: FloatArray, excess: float) -> int:
    return min(int(np.searchsorted(reliefs.cumsum(), excess)), len(reliefs) - 1)


def _cheapest_cover(losses: FloatArray, reliefs: FloatArray, excess: float) -> BoolArray:
    """The items of least total loss whose reliefs reach excess, given in order of loss per unit.

    Start from the greedy cover. Any cover loses the LP bound plus at least the reduced costs of
    the items in which it departs from greedy, so only departures within the gap can pay.
    """
    last = _break_item(reliefs, excess)
    cover = np.arange(len(losses)) <= last
    price = losses[last] / reliefs[last]
    spare = max(reliefs @ cover - excess, 0.0)
    reduced = np.abs(losses - price * reliefs)
    direction = np.where(cover, -1.0, 1.0)
    core = np.flatnonzero(reduced < price * spare)
    widest = max(MOST_STATES // max(len(core), 1), 1_000)

    # A state is a set of departures: the loss that it adds, and the relief left over.
    loss, left = np.zeros(1), np.array([spare])
    best_loss, best_at, trail = 0.0, (0, 0), []
    for item in core[np.argsort(reduced[core], kind="stable")]:
        if reduced[item] >= best_loss + price * spare or not len(loss):
            break
        before = len(loss)
        loss = np.concatenate([loss, loss + direction[item] * losses[item]])
        left = np.concatenate([left, left + direction[item] * reliefs[item]])
        kept = np.lexsort((loss, -left))
        lowest = np.minimum.accumulate(loss[kept])
        kept = kept[np.concatenate([[True], lowest[1:] < lowest[:-1]])]
        kept = kept[loss[kept] - price * left[kept] <= best_loss]
        if len(kept) > widest:
            kept = kept[np.sort(np.argpartition(np.abs(left[kept]), widest)[:widest])]
        loss, left = loss[kept], left[kept]
        trail.append((item, before, kept))
        covering = np.count_nonzero(left >= 0)
        if covering and loss[covering - 1] < best_loss:
            best_loss, best_at = loss[covering - 1], (len(trail), int(covering) - 1)

    depth, state = best_at
    for item, before, kept in reversed(trail[:depth]):
        departed, state = divmod(int(kept[state]), before)
        cover[item] ^= bool(departed)
    return cover
