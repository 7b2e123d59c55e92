"""What the readers of a risk model expect: slope, intercept, AUC, CORP and net benefit."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Booleans, Floats, Integers
from cpc._labels import check_same_rows
from cpc._printing import Printable
from cpc._sampling import (
    Interval,
    check_design,
    clustered_variance,
    effective_rows,
    few_groups,
    group_totals,
    weighted_mean,
)
from cpc._weighted_counts import outcome_terms
from cpc.metrics._bins import check_top
from cpc.metrics._recalibration import calibration_intercept, calibration_slope, critical_value


@dataclass(frozen=True)
class RiskSummary(Printable):
    """The result of :func:`risk_summary`.

    ``slope``, ``intercept`` and ``auc`` each have a ``value`` and the ``low`` and ``high`` ends of
    a 95% interval. What the rows cannot give is NaN, and ``reason`` then says why.
    """

    #: The number of rows, and of those with the event, leaving out any of weight 0.
    n: int
    events: int
    #: The mean risk, and the rate of events.
    predicted: float
    observed: float
    #: 1 is ideal. Below it the risks are too extreme, and above it too timid.
    slope: Interval
    #: 0 is ideal. Above it the risks are too low on the whole. The slope is held at 1.
    intercept: Interval
    #: The chance that an event has a higher risk than a row without one; a tie counts half.
    auc: Interval
    #: The event's own Brier score, which is half of :func:`brier` for the two classes.
    brier: float
    #: How far isotonic regression on these rows would lower that score.
    miscalibration: float
    #: How far the score would then lie below the uncertainty.
    discrimination: float
    #: The score of always predicting the rate of events.
    uncertainty: float
    #: The rows with a risk of exactly 0 or 1, which the slope leaves out, and the wrong ones.
    certain: int
    certain_wrong: int
    _risks: Floats = field(repr=False, compare=False)  # distinct, and rising
    _shares: Floats = field(repr=False, compare=False)  # of misses and events at or above each

    def net_benefit(self, thresholds: ArrayLike) -> Any:
        """The net benefit of acting on the risks at or above each threshold t, for 0 <= t < 1.

        It is the share of rows that are true alarms, less t / (1 - t) times the share that are
        false alarms (Vickers and Elkin, 2006). Acting on no row scores 0.
        """
        odds = _odds(thresholds)
        first = np.searchsorted(self._risks, np.asarray(thresholds, self._risks.dtype))
        false, true = self._shares[:, first]
        return true - odds * false

    def net_benefit_of_all(self, thresholds: ArrayLike) -> Any:
        """The net benefit of acting on every row, which a useful model must beat."""
        return self.observed - _odds(thresholds) * (1 - self.observed)

    def __str__(self) -> str:
        def line(name: str, x: Interval) -> str:
            value = "none" if math.isnan(x.value) else f"{x.value:z.3f}"
            note = x.reason or f"95% interval {x.low:z.3f} to {x.high:z.3f}"
            return f"{name:<22}{value:>7} ({note})"

        lines = [
            f"{self.n:,} rows with {self.events:,} events: "
            f"{100 * self.predicted:.3g}% predicted, {100 * self.observed:.3g}% observed",
            line("Calibration slope", self.slope),
            line("Calibration intercept", self.intercept),
            line("AUC", self.auc),
            f"Brier score of the event {self.brier:.4f} = miscalibration {self.miscalibration:.4f} "
            f"- discrimination {self.discrimination:.4f} + uncertainty {self.uncertainty:.4f}",
        ]
        if self.certain:
            lines.append(
                f"A risk of exactly 0 or 1 is given to {self.certain:,} of the rows, and is wrong "
                f"for {self.certain_wrong:,}. The slope is that of the other rows."
            )
        return "\n".join(lines)


def _odds(thresholds: ArrayLike) -> Floats:
    values = np.asarray(thresholds, np.float64)
    if not (inside := (values >= 0) & (values < 1)).all():
        raise ValueError(f"thresholds holds {values[~inside][0]:g}; pass risks from 0 to below 1")
    return values / (1 - values)


def check_risks(
    risk: ArrayLike, outcome: ArrayLike, groups: ArrayLike | None, sample_weight: ArrayLike | None
) -> tuple[Floats, Booleans, Integers | None, Floats | None]:
    """The four arguments as arrays, without the rows of weight 0."""
    check_same_rows(risk=risk, outcome=outcome, groups=groups, sample_weight=sample_weight)
    rows = check_top(risk, outcome, names=("risk", "outcome"))
    weights, codes, chances, happened = check_design(sample_weight, groups, *rows)
    for caution in few_groups(codes):
        warnings.warn(caution, RuntimeWarning, stacklevel=3)
    return chances, happened, codes, weights


def risk_summary(
    risk: ArrayLike,
    outcome: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> RiskSummary:
    """Summarise a model of one event: its calibration, its discrimination and its net benefit.

    The slope and the intercept come from logistic regressions of the outcome on the log odds of
    the risk (Cox, 1958). The Brier score is split by isotonic regression, which needs no bins
    (CORP; Dimitriadis, Gneiting and Jordan, 2021).

    Parameters
    ----------
    risk : array or tensor, shape (N,)
        The predicted probability of the event.
    outcome : array or tensor, shape (N,)
        1 or True where the event happened.
    groups, sample_weight : array, shape (N,), optional
        As in :func:`ece_uncertainty`.

    Examples
    --------
    >>> outcome = [1] * 20 + [0] * 80 + [1] * 80 + [0] * 20
    >>> summary = risk_summary([0.1] * 100 + [0.9] * 100, outcome)
    >>> round(summary.slope.value, 3), round(summary.auc.value, 3), round(summary.miscalibration, 3)
    (0.631, 0.8, 0.01)
    >>> summary.net_benefit([0.2, 0.5]).round(3).tolist()
    [0.375, 0.3]
    """
    from scipy.optimize import isotonic_regression

    chances, happened, codes, weights = check_risks(risk, outcome, groups, sample_weight)
    distinct, index = np.unique(chances, return_inverse=True)
    cells = np.bincount(index + len(distinct) * happened, weights, 2 * len(distinct))
    shares = cells.reshape(2, -1) / len(chances)  # of misses and of events, at each distinct risk
    mass, chances = shares.sum(axis=0), chances.astype(np.float64, copy=False)

    def brier(forecasts: Floats) -> float:
        return float(shares[0] @ forecasts**2 + shares[1] @ (1 - forecasts) ** 2)

    rate, score = weighted_mean(happened, weights), brier(distinct.astype(np.float64))
    isotonic = brier(isotonic_regression(shares[1] / mass, weights=mass).x)
    if happened.all() or not happened.any():
        reason = "every row has the event" if happened[0] else "no row has the event"
        slope = intercept = auc = Interval(math.nan, math.nan, math.nan, reason)
    else:
        rows = chances, happened, codes, weights
        (slope, fitted), intercept = calibration_slope(*rows), calibration_intercept(*rows)
        auc = _auc(shares, index, fitted, happened, codes, weights)
    return RiskSummary(
        n=len(chances),
        events=int(happened.sum()),
        predicted=weighted_mean(chances, weights),
        observed=rate,
        slope=slope,
        intercept=intercept,
        auc=auc,
        brier=score,
        miscalibration=max(0.0, score - isotonic),
        discrimination=max(0.0, rate * (1 - rate) - isotonic),
        uncertainty=rate * (1 - rate),
        certain=int(np.count_nonzero((chances == 0) | (chances == 1))),
        certain_wrong=int(np.count_nonzero(chances == ~happened)),
        _risks=distinct,
        _shares=np.pad(shares[:, ::-1].cumsum(axis=1)[:, ::-1], [(0, 0), (0, 1)]),
    )


def _auc(
    shares: Floats,
    index: Integers,
    fitted: Floats,
    happened: Booleans,
    groups: Integers | None,
    weights: Floats | None,
) -> Interval:
    """The variance is DeLong's, summed within groups, and the interval is on the log odds.

    Heavy rows may be missing from a weighted sample, so there the variance is at least what the
    ``fitted`` risks imply.
    """
    from scipy.special import expit, logit

    within = shares / shares.sum(axis=1, keepdims=True)
    below = within.cumsum(axis=1) - within / 2
    value = float(np.clip(within[1] @ below[0], 0, 1))
    # Each row's own AUC less the whole, were it a miss and were it an event.
    own = np.array([1 - below[1], below[0]]).take(index, axis=1) - value
    parts = np.array([~happened, happened]) * (1.0 if weights is None else weights)
    sizes = np.array([effective_rows(group_totals(part, groups)) for part in parts])
    if (fewest := sizes.min()) < 1.5:
        return Interval(value, math.nan, math.nan, "too few cases of one outcome for an interval")
    if min(value, 1 - value) < 1e-14:
        # No pair is in the other order, which has a chance of at most AUC ** fewest.
        end = float(0.025 ** (1 / fewest))
        return Interval(1.0, end, 1.0) if value > 0.5 else Interval(0.0, 0.0, 1 - end)
    own /= parts.sum(axis=1, keepdims=True)
    variance = clustered_variance(np.sqrt(sizes / (sizes - 1)) @ (parts * own), groups)
    if weights is not None:
        variance = max(variance, np.vdot(outcome_terms(fitted, happened, weights)[3], own**2))
    margin = critical_value(groups) * math.sqrt(variance) / (value * (1 - value))
    return Interval(value, *expit(logit(value) + np.array([-margin, margin])).tolist())
