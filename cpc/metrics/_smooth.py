"""The calibration error that needs no bins."""

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Booleans, Floats
from cpc.metrics._bins import weighted_top

_CELLS = 2**13


def smooth_ece(
    probs: ArrayLike, labels: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    r"""The smooth top-label calibration error of Błasiok and Nakkiran (2024), in [0, 1].

    .. math:: \text{smECE}_\sigma &= \int_0^1 \Big| \frac{1}{N} \sum_n k_n(t) \, e_n \Big| \, dt \\
        k_n(t) &= K_\sigma(t, \text{conf}_n) \\ e_n &= \text{correct}_n - \text{conf}_n

    :math:`K_\sigma` is a Gaussian reflected at 0 and 1, and the bandwidth is the one at which
    :math:`\text{smECE}_\sigma = \sigma`, so there is nothing to choose. The integral is taken on
    a grid of 8,192 cells. The arguments are those of :func:`ece`.

    Examples
    --------
    >>> round(smooth_ece([[0.9, 0.1]] * 4, [0, 0, 0, 1]), 4)
    0.15
    """
    return smooth_top(*weighted_top(probs, labels, sample_weight))


def smooth_top(confidence: Floats, correct: Booleans, weights: Floats | None = None) -> float:
    residual = np.subtract(correct, confidence, dtype=np.float64)
    residual = residual / len(correct) if weights is None else residual * (weights / weights.sum())
    position = np.multiply(confidence, _CELLS, dtype=np.float64)
    left = position.astype(np.int64)
    to_right = residual * (position - left)
    # Reflection at both ends is smoothing on a circle of length 2 that holds a mirror image.
    circle = np.bincount(left, residual - to_right, 2 * _CELLS)
    circle += np.bincount(left + 1, to_right, 2 * _CELLS)
    spectrum = 2 * np.fft.rfft(circle).real
    frequency = np.pi * np.arange(len(spectrum))

    def error(bandwidth: float) -> float:
        damping = np.exp(-np.minimum(0.5 * (bandwidth * frequency) ** 2, 200))
        return float(np.abs(np.fft.irfft(spectrum * damping)).sum() / 2)

    low, high = 0.0, 1.0
    for _ in range(24):  # the error falls as the bandwidth grows, so they cross once
        middle = (low + high) / 2
        low, high = (middle, high) if error(middle) > middle else (low, middle)
    return min(error(high), 1.0)
