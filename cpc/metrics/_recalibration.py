"""The rate of events as a function of the risk: a line on the log odds, and a smooth curve."""

import math

import numpy as np

from cpc._arrays import Booleans, Floats, Integers
from cpc._sampling import (
    Interval,
    clustered_variance,
    deviations,
    effective_groups,
    rows_per_event,
    weighted_rows,
)
from cpc._weighted_counts import outcome_terms, share_limits, typical_amounts

_WIDEST_SHIFT = 800.0  # beyond the log odds of any float64
_CELLS, _POINTS = 400, 100  # the rows are summed in cells, which are smoothed into the points


def critical_value(groups: Integers | None) -> float:
    """The standard errors on each side of a 95% interval: the normal's, or Student's for groups."""
    from scipy.special import stdtrit

    freedom = np.inf if groups is None else max(effective_groups(groups) - 1, 1)
    return float(stdtrit(freedom, 0.975) * math.sqrt(1 + 1 / freedom))


def _undefined(reason: str) -> Interval:
    return Interval(math.nan, math.nan, math.nan, reason)


def calibration_intercept(
    risk: Floats, happened: Booleans, groups: Integers | None, weights: Floats | None
) -> Interval:
    """The shift of the log odds after which as many events are expected as were seen."""
    from scipy.optimize import brentq
    from scipy.special import expit, logit

    log_odds, rate = logit(risk), np.average(happened, weights=weights)

    def excess(shift: float) -> float:
        return float(np.average(expit(log_odds + shift), weights=weights) - rate)

    if not excess(-_WIDEST_SHIFT) < -1e-14 or not excess(_WIDEST_SHIFT) > 1e-14:
        return _undefined("no shift moves risks of exactly 0 or 1, and the others are too few")
    near = 2.0 if excess(-2) < 0 < excess(2) else _WIDEST_SHIFT  # which saves most of the steps
    shift = brentq(excess, -near, near, xtol=1e-10)
    return _wald(shift, np.ones((1, len(risk))), expit(log_odds + shift), happened, groups, weights)


def calibration_slope(
    risk: Floats, happened: Booleans, groups: Integers | None, weights: Floats | None
) -> tuple[Interval, Floats]:
    """The coefficient of the log odds in a logistic regression, and the risks that it fits.

    Risks of exactly 0 or 1 have no log odds. They take no part, and stay as they are.
    """
    from scipy.special import expit, log_expit, logit

    refitted = risk.copy()
    finite = ((risk > 0) & (risk < 1)) * (1.0 if weights is None else weights)
    if not finite.any():
        return _undefined("every risk is exactly 0 or 1"), refitted
    weights, groups, risk, happened = weighted_rows(finite, groups, risk, happened)
    log_odds = logit(risk)
    if np.ptp(log_odds) < 1e-9:
        return _undefined("the risk is the same on every row, or else exactly 0 or 1"), refitted
    events, misses = log_odds[happened], log_odds[~happened]
    if not (events < misses.max(initial=-np.inf)).any() or events.max() <= misses.min():
        return _undefined(
            "a threshold separates the outcomes, so no finite slope fits best"
        ), refitted

    design = np.array([np.ones(len(risk)), log_odds - np.average(log_odds, weights=weights)])
    each, signs = np.ones(len(risk)) if weights is None else weights, 2.0 * happened - 1
    line, best = np.array([logit(np.average(happened, weights=weights)), 0]), -np.inf
    step = np.zeros(2)
    for _ in range(200):  # Newton's method, which takes back half of a step that does harm
        scores = line @ design
        if (fit := each @ log_expit(signs * scores)) < best * (1 + 1e-12):
            step /= 2
            line -= step
            continue
        best, fitted = fit, expit(scores)
        gradient = design @ (each * (happened - fitted))
        step = np.linalg.solve(design * (each * fitted * (1 - fitted)) @ design.T, gradient)
        line += step
        if gradient @ step < -1e-13 * best:
            break
    refitted[finite > 0] = fitted = expit(line @ design)
    return _wald(line[1], design, fitted, happened, groups, weights), refitted


def _wald(
    value: float,
    design: Floats,
    fitted: Floats,
    happened: Booleans,
    groups: Integers | None,
    weights: Floats | None,
) -> Interval:
    """The interval of a logistic regression's last coefficient.

    Its variance is the sandwich estimate, which holds where the line is wrong too. With few events
    that is too small, so we never go below the variance that the fitted line implies.
    """
    spread = variances = fitted * (1 - fitted)
    residuals = happened - fitted
    if weights is not None:
        spread, residuals = weights * spread, weights * residuals
        variances = outcome_terms(fitted, happened, weights, residuals=True)[3].sum(axis=0)
    if not spread.any() or (groups is not None and not groups.any()):
        return Interval(float(value), math.nan, math.nan, "too few rows or groups for an interval")
    pulls = np.linalg.inv(design * spread @ design.T)[-1] @ design
    variance = max(clustered_variance(pulls * residuals, groups), pulls**2 @ variances)
    margin = critical_value(groups) * math.sqrt(variance)
    return Interval(float(value), float(value - margin), float(value + margin))


def risk_curve(
    risk: Floats, happened: Booleans, groups: Integers | None, weights: Floats | None
) -> tuple[Floats, Floats, Floats, Floats]:
    """Local means of the risk and of the outcome, and the 95% limits of the second.

    Both use the same kernel, so a calibrated model's curve is the diagonal however it is smoothed.
    """
    each = np.ones(len(risk)) if weights is None else weights
    distinct, index, rows = np.unique(risk.astype(float), return_inverse=True, return_counts=True)
    # Half of the axis follows the rows and half their variance. A rare event's highest risks are
    # few, but the thresholds lie among them.
    variance = rows * (distinct * (1 - distinct) + 1e-300)
    mass = (rows / rows.sum() + variance / variance.sum()) / 2
    cells = ((mass.cumsum() - mass / 2) * _CELLS).astype(np.int64).clip(0, _CELLS - 1)[index]
    used = np.flatnonzero(np.bincount(cells))

    width = 0.2 * max(1, min(happened.sum(), (~happened).sum())) ** -0.2
    centres = np.linspace(-2 * width, 1 + 4 * width, _POINTS)  # past the ends, to reach the tails
    squares = ((centres[:, None] - (used + 0.5) / _CELLS) / width) ** 2
    kernel = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)

    def smooth(values: Floats, power: int = 1) -> Floats:
        return np.asarray(kernel**power @ np.bincount(cells, values)[used])

    terms = outcome_terms(risk, happened, each)
    sums = np.array([[smooth(x, 1 + i % 2) for x in pair] for i, pair in enumerate(terms)])
    units = typical_amounts(sums)
    if groups is not None:
        residuals = deviations(happened - risk, weights)
        event = outcome_terms(risk, happened, each, residuals=True).sum(axis=-1)
        units *= rows_per_event(residuals, groups, typical_amounts(event).sum())
    total = sums[0].sum(axis=0)
    return smooth(each * risk) / total, sums[0, 1] / total, *share_limits(sums[0], units)
