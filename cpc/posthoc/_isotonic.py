"""Isotonic regression, for two classes: the best rising function of the log-odds."""

import numpy as np

from cpc._arrays import Floats, Integers


def _log_odds(logits: Floats) -> Floats:
    return np.clip(logits[:, 1].astype(np.float64) - logits[:, 0], -1e30, 1e30)


def fit(logits: Floats, labels: Integers, weights: Floats) -> Floats:
    """The log-odds at both ends of each level stretch, and below them the rate of class 1."""
    from scipy.optimize import isotonic_regression

    scores, tie = np.unique(_log_odds(logits), return_inverse=True)
    totals = np.bincount(tie, weights)
    found = isotonic_regression(np.bincount(tie, weights * labels) / totals, weights=totals)
    ends = np.union1d(found.blocks[:-1], found.blocks[1:] - 1)
    # A stretch without a mistake has not shown that mistakes are impossible.
    margin = 0.5 / (weights.sum() + 1)
    return np.array([scores[ends], found.x[ends].clip(margin, 1 - margin)])


def apply(logits: Floats, curve: Floats) -> Floats:
    rate = np.interp(_log_odds(logits), *curve)
    return np.log(np.column_stack([1 - rate, rate]))


def is_valid(curve: Floats, n_classes: int) -> bool:
    shaped = n_classes == 2 and curve.ndim == 2 and len(curve) == 2 and curve.size > 0
    return bool(shaped and (np.diff(curve) >= 0).all() and 0 < curve[1, 0] <= curve[1, -1] < 1)
