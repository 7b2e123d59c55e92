"""How a total varies from one test set to the next: with groups, weights and rare events.

A sample that happens to lack the rare, costly rows shows a small variance just when its mean is
furthest off. So where few rows carry the variance, we add one such row that was not seen and use
a gamma tail, as Fay and Feuer (1997) do for rates. For a count that is the exact Poisson limit.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Floats, Integers, check_groups, check_weights

# Above this third moment over variance**1.5, a total is not taken for normal. It is the value
# for 25 equal events; benchmarks/error_rates.py measures the error rates that follow.
MAX_SKEW = 0.2
FOLDS = 5
FEW_GROUPS = 20  # with fewer, a clustered variance is itself too uncertain to rely on


def draw_folds(groups: Integers, seed: int) -> Integers:
    """Each row's fold. A fold holds whole groups."""
    return np.random.default_rng(seed).permutation(int(groups.max()) + 1)[groups] % FOLDS


def monte_carlo_pvalue(draws: Floats, observed: float) -> float:
    """The upper tail, which counts the observation as a draw and so is never 0."""
    tie = 1e-9 * max(1.0, abs(observed)) if math.isfinite(observed) else 0.0
    return (1 + int(np.count_nonzero(draws >= observed - tie))) / (len(draws) + 1)


def relative(weights: Floats) -> Floats:
    """Weights on the scale where the positive ones average 1."""
    scaled = weights / weights.max()  # first, so that no sum overflows
    return np.asarray(scaled * (np.count_nonzero(scaled) / scaled.sum()))


def weighted_rows(weights: Floats | None, groups: Integers | None, *arrays: Any) -> tuple[Any, ...]:
    """The arguments again, without the rows of weight 0, and with weights that average 1.

    Equal weights come back as None, since they say nothing. A scalar stands for every row.
    """
    if weights is None:
        return None, groups, *arrays
    weights = relative(weights)
    if not (kept := weights > 0).all():
        weights, arrays = weights[kept], tuple(x[kept] if np.ndim(x) else x for x in arrays)
        groups = None if groups is None else np.unique(groups[kept], return_inverse=True)[1]
    return None if weights.min() == weights.max() else weights, groups, *arrays


def check_design(
    sample_weight: ArrayLike | None, groups: ArrayLike | None, *arrays: Any
) -> tuple[Any, ...]:
    """`weighted_rows` for the weights and groups that a user gave."""
    n_rows = len(arrays[0])
    codes = None if groups is None else check_groups(groups, n_rows)
    weights, codes, *kept = weighted_rows(check_weights(sample_weight, n_rows), codes, *arrays)
    if codes is not None and not codes.any():
        raise ValueError("sample_weight is zero in all but one group; at least two are needed")
    return weights, codes, *kept


def weighted_mean(values: Any, weights: Floats | None) -> float:
    """The mean, in which a row of weight 0 has no part even if it is infinite."""
    weights, _, values = weighted_rows(weights, None, values)
    return float(np.average(values, weights=weights))


def deviations(values: Any, weights: Floats | None) -> Floats:
    """What each row adds to the error of a total, for weights that average 1."""
    centred = values - np.average(values, weights=weights)
    return np.asarray(centred if weights is None else weights * centred)


def group_totals(values: Any, groups: Integers | None) -> Any:
    """Sum a vector, or a dense or sparse matrix, over the rows of each group."""
    if groups is None:
        return values
    from scipy.sparse import csc_array

    return csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1))) @ values


def clustered_variance(residuals: Any, groups: Integers | None) -> Any:
    """The variance of the total of residuals with mean 0; for a matrix, its columns' covariance."""
    totals = group_totals(residuals, groups)
    return totals.T @ totals


def standard_error(
    values: Floats, groups: Integers | None = None, weights: Floats | None = None
) -> tuple[float, int]:
    """That of the total of ``values``, whose mean is not known, and its degrees of freedom.

    With weights it is the sandwich estimate, for the total under `relative` weights.
    """
    weights, groups, values = weighted_rows(weights, groups, values)
    df = len(values) - 1 if groups is None else int(groups.max())
    return math.sqrt(clustered_variance(deviations(values, weights), groups) * (df + 1) / df), df


def _unseen_rows(residuals: Floats, groups: Integers | None, event: float) -> tuple[float, float]:
    """The rows that an unseen event may take with it, and the design effect once it is added.

    An event moves one row's residual by ``event``. While few groups show any, nothing rules out
    one that takes its whole group; with many, both numbers are near the ordinary design effect.
    """
    if groups is None or not event:
        return 1.0, 1.0
    plain, sizes = float(residuals @ residuals), np.bincount(groups)
    effect = max(1.0, clustered_variance(residuals, groups) / plain) if plain else 1.0
    seen = plain / event**2  # rows with an event
    few = max(3, len(sizes) / 10)  # events, up to which the whole group counts
    rows = max(effect, sizes[groups].mean() * min(1, few / (seen / effect + 1)))
    return float(rows), float((seen * effect + rows**2) / (seen + rows))


def rows_per_event(residuals: Floats, groups: Integers | None, event: float = 1.0) -> float:
    """A design effect for residuals ``outcome - p`` that is safe when events are rare.

    For weighted residuals, ``event`` is how far a change of outcome typically moves one.
    """
    return _unseen_rows(residuals, groups, event)[1]


def effective_rows(weights: Floats) -> float:
    """The number of equal rows that would be as informative (Kish's)."""
    return float(weights.sum() ** 2 / (weights @ weights))


def effective_groups(groups: Integers) -> float:
    """The number of equal groups that would be as informative, if each moved as one."""
    return effective_rows(np.bincount(groups).astype(np.float64))


def few_groups(groups: Integers | None) -> list[str]:
    """A caution, if the groups are too few for their variance to be relied on."""
    if groups is None or (count := effective_groups(groups)) >= FEW_GROUPS:
        return []
    return [
        f"With only {int(count)} groups, counted as if of equal size, p-values and intervals are "
        f"rough; they need about {FEW_GROUPS}."
    ]


def finite_range(table: Floats) -> tuple[Floats, Floats]:
    """The least and the most of each row, leaving out the classes that a model rules out."""
    finite = np.isfinite(table).all() or np.isfinite(table)  # a mask is several times slower
    return table.min(1, where=finite, initial=np.inf), table.max(1, where=finite, initial=-np.inf)


def reach(gaps: Floats) -> float:
    """How far a rare row would move a total: the root mean square of the positive ``gaps``."""
    gaps = gaps[np.isfinite(gaps) & (gaps > 0)]
    return math.sqrt(np.square(gaps).mean()) if len(gaps) else 0.0


def _shortfall(residuals: Floats, groups: Integers | None, event: float) -> tuple[float, ...]:
    """The start, shape and scale of the gamma law of how far a total lies below its mean.

    It adds an unseen event, ``event`` above the mean. There is none where the normal will do.
    """
    unseen = event * _unseen_rows(residuals, groups, event)[0]
    totals = group_totals(residuals, groups)
    variance = float(totals @ totals) + unseen**2
    third = max(0.0, float(np.square(totals) @ totals)) + unseen**3
    if third <= MAX_SKEW * variance**1.5:
        return ()
    scale = third / variance
    return unseen - variance / scale, variance / scale**2, scale


def rare_event_tail(
    values: Floats, groups: Integers | None, event: float, gap: float, weights: Floats | None = None
) -> float:
    """The chance that a total lies ``gap`` below its mean, or 0 where the normal will do."""
    from scipy.special import gammaincc

    if not (law := _shortfall(deviations(values, weights), groups, event)):
        return 0.0
    start, shape, scale = law
    return float(gammaincc(shape, max(0.0, gap - start) / scale))


@dataclass(frozen=True)
class Interval:
    """A mean and its 95% interval. Where there is none, the ends are NaN and there is a reason."""

    value: float
    low: float
    high: float
    reason: str = ""


def mean_interval(
    values: Floats,
    groups: Integers | None,
    *,
    lowest: Floats | float,
    highest: Floats | float,
    weights: Floats | None = None,
) -> Interval:
    """Student's interval for a mean, widened on a side where rare rows may be missing.

    ``lowest`` and ``highest`` are the least and the most that each row could have scored.
    """
    from scipy.special import gammaincinv, stdtrit

    weights, groups, values, *extremes = weighted_rows(weights, groups, values, lowest, highest)
    with np.errstate(invalid="ignore"):  # both infinities give NaN
        mean = weighted_mean(values, weights)
    if not math.isfinite(mean):
        return Interval(mean, math.nan, math.nan, "a label has probability 0")
    if len(values) < 2:
        return Interval(mean, math.nan, math.nan, "one row shows no variance")
    if groups is not None and not groups.any():
        return Interval(mean, math.nan, math.nan, "one group shows no variance")
    error, df = standard_error(values, groups, weights)
    ends, residuals = [], deviations(values, weights)
    for sign, extreme in zip((-1, 1), extremes, strict=True):
        gaps = sign * (np.atleast_1d(extreme) - mean)
        margin = stdtrit(df, 0.975) * error
        event = reach(gaps if weights is None else weights * gaps)
        if law := _shortfall(sign * residuals, groups, event):
            start, shape, scale = law
            margin = max(margin, start + scale * gammaincinv(shape, 0.975))
        ends.append(mean + sign * float(np.clip(gaps.max(), 0, margin / len(values))))
    return Interval(mean, ends[0], ends[1])
