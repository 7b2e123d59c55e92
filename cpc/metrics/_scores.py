"""Accuracy and the proper scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Floats, Integers, row_chunks
from cpc._printing import Printable
from cpc._sampling import Interval, finite_range, mean_interval
from cpc.metrics._bins import Booleans, class_bins, labelled_chunks, pick, top_label


def accuracy(probs: ArrayLike, labels: ArrayLike) -> float:
    """The share of rows whose most probable class (the first, in a tie) is the label.

    ``probs`` has shape (N, C) and ``labels`` shape (N,).

    Examples
    --------
    >>> accuracy([[0.9, 0.1], [0.4, 0.6]], [0, 0])
    0.5
    """
    return float(top_label(probs, labels)[1].mean())


def coverage_curve(confidence: Floats, correct: Booleans) -> tuple[Floats, Floats, Floats]:
    """Each distinct confidence, falling, the share of rows at or above it, and their accuracy."""
    thresholds, index = np.unique(-confidence, return_inverse=True)
    kept = np.bincount(index).cumsum()
    return -thresholds, kept / kept[-1], np.bincount(index, correct).cumsum() / kept


def nll(probs: ArrayLike, labels: ArrayLike) -> float:
    """Negative log-likelihood: the mean of -ln p(label), in nats.

    ``probs`` has shape (N, C) and ``labels`` shape (N,). Nothing is clipped, so a label with
    probability 0 gives ``inf``.

    Examples
    --------
    >>> round(nll([[0.5, 0.5], [0.75, 0.25]], [0, 1]), 4)
    1.0397
    """
    return float(nll_rows(probs, labels).mean())


def brier(probs: ArrayLike, labels: ArrayLike) -> float:
    """Brier score: the mean squared distance to the one-hot label, in [0, 2].

    ``probs`` has shape (N, C) and ``labels`` shape (N,). The squares are summed over all the
    classes, for two classes as well, where some libraries halve the score.

    Examples
    --------
    >>> brier([[0.75, 0.25], [0.25, 0.75]], [0, 1])
    0.125
    """
    return float(brier_rows(probs, labels).mean())


def nll_table(probs: Floats) -> Floats:
    """The log loss that each entry's class would bring, were it the label."""
    with np.errstate(divide="ignore"):
        return 0.0 - np.log(probs, dtype=np.float64)  # negating would give -0.0


def brier_table(probs: Floats, labels: Integers | None = None) -> Floats:
    """The Brier score that each entry's class would bring, or only the labels', shape (N, 1)."""
    wide = probs.astype(np.float64, copy=False)
    own = wide if labels is None else pick(wide, labels)[:, None]
    others = (np.vecdot(wide, wide)[:, None] - own**2).clip(0)
    return np.asarray(others + (1 - own) ** 2)


def nll_rows(probs: ArrayLike, labels: ArrayLike) -> Floats:
    return nll_table(np.concatenate([pick(*chunk) for chunk in labelled_chunks(probs, labels)]))


def brier_rows(probs: ArrayLike, labels: ArrayLike) -> Floats:
    return np.concatenate([brier_table(*chunk) for chunk in labelled_chunks(probs, labels)])[:, 0]


def mean_score(
    table: Callable[[Floats], Floats],
    probs: Floats,
    labels: Integers,
    groups: Integers | None = None,
    *,
    minus: Floats | None = None,
) -> Interval:
    """A mean score with its 95% interval, or its excess over the score of the model ``minus``."""
    values, lowest, highest = np.empty((3, len(labels)))
    for rows in row_chunks(*probs.shape):
        with np.errstate(invalid="ignore"):  # a class that both models rule out
            scores = table(probs[rows]) - (0 if minus is None else table(minus[rows]))
        values[rows] = pick(scores, labels[rows])
        lowest[rows], highest[rows] = finite_range(scores)
    if minus is None and (lowest == highest).all() and not values.any():
        return Interval(0.0, math.nan, math.nan, "a single mistake would make the score infinite")
    return mean_interval(values, groups, lowest=lowest, highest=highest)


@dataclass(frozen=True)
class BrierDecomposition(Printable):
    """``brier = reliability - resolution + uncertainty + within_bins``, exactly."""

    #: The score itself.
    brier: float
    #: The squared gap between forecast and frequency, or miscalibration. Lower is better.
    reliability: float
    #: How far the bins' frequencies lie from the base rates. Higher is better.
    resolution: float
    #: The score of always forecasting the base rates. No model changes it.
    uncertainty: float
    #: What binning hides; 0 if the forecasts within each bin are equal.
    within_bins: float

    def __str__(self) -> str:
        return (
            f"Brier score {self.brier:.4f} = reliability {self.reliability:.4f} "
            f"- resolution {self.resolution:.4f} + uncertainty {self.uncertainty:.4f} "
            f"{'-' if self.within_bins < -5e-5 else '+'} within bins {abs(self.within_bins):.4f}"
        )


def brier_decomposition(
    probs: ArrayLike, labels: ArrayLike, *, bins: int = 20
) -> BrierDecomposition:
    """Murphy's (1973) partition of the Brier score, for each class in turn and summed.

    Each class's probabilities go into equal-width bins. Murphy's three terms add up to the
    score only if a bin's forecasts are equal, so the remainder is reported as a fourth. The
    arguments are those of :func:`ece`.

    Examples
    --------
    >>> print(brier_decomposition([[0.75, 0.25], [0.25, 0.75]], [0, 1]))
    Brier score 0.1250 = reliability 0.1250 - resolution 0.5000 + uncertainty 0.5000
    + within bins 0.0000
    """
    binned = class_bins(probs, labels, bins)
    share, size = binned.count / binned.count.sum(axis=0), np.maximum(binned.count, 1)
    frequency = binned.correct / size
    base_rate = (share * frequency).sum(axis=0)
    reliability = float((share * binned.gaps**2).sum())
    resolution = float((share * (frequency - base_rate) ** 2).sum())
    uncertainty = float(base_rate @ (1 - base_rate))
    score = brier(probs, labels)
    remainder = score - (reliability - resolution + uncertainty)
    return BrierDecomposition(score, reliability, resolution, uncertainty, remainder)
