"""From rows to (confidence, correct) pairs, and from those to bins."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import (
    Booleans,
    Floats,
    Integers,
    as_floats,
    as_matrix,
    as_numpy,
    check_count,
    check_weights,
    checked_chunks,
    is_probability,
)
from cpc._labels import check_same_rows, match_labels
from cpc._sampling import relative, weighted_rows

Binning = Literal["width", "mass"]
Top = tuple[Floats, Booleans]  # each row's confidence, and whether it is right


def check_bins(bins: int) -> int:
    return check_count(bins, "bins", most=10_000)


def labelled_chunks(
    probs: ArrayLike, labels: ArrayLike, name: str = "probs", *, allow_empty: bool = False
) -> Iterator[tuple[Floats, Integers]]:
    """Yield validated rows with their labels, a cache-sized chunk at a time."""
    matrix = as_matrix(probs, name, allow_empty=allow_empty)
    targets = match_labels(labels, probs)
    for rows, chunk in checked_chunks(matrix, name):
        yield chunk, targets[rows]


def raw_weights(
    sample_weight: ArrayLike | None, probs: ArrayLike, labels: ArrayLike
) -> Floats | None:
    """The weights of the rows of ``probs``, on the scale that they came in."""
    if sample_weight is None:
        return None
    check_same_rows(probs=probs, labels=labels, sample_weight=sample_weight)
    return check_weights(sample_weight, len(as_matrix(probs, "probs")))


def weighted_chunks(
    probs: ArrayLike, labels: ArrayLike, weights: Floats | None
) -> Iterator[tuple[Floats, Integers, Floats | None]]:
    """`labelled_chunks`, each with its rows' weights."""
    start = 0
    for chunk, targets in labelled_chunks(probs, labels):
        yield chunk, targets, None if weights is None else weights[start : start + len(chunk)]
        start += len(chunk)


def pick(chunk: Floats, columns: Integers) -> Floats:
    """One entry of each row. A flat index is several times faster than a pair of indices."""
    return chunk.ravel().take(np.arange(0, chunk.size, chunk.shape[1]) + columns)


def top_label(
    probs: ArrayLike, labels: ArrayLike, name: str = "probs", *, allow_empty: bool = False
) -> Top:
    """Each row's confidence, and whether it is right. The first of tied classes is predicted."""
    confidence: list[Floats] = [np.empty(0, np.float32)]
    correct = [np.empty(0, np.bool_)]
    for chunk, targets in labelled_chunks(probs, labels, name, allow_empty=allow_empty):
        predicted = chunk.argmax(axis=1)
        confidence.append(pick(chunk, predicted))
        correct.append(predicted == targets)
    return np.concatenate(confidence), np.concatenate(correct)


def weighted_top(
    probs: ArrayLike, labels: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Floats, Booleans, Floats | None]:
    """`top_label` and the weights, for the rows whose weight is not 0."""
    top, given = top_label(probs, labels), raw_weights(sample_weight, probs, labels)
    weights, _, confidence, correct = weighted_rows(given, None, *top)
    return confidence, correct, weights


def check_top(
    confidence: ArrayLike,
    correct: ArrayLike,
    *,
    names: tuple[str, str] = ("confidence", "correct"),
    allow_empty: bool = False,
) -> Top:
    """Return (N,) probabilities in [0, 1], and whether each came true."""
    first, second = names
    check_same_rows(**{first: confidence, second: correct})
    values, outcomes = as_floats(confidence, first), as_numpy(correct, second)
    if values.ndim != 1:
        raise ValueError(
            f"{first} must have shape (rows,), got {values.shape}; pass one probability a row, "
            "such as one class's column. Full rows go to ece_uncertainty() or Reliability.update()"
        )
    if not len(values) and not allow_empty:
        raise ValueError(f"{first} has no rows; pass at least one")
    if not (inside := is_probability(values)).all():
        row = np.argmin(inside)
        raise ValueError(f"{first} row {row} is {values[row]:.6g}; pass probabilities from 0 to 1")
    remedy = "pass True or False for each row, such as labels == the class that is predicted"
    if outcomes.shape != values.shape:
        raise ValueError(f"{second} must have shape {values.shape}, got {outcomes.shape}; {remedy}")
    if outcomes.size and isinstance(outcomes[0], str):
        raise TypeError(f"{second} holds names, such as {str(outcomes[0])!r}; {remedy}")
    outcomes = as_floats(correct, second)
    if (other := (outcomes != 0) & (outcomes != 1)).any():
        row = np.argmax(other)
        raise ValueError(f"{second} row {row} is {outcomes[row]:g}; {remedy}")
    return values.clip(0, 1), np.asarray(outcomes == 1)


def width_index(values: Floats, bins: int) -> Integers:
    """The index of the bin ((m - 1) / M, m / M] of each value; 0 joins the first bin."""
    # 0.55 has no exact binary form and 0.55 * 20 > 11, yet it belongs to (0.50, 0.55].
    rounding = 2.0**-24 if values.dtype == np.float32 else 1e-14
    scaled = np.multiply(values, bins * (1 - rounding), dtype=np.float64)
    return np.asarray(scaled.astype(np.int64))


def bin_index(
    values: Floats, bins: int, binning: Binning, weights: Floats | None = None
) -> Integers:
    if binning == "width":
        return width_index(values, bins)
    if binning != "mass":
        raise ValueError(f"binning must be 'width' or 'mass', got {binning!r}")
    # Cutting at values, not at positions, keeps ties together and so ignores the row order.
    if weights is None:
        last_of_bin = -(-np.arange(1, bins) * len(values) // bins) - 1
        return np.searchsorted(np.sort(values)[last_of_bin], values)
    order = np.argsort(values)
    mass = weights[order].cumsum()
    last_of_bin = np.searchsorted(mass / mass[-1], np.arange(1, bins) / bins - 1e-10)
    return np.searchsorted(values[order[last_of_bin]], values)


@dataclass(frozen=True)
class Bins:
    """Each bin's number of forecasts, of those that came true, and the sum of their confidences.

    With weights, each forecast counts by its weight.
    """

    count: Floats
    correct: Floats
    confidence: Floats

    @classmethod
    def of(
        cls,
        confidence: Floats,
        correct: Booleans | Floats,
        weights: Floats | None,
        bins: int,
        binning: Binning = "width",
    ) -> "Bins":
        index = bin_index(confidence, bins, binning, weights)
        parts = (x if weights is None else weights * x for x in (correct, confidence))
        return cls(*(np.bincount(index, x, bins).astype(float) for x in (weights, *parts)))

    def __add__(self, other: "Bins") -> "Bins":
        return Bins(
            self.count + other.count,
            self.correct + other.correct,
            self.confidence + other.confidence,
        )

    def mean(self, totals: Floats, empty: float = 0.0) -> Floats:
        """Each bin's total over its count."""
        means = np.full(totals.shape, empty)
        return np.asarray(np.divide(totals, self.count, out=means, where=self.count > 0))

    @property
    def gaps(self) -> Floats:
        """The distance between accuracy and mean confidence in each bin; 0 where it is empty."""
        return np.abs(self.mean(self.correct) - self.mean(self.confidence))

    @property
    def ece(self) -> float:
        share = self.count / self.count.sum()
        return float((share * self.gaps).sum())


def class_bins(
    probs: ArrayLike, labels: ArrayLike, bins: int, sample_weight: ArrayLike | None
) -> Bins:
    """Each class's probability against whether it is the label, in bins of shape (M, C)."""
    bins, (n_rows, n_classes) = check_bins(bins), as_matrix(probs, "probs").shape
    given = raw_weights(sample_weight, probs, labels)
    scaled = None if given is None else relative(given)
    count, correct, confidence = np.zeros((3, bins, n_classes))
    totals = np.zeros(n_classes)
    for chunk, targets, weights in weighted_chunks(probs, labels, scaled):
        # Most of a wide row lies in the first bin, which is found last, as what is left over.
        totals += chunk.sum(axis=0, dtype=np.float64) if weights is None else weights @ chunk
        large = np.flatnonzero(chunk > 0.99 / bins)
        values = chunk.ravel()[large]
        cells = width_index(values, bins) * n_classes + large % n_classes
        each = 1.0 if weights is None else weights[large // n_classes]
        np.add.at(count.ravel(), cells, each)
        np.add.at(confidence.ravel(), cells, np.multiply(values, each, dtype=np.float64))
        true_cells = width_index(pick(chunk, targets), bins) * n_classes + targets
        np.add.at(correct.ravel(), true_cells, 1.0 if weights is None else weights)
    count[0] = ((n_rows if scaled is None else scaled.sum()) - count[1:].sum(axis=0)).clip(0)
    confidence[0] = totals - confidence[1:].sum(axis=0)
    return Bins(count, correct, confidence)
