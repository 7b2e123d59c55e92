"""Accuracy and the proper scores."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Booleans, Floats, Integers, row_chunks
from cpc._printing import Printable
from cpc._sampling import Interval, finite_range, mean_interval, weighted_mean, weighted_rows
from cpc._weighted_counts import class_factors
from cpc.metrics._bins import class_bins, labelled_chunks, pick, raw_weights, weighted_top


def accuracy(
    probs: ArrayLike, labels: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The share of rows whose most probable class (the first, in a tie) is the label.

    The arguments are those of :func:`ece`.

    Examples
    --------
    >>> accuracy([[0.9, 0.1], [0.4, 0.6]], [0, 0])
    0.5
    """
    _, correct, weights = weighted_top(probs, labels, sample_weight)
    return float(np.average(correct, weights=weights))


def aurc(probs: ArrayLike, labels: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The area under the risk-coverage curve, in [0, 1]. Lower is better.

    Take each row's confidence in turn as a threshold, and find the rate of mistakes among the rows
    at or above it. This is the mean of those rates. Tied rows are kept or referred together, so a
    constant confidence scores the overall rate of mistakes. The arguments are those of :func:`ece`.

    Examples
    --------
    >>> aurc([[0.9, 0.1], [0.4, 0.6]], [0, 0])
    0.25
    """
    _, kept, right = coverage_curve(*weighted_top(probs, labels, sample_weight))
    return float(np.diff(kept, prepend=0) @ (1 - right))


def coverage_curve(
    confidence: Floats, correct: Booleans, weights: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """Each distinct confidence, falling, the share of rows at or above it, and their accuracy."""
    thresholds, index = np.unique(-confidence, return_inverse=True)
    kept = np.bincount(index, weights).cumsum()
    right = np.bincount(index, correct if weights is None else weights * correct).cumsum()
    return -thresholds, kept / kept[-1], right / kept


def nll(probs: ArrayLike, labels: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Negative log-likelihood: the mean of -ln p(label), in nats.

    The arguments are those of :func:`ece`. Nothing is clipped, so a label with probability 0
    gives ``inf``.

    Examples
    --------
    >>> round(nll([[0.5, 0.5], [0.75, 0.25]], [0, 1]), 4)
    1.0397
    """
    return weighted_mean(nll_rows(probs, labels), raw_weights(sample_weight, probs, labels))


def brier(probs: ArrayLike, labels: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Brier score: the mean squared distance to the one-hot label, in [0, 2].

    The arguments are those of :func:`ece`. The squares are summed over all the classes, for
    two classes as well, where some libraries halve the score.

    Examples
    --------
    >>> brier([[0.75, 0.25], [0.25, 0.75]], [0, 1])
    0.125
    """
    return weighted_mean(brier_rows(probs, labels), raw_weights(sample_weight, probs, labels))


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
    weights: Floats | None = None,
) -> Interval:
    """A mean score with its 95% interval, or its excess over the score of the model ``minus``."""
    weights, groups, probs, labels, minus = weighted_rows(weights, groups, probs, labels, minus)

    def tables() -> Iterator[tuple[slice, Floats]]:
        for rows in row_chunks(*probs.shape):
            with np.errstate(invalid="ignore"):  # a class that both models rule out
                scores = table(probs[rows]) - (0 if minus is None else table(minus[rows]))
            yield rows, scores

    values, lowest, highest = np.empty((3, len(labels)))
    for rows, scores in tables():
        values[rows] = pick(scores, labels[rows])
        lowest[rows], highest[rows] = finite_range(scores)
    if minus is None and (lowest == highest).all() and not values.any():
        return Interval(0.0, math.nan, math.nan, "a single mistake would make the score infinite")
    if weights is not None and np.isfinite(values).all():
        # With another label a row would have had another weight, which scales its pull on the mean.
        mean, factors = weighted_mean(values, weights), class_factors(probs, labels, weights)
        for rows, scores in tables():
            pulls = (scores - mean) * (factors / factors[labels[rows], None])
            lowest[rows], highest[rows] = finite_range(mean + pulls)
    return mean_interval(values, groups, lowest=lowest, highest=highest, weights=weights)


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
    probs: ArrayLike, labels: ArrayLike, *, bins: int = 20, sample_weight: ArrayLike | None = None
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
    binned = class_bins(probs, labels, bins, sample_weight)
    share, frequency = binned.count / binned.count.sum(axis=0), binned.mean(binned.correct)
    base_rate = (share * frequency).sum(axis=0)
    reliability = float((share * binned.gaps**2).sum())
    resolution = float((share * (frequency - base_rate) ** 2).sum())
    uncertainty = float(base_rate @ (1 - base_rate))
    score = brier(probs, labels, sample_weight=sample_weight)
    remainder = score - (reliability - resolution + uncertainty)
    return BrierDecomposition(score, reliability, resolution, uncertainty, remainder)
