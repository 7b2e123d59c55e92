"""Binned calibration errors."""

import numpy as np
from numpy.typing import ArrayLike

from cpc.metrics._bins import Binning, Bins, check_bins, class_bins, weighted_top


def ece(
    probs: ArrayLike,
    labels: ArrayLike,
    *,
    bins: int = 20,
    binning: Binning = "width",
    sample_weight: ArrayLike | None = None,
) -> float:
    r"""Expected calibration error of the predicted class, in [0, 1].

    .. math:: \sum_m \frac{|B_m|}{N} |\text{acc}(B_m) - \text{conf}(B_m)|

    This is equation 21 of Cheng and Vasconcelos (2022). It is the top-label error for two
    classes as well. Sampling noise alone makes it positive: see :func:`ece_uncertainty`.

    Parameters
    ----------
    probs : array or tensor, shape (N, C)
        Predicted probabilities, not logits. The first of tied classes is the prediction.
    labels : array or tensor, shape (N,)
        True classes, from 0 to C - 1, or by name if ``probs`` is a DataFrame that names them.
    bins : int
        The number M of bins, at most 10,000.
    binning : "width" or "mass"
        Bins ((m - 1) / M, m / M], or bins with equally many rows. Equal confidences always
        share a bin, so ties leave fewer, unequal bins.
    sample_weight : array, shape (N,), optional
        How much of the population each row stands for, as in a survey or a case-control sample.
        Only the ratios matter, and a weight of 0 drops its row.

    Examples
    --------
    >>> probs = [[0.9, 0.1], [0.9, 0.1], [0.4, 0.6], [0.4, 0.6]]
    >>> round(ece(probs, [0, 0, 0, 1]), 4)
    0.1
    """
    return Bins.of(*weighted_top(probs, labels, sample_weight), check_bins(bins), binning).ece


def ace(
    probs: ArrayLike,
    labels: ArrayLike,
    *,
    bins: int = 20,
    skip_empty: bool = False,
    sample_weight: ArrayLike | None = None,
) -> float:
    r"""Average calibration error, which gives every equal-width bin the same weight.

    .. math:: \frac{1}{M} \sum_m |\text{acc}(B_m) - \text{conf}(B_m)|

    This is equation 22 of Cheng and Vasconcelos (2022), with an empty bin counted as 0.
    ``skip_empty=True`` averages over the occupied bins only. The *adaptive* calibration error,
    which shares the acronym, uses equal-mass bins: see :func:`ece`, also for the arguments.

    Examples
    --------
    >>> probs = [[0.9, 0.1], [0.9, 0.1], [0.4, 0.6], [0.4, 0.6]]
    >>> round(ace(probs, [0, 0, 0, 1]), 4), round(ace(probs, [0, 0, 0, 1], skip_empty=True), 4)
    (0.01, 0.1)
    """
    binned = Bins.of(*weighted_top(probs, labels, sample_weight), check_bins(bins))
    return float(binned.gaps.sum() / (np.count_nonzero(binned.count) if skip_empty else bins))


def mce(
    probs: ArrayLike,
    labels: ArrayLike,
    *,
    bins: int = 20,
    binning: Binning = "width",
    sample_weight: ArrayLike | None = None,
) -> float:
    """Maximum calibration error: the largest gap between accuracy and confidence in a bin.

    A bin with one row can decide it, which ``binning="mass"`` prevents. The arguments are
    those of :func:`ece`.

    Examples
    --------
    >>> round(mce([[0.9, 0.1], [0.4, 0.6]], [0, 0]), 4)
    0.6
    """
    return float(
        Bins.of(*weighted_top(probs, labels, sample_weight), check_bins(bins), binning).gaps.max()
    )


def classwise_ece(
    probs: ArrayLike, labels: ArrayLike, *, bins: int = 20, sample_weight: ArrayLike | None = None
) -> float:
    """The ECE of each class's probability against the rest, averaged over all C classes.

    A class that never occurs counts too. The bins have equal width, and a probability of 0
    joins the first. The arguments are those of :func:`ece`.

    Examples
    --------
    >>> round(classwise_ece([[1.0, 0.0], [0.875, 0.125]], [1, 0], bins=4), 4)
    0.4375
    """
    return class_bins(probs, labels, bins, sample_weight).ece
