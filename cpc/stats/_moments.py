"""The mean and variance of a total score when the labels are drawn from a model."""

import math
from dataclasses import dataclass

import numpy as np

from cpc._arrays import Floats, Integers
from cpc._sampling import clustered_variance, finite_range
from cpc.stats._inputs import blocks, row_sums

_ROUNDING = 1e-12  # in one row's score


@dataclass(frozen=True)
class Moments:
    """Each row's mean, and the totals of the second and third absolute central moments.

    Renormalising a row only adds a constant to its scores. ``shifts`` holds those constants, which
    the means include, so that no table need be divided and no second pass made.
    """

    means: Floats
    shifts: Floats
    variance: float
    third: float

    @property
    def rho(self) -> float:
        """The Lyapunov ratio, which bounds the error of the normal approximation."""
        if np.isinf(self.means).any():
            return math.inf
        if self.variance <= len(self.means) * _ROUNDING**2:
            return 0.0  # the total is a constant, so there is nothing to approximate
        return float(self.third / self.variance**1.5)

    def std(self, scores: Floats, groups: Integers | None) -> tuple[float, float]:
        """The standard deviation of the total, and the factor by which groups raised its square.

        Groups may only raise it: a confident model that happens to make no mistake has tiny
        residuals, and trusting those alone would reject it.
        """
        if groups is None or not np.isfinite(scores).all():
            return math.sqrt(self.variance), math.nan
        clustered = float(clustered_variance(scores - self.means, groups))
        variance = max(self.variance, clustered)
        return math.sqrt(variance), variance / self.variance if self.variance else 1.0


def score_table(model: Floats, other: Floats | None) -> Floats:
    """``ln model``, or ``ln(other / model)``. Cells that the model rules out are merely finite."""
    if model.min() == 0:
        ruled_out = model == 0
        model = model + ruled_out
        other = None if other is None else other + ruled_out
    if other is None:
        return np.log(model)
    with np.errstate(divide="ignore", over="raise"):
        try:
            ratios = other / model
        except FloatingPointError:  # a probability below 1e-308
            return np.log(other) - np.log(model)
        return np.log(ratios, out=ratios)


def score_moments(model: Floats, other: Floats | None = None) -> Moments:
    """The moments of :func:`score_table` at labels drawn from ``model``."""
    means, shifts, variances, thirds = np.empty((4, len(model)))
    with np.errstate(invalid="ignore"):  # an infinite mean leaves NaN for the rest
        for rows in blocks(model):
            weights = model[rows].astype(np.float64)
            others = None if other is None else other[rows].astype(np.float64, copy=False)
            totals = row_sums(weights)
            shifts[rows] = np.log(1 / totals if others is None else totals / row_sums(others))
            scores = score_table(weights, others)
            centres = np.vecdot(weights, scores) / totals
            means[rows] = centres + shifts[rows]
            scores -= centres[:, None]
            np.abs(scores, out=scores)
            weights *= scores
            variances[rows] = np.vecdot(weights, scores) / totals
            weights *= scores
            thirds[rows] = np.vecdot(weights, scores) / totals
    return Moments(means, shifts, float(variances.sum()), float(thirds.sum()))


def log_ratio_range(reference: Floats, model: Floats, factors: Floats | None = None) -> Floats:
    """The least and the most that ``ln(reference / model)`` could be in each row, shape (2, N).

    Each class's value is first multiplied by its entry in ``factors``.
    """
    with np.errstate(all="ignore"):
        tables = (np.log(reference[n] / model[n]) for n in blocks(model))
        return np.hstack([finite_range(x if factors is None else x * factors) for x in tables])


def normal_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def z_test(excess: float, std: float, n_rows: int, *, two_sided: bool) -> tuple[float, float]:
    """The z statistic and its p-value, also where the null leaves the total no room to vary."""
    if math.isnan(std):
        return math.nan, math.nan
    if math.isinf(excess):
        z = excess
    elif std <= math.sqrt(n_rows) * _ROUNDING:
        if abs(excess) <= n_rows * _ROUNDING:
            return 0.0, 1.0
        z = math.copysign(math.inf, excess)
    else:
        z = excess / std
    return z, 2 * normal_tail(abs(z)) if two_sided else normal_tail(z)
