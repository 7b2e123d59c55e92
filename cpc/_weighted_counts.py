"""How many rows a weighted count is worth.

A row's weight may depend on its label, as in a case-control sample. A sample that happens to lack
its rare, heavy rows then shows too small a variance. So we estimate what a row would have weighed
with another label, and count each of two outcomes in units of its typical weight. Formulas for
plain counts apply to the result, and with equal weights the counts are the plain ones.
"""

import numpy as np

from cpc._arrays import Booleans, Floats, Integers

_CELLS = 32  # of similar predictions, within which the labels' weights are compared
_ROUNDS = 50


def fit_factors(totals: Floats, rows: Floats) -> Floats:
    """Each label's factor, if a row's weight is that times a factor for its cell.

    ``totals`` and ``rows``, of shape (labels, cells), hold the summed weights and the numbers of
    rows. The fit is by iterative proportional scaling. A label that never occurs gets the largest.
    """
    seen, used = rows.any(axis=1), rows.any(axis=0)
    totals, rows = totals[np.ix_(seen, used)], rows[np.ix_(seen, used)]
    levels, factors = np.ones(used.sum()), np.ones(np.size(seen))
    for _ in range(_ROUNDS):
        factors[seen] = totals.sum(axis=1) / (rows @ levels)
        levels = totals.sum(axis=0) / (factors[seen] @ rows)
    return np.where(seen, factors / factors[seen].max(), 1.0)


def label_factors(scores: Floats, labels: Integers, weights: Floats, n_labels: int) -> Floats:
    """`fit_factors` for rows with positive weights, whose cells are quantiles of ``scores``."""
    cuts = np.sort(scores)[np.arange(1, _CELLS) * len(scores) // _CELLS]
    index = labels * _CELLS + np.searchsorted(cuts, scores)
    totals, rows = (np.bincount(index, w, n_labels * _CELLS) for w in (weights, None))
    return fit_factors(*(x.reshape(-1, _CELLS).astype(float) for x in (totals, rows)))


def class_factors(scores: Floats, labels: Integers, weights: Floats) -> Floats:
    """`label_factors` for (N, C) probabilities or logits, by the lead of the commonest class."""
    commonest = np.bincount(labels, weights).argmax()
    with np.errstate(invalid="ignore"):  # two masked logits
        lead = scores[:, commonest] - scores[:, commonest - 1]
    return label_factors(lead, labels, weights, scores.shape[1])


def outcome_terms(
    chances: Floats, happened: Booleans, weights: Floats, *, residuals: bool = False
) -> Floats:
    """What each row adds to the weighted counts of misses and of events, shape (4, 2, N).

    The four are the amount and its square, as seen and then as ``chances`` expect them. The amount
    is the row's weight, or with ``residuals`` that times the size of ``outcome - chance``.
    """
    labels = happened.astype(np.int64)
    factors = label_factors(chances, labels, weights, 2)
    expected = np.clip([1.0 - chances.astype(np.float64), chances], 1e-15, 1)
    sizes = expected[::-1] if residuals else 1.0
    amounts = factors[:, None] * (weights / factors[labels]) * sizes
    seen, expected = amounts * [~happened, happened], expected * weights * sizes
    return np.array([seen, seen * amounts, expected, expected * amounts])


def typical_amounts(sums: Floats) -> Floats:
    """Each outcome's unit, from sums of `outcome_terms`: the larger of the seen and expected."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.fmax(sums[1] / sums[0], sums[3] / sums[2]))


def share_limits(totals: Floats, units: Floats) -> tuple[Floats, Floats]:
    """Clopper and Pearson's 95% limits for the share of events, from the totals of each outcome."""
    from scipy.special import betaincinv

    misses, events = totals / units
    low = np.where(events > 0, betaincinv(events, misses + 1, 0.025), 0.0)
    high = np.where(misses > 0, betaincinv(events + 1, misses, 0.975), 1.0)
    return weighted_share(low, units), weighted_share(high, units)


def weighted_share(share: Floats, units: Floats) -> Floats:
    """From the events' share of the counts back to their share of the weight."""
    return np.asarray(share * units[1] / (share * units[1] + (1 - share) * units[0]))
