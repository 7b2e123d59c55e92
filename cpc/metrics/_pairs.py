"""Calibration of the pairwise posteriors, without ever forming the N x C x C array."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cpc._arrays import Floats, Integers
from cpc._printing import Printable
from cpc._sampling import relative
from cpc.metrics._bins import Bins, check_bins, pick, raw_weights, weighted_chunks, width_index
from cpc.metrics._stored import is_weighted, read_columns

_KINDS = ("mistakes", "true_pairs", "other_pairs")
_LOG_ZERO = -800.0  # below the logarithm of any positive float64


def _without_label(chunk: Floats, labels: Integers) -> Floats:
    """The C - 1 wrong classes of each row, in no particular order."""
    others = chunk.astype(np.float64)
    others[np.arange(len(chunk)), labels] = others[:, -1]
    return others[:, :-1]


def _for_each_pair(weights: Floats | None, chunk: Floats) -> Floats | None:
    return None if weights is None else weights.repeat(chunk.shape[1] - 1)


def pair_share(part: Floats, rest: Floats, undefined: float = 0.5) -> Floats:
    """part / (part + rest), and ``undefined`` where both are 0."""
    total = part + rest
    return np.asarray(np.divide(part, total, out=np.full(total.shape, undefined), where=total > 0))


def pairwise_ece(
    probs: ArrayLike, labels: ArrayLike, *, bins: int = 20, sample_weight: ArrayLike | None = None
) -> float:
    r"""The binned error of the pairwise posteriors, pooled over all pairs of classes.

    :math:`\beta_{ij} = p_i / (p_i + p_j)` is a forecast for the rows labelled i or j, so each
    row tests C - 1 pairs. A test's confidence is the larger of :math:`\beta_{ij}` and
    :math:`\beta_{ji}`, and it is correct if that side is the label. A tie, also of two zeros,
    is half correct. All N (C - 1) tests share the same equal-width bins, so opposite errors of
    different pairs can cancel. With two classes and no ties this is :func:`ece`, whose
    arguments it takes. With many classes most pairs are easy, and the value is small.

    Examples
    --------
    >>> round(pairwise_ece([[0.6, 0.2, 0.2]] * 4, [0, 0, 0, 0]), 4)
    0.25
    """
    bins = check_bins(bins)
    binned, given = Bins(*np.zeros((3, bins))), raw_weights(sample_weight, probs, labels)
    scaled = None if given is None else relative(given)
    for chunk, targets, weights in weighted_chunks(probs, labels, scaled):
        right = pair_share(pick(chunk, targets)[:, None], _without_label(chunk, targets)).ravel()
        confidence = np.maximum(right, 1 - right)
        correct = 0.5 + 0.5 * np.sign(right - 0.5)
        binned += Bins.of(confidence, correct, _for_each_pair(weights, chunk), bins)
    return binned.ece


@dataclass(frozen=True)
class PairwiseHistograms(Printable):
    """Counts of pairwise posteriors in equal-width bins on [0, 1]. Pool two with ``+``.

    With weights, the counts are sums of the weights as they were given.
    """

    #: The predicted class against the label, on misclassified rows.
    mistakes: tuple[float, ...]
    #: Every wrong class against the label, on all rows. Above 1/2, the pair is decided wrongly.
    true_pairs: tuple[float, ...]
    #: Every ordered pair of classes of which neither is the label. It is symmetric about 1/2.
    other_pairs: tuple[float, ...]

    @property
    def bin_edges(self) -> Floats:
        """The M + 1 edges of the bins."""
        return np.arange(len(self.mistakes) + 1) / len(self.mistakes)

    def __add__(self, other: "PairwiseHistograms") -> "PairwiseHistograms":
        if not isinstance(other, PairwiseHistograms):
            return NotImplemented
        if len(other.mistakes) != len(self.mistakes):
            raise ValueError(
                f"cannot add histograms of {len(self.mistakes)} and {len(other.mistakes)} bins; "
                "use the same bins"
            )
        sums = (np.add(getattr(self, kind), getattr(other, kind)) for kind in _KINDS)
        return PairwiseHistograms(*(tuple(counts.tolist()) for counts in sums))

    def __radd__(self, other: int) -> Self:
        return self if other == 0 else NotImplemented  # the start of sum()

    def to_dict(self) -> dict[str, Any]:
        """The counts as plain data, ready for JSON."""
        version = 2 if isinstance(self.mistakes[0], float) else 1
        return {"version": version, **{kind: list(getattr(self, kind)) for kind in _KINDS}}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Restore what ``to_dict`` saved."""
        kind = float if is_weighted(data, "PairwiseHistograms") else int
        columns = read_columns(data, "PairwiseHistograms", dict.fromkeys(_KINDS, kind))
        return cls(*(tuple(counts.tolist()) for counts in columns))

    def __str__(self) -> str:
        return (
            f"{sum(self.mistakes):,.0f} mistakes, {sum(self.true_pairs):,.0f} pairs with the label "
            f"and {sum(self.other_pairs):,.0f} without, in {len(self.mistakes)} bins"
        )


def pairwise_histograms(
    probs: ArrayLike, labels: ArrayLike, *, bins: int = 20, sample_weight: ArrayLike | None = None
) -> PairwiseHistograms:
    """Count the pairwise posteriors, as in Figures 2 and 5 of Cheng and Vasconcelos (2022).

    ``mistakes`` is their top panel and ``other_pairs`` their bottom one. A pair of zeros counts
    as 1/2. In ``other_pairs`` a value on an edge goes to the bin nearer 1/2, which keeps the
    symmetry. The arguments are those of :func:`ece`; the cost is O(N C (M + log C)).

    Examples
    --------
    >>> counts = pairwise_histograms([[0.8, 0.1, 0.1], [0.6, 0.3, 0.1]], [0, 1], bins=4)
    >>> counts.mistakes, counts.other_pairs
    ((0, 0, 1, 0), (1, 1, 1, 1))
    >>> (counts + counts).mistakes
    (0, 0, 2, 0)
    """
    bins = check_bins(bins)
    given = raw_weights(sample_weight, probs, labels)
    counts = np.zeros((3, bins), np.int64 if given is None else np.float64)
    for chunk, targets, weights in weighted_chunks(probs, labels, given):
        others = np.sort(_without_label(chunk, targets), axis=1)
        index = width_index(pair_share(others, pick(chunk, targets)[:, None]), bins)
        wrong = chunk.argmax(axis=1) != targets
        counts[0] += np.bincount(
            index[wrong, -1], None if weights is None else weights[wrong], bins
        )
        counts[1] += np.bincount(index.ravel(), _for_each_pair(weights, chunk), bins)
        counts[2] += _count_all_pairs(others, weights, bins)
    return PairwiseHistograms(*(tuple(row) for row in counts.tolist()))


def _count_all_pairs(ascending: Floats, weights: Floats | None, bins: int) -> NDArray[Any]:
    """The histogram over each sorted row's ordered pairs, by one search for each bin edge."""
    n_rows, width = ascending.shape
    with np.errstate(divide="ignore"):
        logs = np.maximum(np.log(ascending), _LOG_ZERO)
    # Shifting each row past the one before lets one search serve them all.
    keys = (logs - 2 * _LOG_ZERO * np.arange(n_rows)[:, None]).ravel()
    upper_edges = np.arange(bins // 2 + 1, bins) / bins
    gaps = np.log(upper_edges / (1 - upper_edges)) + 1e-7  # the margin outweighs the rounding
    # This is searchsorted(keys, keys - gap), but interp starts each search where the last ended.
    ranks = np.arange(1.0, len(keys) + 1)
    below = (np.interp(keys - gap, keys, ranks, left=0).astype(np.int64) for gap in gaps)
    earlier_rows, n_pairs = width * width * np.arange(n_rows), width * (width - 1) // 2
    if weights is None:
        beyond = [n_rows * n_pairs, *(each.sum() - earlier_rows.sum() for each in below)]
    else:
        by_row = (each.reshape(n_rows, width).sum(axis=1) - earlier_rows for each in below)
        beyond = [weights.sum() * n_pairs, *(weights @ each for each in by_row)]
    from_middle = (-np.diff([*beyond, 0])).clip(0)  # below 0 only by rounding
    counts = np.zeros(bins, from_middle.dtype)
    counts[bins // 2 :] = from_middle
    return counts + counts[::-1]
