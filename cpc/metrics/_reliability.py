"""The sums behind a reliability diagram, accumulated in constant memory."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Booleans, Floats, Integers, check_weights
from cpc._labels import check_same_rows
from cpc._printing import Printable
from cpc._weighted_counts import fit_factors, share_limits
from cpc.metrics._bins import Bins, check_bins, check_top, top_label, width_index
from cpc.metrics._noise import noise_floor
from cpc.metrics._stored import is_weighted, read_columns

_WEIGHT_KEYS = ("wrong_weight", "correct_weight", "wrong_squares", "correct_squares")
_WEIGHT_LIMIT = 1e100  # sums of squared weights must neither overflow nor vanish


class Reliability(Printable):
    """Accumulates top-label calibration in equal-width bins, a few numbers a bin.

    The results do not depend on the order of the rows or on their split into batches, beyond
    float64 rounding. A batch that is refused changes nothing. Weights must be on one scale in all
    batches, and a batch without them has weights of 1.

    Parameters
    ----------
    bins : int
        The number M of bins ((m - 1) / M, m / M], at most 10,000.

    Examples
    --------
    >>> reliability = Reliability(bins=10)
    >>> _ = reliability.update([[0.9, 0.1], [0.2, 0.8]], [0, 0])
    >>> _ = reliability.update_top([0.9, 0.8], [True, True])
    >>> print(reliability)
    4 rows in 10 bins: accuracy 75.00%, confidence 85.00%, ECE 20.00% (noise floor 20.90%)
    >>> Reliability.from_dict(reliability.to_dict()) == reliability
    True
    """

    def __init__(self, bins: int = 20) -> None:
        # For the wrong and the right rows of each bin: their number, weights and squared weights.
        self._tally = np.zeros((3, 2, check_bins(bins)))
        self._confidence = np.zeros(bins)
        self._variance = np.zeros(bins)  # of the number correct, if the model is calibrated

    def update(
        self, probs: ArrayLike, labels: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows of probabilities, shape (N, C), with their labels, and return ``self``."""
        check_same_rows(probs=probs, labels=labels, sample_weight=sample_weight)
        return self._add(*top_label(probs, labels, allow_empty=True), sample_weight)

    def update_top(
        self, confidence: ArrayLike, correct: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add confidences, shape (N,), and whether each was right, and return ``self``.

        Any probability and its outcome will do, such as those of one class.
        """
        check_same_rows(confidence=confidence, correct=correct, sample_weight=sample_weight)
        return self._add(*check_top(confidence, correct, allow_empty=True), sample_weight)

    def _add(self, confidence: Floats, correct: Booleans, sample_weight: ArrayLike | None) -> Self:
        weights = check_weights(sample_weight, len(correct), allow_empty=True)
        index, wide = width_index(confidence, self.bins), confidence.astype(np.float64, copy=False)
        cells, size = index + self.bins * correct, 2 * self.bins
        if weights is None:
            promised = wide
            self._tally += np.bincount(cells, minlength=size).reshape(2, -1)
        else:
            if weights.any() and not 1 / _WEIGHT_LIMIT < weights.max() < _WEIGHT_LIMIT:
                raise ValueError(f"sample_weight reaches {weights.max():g}; scale it nearer to 1")
            promised, powers = weights * wide, (np.sign(weights), weights, weights**2)
            self._tally += [np.bincount(cells, power, size).reshape(2, -1) for power in powers]
        self._confidence += np.bincount(index, promised, self.bins)
        self._variance += np.bincount(index, promised * (1 - wide), self.bins)
        return self

    def merge(self, other: "Reliability") -> Self:
        """Add the rows of another accumulator, such as a worker's, and return ``self``."""
        if not isinstance(other, Reliability):
            raise TypeError(
                f"other must be a Reliability, got {type(other).__name__}; "
                "load saved sums with Reliability.from_dict"
            )
        if other.bins != self.bins:
            raise ValueError(f"other has {other.bins} bins, not {self.bins}; use the same bins")
        self._tally += other._tally
        self._confidence += other._confidence
        self._variance += other._variance
        return self

    @property
    def bins(self) -> int:
        """The number of bins."""
        return len(self._confidence)

    @property
    def n(self) -> int:
        """The number of rows so far."""
        return int(self._tally[0].sum())

    @property
    def accuracy(self) -> float:
        """The share of correct predictions."""
        return float(self._filled.correct.sum() / self._sums.count.sum())

    @property
    def confidence(self) -> float:
        """The mean confidence; above the accuracy, the model is overconfident."""
        return float(self._filled.confidence.sum() / self._sums.count.sum())

    @property
    def ece(self) -> float:
        """The expected calibration error."""
        return self._filled.ece

    @property
    def ace(self) -> float:
        """The average calibration error, in which an empty bin counts as 0."""
        return float(self._filled.gaps.mean())

    @property
    def mce(self) -> float:
        """The largest gap between accuracy and confidence in any bin."""
        return float(self._filled.gaps.max())

    @property
    def floor(self) -> float:
        """The mean ECE of a calibrated model with these confidences, for independent rows."""
        sums, (wrong, right) = self._filled, self._units
        return noise_floor(
            sums, self._variance, right + sums.mean(sums.confidence) * (wrong - right)
        )

    @property
    def bin_edges(self) -> Floats:
        """The M + 1 edges of the bins."""
        return np.arange(self.bins + 1) / self.bins

    @property
    def bin_count(self) -> Integers:
        """The number of rows in each bin, whatever their weights."""
        return np.asarray(self._tally[0].sum(axis=0), np.int64)

    @property
    def bin_accuracy(self) -> Floats:
        """The accuracy in each bin, NaN where it is empty."""
        return self._sums.mean(self._sums.correct, np.nan)

    @property
    def bin_confidence(self) -> Floats:
        """The mean confidence in each bin, NaN where it is empty."""
        return self._sums.mean(self._confidence, np.nan)

    def bin_intervals(self) -> tuple[Floats, Floats]:
        """The lower and upper 95% Clopper-Pearson limits of the accuracy in each bin.

        They assume independent rows, and are approximate with weights. An empty bin gets [0, 1].
        """
        return share_limits(self._tally[1], self._units)

    def to_dict(self) -> dict[str, Any]:
        """The sums as plain data, ready for JSON."""
        data = {
            "version": 1,
            "count": self.bin_count.tolist(),
            "correct": self._tally[0, 1].astype(np.int64).tolist(),
            "confidence": self._confidence.tolist(),
            "variance": self._variance.tolist(),
        }
        if (self._tally != self._tally[0]).any():
            weights = self._tally[1:].reshape(4, -1).tolist()
            data |= {"version": 2, **dict(zip(_WEIGHT_KEYS, weights, strict=True))}
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Restore what ``to_dict`` saved."""
        columns = {"count": int, "correct": int, "confidence": float, "variance": float}
        if is_weighted(data, "Reliability"):
            columns |= dict.fromkeys(_WEIGHT_KEYS, float)
        count, correct, confidence, variance, *weights = read_columns(data, "Reliability", columns)
        restored, rows = cls(len(count)), [count - correct, correct]
        restored._tally[:] = np.reshape(rows + (weights or 2 * rows), (3, 2, -1))
        restored._confidence, restored._variance = confidence, variance
        excess = np.maximum(confidence, variance) > restored._sums.count * (1 + 1e-9)
        excess |= (np.sign(restored._tally) != (restored._tally[1] > 0)).any(axis=(0, 1))
        if excess.any():
            raise ValueError(
                f"data has sums above the count in bin {np.argmax(excess)}; "
                "pass what Reliability.to_dict() returned"
            )
        return restored

    @property
    def _sums(self) -> Bins:
        return Bins(self._tally[1].sum(axis=0), self._tally[1, 1], self._confidence)

    @property
    def _units(self) -> Floats:
        """The typical weight of a wrong and of a right row in each bin, even if it has none."""
        rows, totals, squares = self._tally
        if (self._tally == rows).all():
            return np.ones_like(rows)
        factors = fit_factors(totals, rows)[:, None]
        with np.errstate(invalid="ignore"):
            levels = (squares / factors**2).sum(axis=0) / (totals / factors).sum(axis=0)
            return np.asarray(np.nan_to_num(np.fmax(squares / totals, factors * levels), nan=1))

    @property
    def _filled(self) -> Bins:
        if not self.n:
            raise ValueError("this Reliability has no rows yet; call update() first")
        return self._sums

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reliability) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"<Reliability of {self.n:,} rows in {self.bins} bins>"

    def __str__(self) -> str:
        size = f"{self.n:,} rows in {self.bins} bins"
        if not self.n:
            return size
        return (
            f"{size}: accuracy {self.accuracy:.2%}, confidence {self.confidence:.2%}, "
            f"ECE {self.ece:.2%} (noise floor {self.floor:.2%})"
        )
