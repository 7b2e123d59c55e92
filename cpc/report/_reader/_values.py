"""Checking a file's numbers, with messages in the file's own terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cpc._arrays import SUM_TOLERANCE, Floats, Integers
from cpc._names import listed
from cpc.report._reader._predictions import RowError
from cpc.report._reader._table import CORRECT_IT

_EXACT = 1e-6  # rescaling a row that is closer than this would only push it over a bin's edge
_STRAY = 1e-3  # how far rounding, or a guard against log(0), may take a value out of [0, 1]
_SAMPLE = 200_000


def rounding_of(probs: Floats) -> float:
    """Half of the last digit if the values have 2 to 6 decimals, and otherwise 0."""
    values = probs[: max(1, _SAMPLE // probs.shape[1])].ravel().astype(np.float64)
    # Under rounding to significant digits, the large values are the coarse ones.
    large = values[(values >= 0.1) & (values <= 1)]
    values = large if large.size else values[(values >= 0) & (values <= 1)]
    for digits in range(2, 7):
        scaled = values * 10**digits
        if (np.abs(scaled - np.rint(scaled)) < 1e-4).all():
            return 0.5 * 10.0**-digits
    return 0.0


def sums_to_one(probs: Floats) -> NDArray[np.bool_]:
    """Which rows miss 1 by no more than their rounding can explain."""
    with np.errstate(invalid="ignore", over="ignore"):
        excess, rounding = probs.sum(axis=1, dtype=np.float64) - 1, rounding_of(probs)
    # Every value may have been rounded down, but only those above 0 can have been rounded up.
    short = min(rounding * probs.shape[1], 0.75)
    over = np.minimum(rounding * np.count_nonzero(probs, axis=1), 0.75) if rounding else 0
    return np.asarray(
        (excess >= -max(short, SUM_TOLERANCE) - _EXACT)
        & (excess <= np.maximum(over, SUM_TOLERANCE) + _EXACT)
    )


def in_range(values: Floats) -> NDArray[np.bool_]:
    return (values >= -_STRAY) & (values <= 1 + _STRAY)


def check_logits(logits: Floats, columns: Sequence[str], lines: Integers | None) -> None:
    """Allow minus infinity, for a class that is ruled out, in all but every column of a row."""
    top = logits.max(axis=1)
    if not (usable := np.isfinite(top) if len(columns) > 1 else ~np.isnan(top)).all():
        row = int(usable.argmin())
        if top[row] == -np.inf:
            raise RowError(lines, row, f"every logit is -inf. {CORRECT_IT}")
        column = int((logits[row] < np.inf).argmin())
        raise RowError(lines, row, f"{top[row]} is not a logit. {CORRECT_IT}", columns[column])
    if len(columns) > 1 and logits.min() >= 0:
        bounded = len(logits) >= 20 and top.max() <= 1 and bool((logits % 1).any())
        if bounded or sums_to_one(logits).all() or sums_to_one(logits / 100).all():
            raise ValueError(
                "these are probabilities, not logits. Leave out --logits (for the second file, "
                "give --against-probs), or name the array 'probs'."
            )


def check_probs(probs: Floats, columns: Sequence[str], lines: Integers | None) -> list[str]:
    """Refuse impossible values, and mend in place those that rounding explains. Return notes."""
    if not in_range(np.array([probs.min(), probs.max()])).all():
        outside = ~in_range(probs)
        row, column = divmod(int(outside.argmax()), probs.shape[1])
        value, remedy = probs[row, column], CORRECT_IT
        lone = len(probs) > 20 and outside.any(axis=1).sum() == 1  # such as a row of totals
        if np.isfinite(value) and not lone:
            remedy = "If the values are logits or log-probabilities, add --logits"
            if np.nanmin(probs) >= 0 and np.nanmax(probs) <= 100:
                remedy += "; if they are percentages, add --percent"
            remedy += "; if the column is not a class, name the classes with --columns."
        raise RowError(lines, row, f"{value:.6g} is not a probability. {remedy}", columns[column])
    np.clip(probs, 0, 1, out=probs)
    if len(columns) == 1:
        return []
    sums = probs.sum(axis=1, dtype=np.float64)
    if not (fitting := sums_to_one(probs)).all():
        row = int(fitting.argmin())
        remedy = "Correct the row, or if a column is not a class, name the classes with --columns."
        if fitting.mean() <= 0.9:
            remedy = (
                f"The columns read are {listed(columns)}. If each scores one class against the "
                "rest, divide every row by its sum. If one is not a class, name the classes with "
                "--columns; if one is missing, add it."
            )
        raise RowError(lines, row, f"the probabilities sum to {sums[row]:.6g}, not 1. {remedy}")
    if not (off := np.abs(sums - 1) > _EXACT).any():
        return []
    # With many classes, a row falls short by the tail that was rounded to 0. Rescaling would hand
    # that to the top class, and make a calibrated model overconfident.
    rounding = rounding_of(probs)
    for row in np.flatnonzero(sums < 1 - 2 * rounding - _EXACT).tolist() if rounding else ():
        zeros = probs[row] == 0
        probs[row, zeros] = min(rounding, (1 - sums[row]) / max(zeros.sum(), 1))
    probs /= np.where(off, probs.sum(axis=1, dtype=np.float64), 1)[:, None]
    return [
        f"{off.sum():,} row(s) missed a sum of 1 by rounding, at most by "
        f"{np.abs(sums - 1).max():.2g}, and were made to sum to 1."
    ]


def one_true_class(outcomes: NDArray[Any], lines: Integers | None) -> Integers:
    """Turn a column of outcomes for each class into labels."""
    ones, binary = (outcomes == 1).sum(axis=1), np.isin(outcomes, (0, 1)).all(axis=1)
    if not (valid := binary & (ones == 1)).all():
        remedy = "Give each row one true class."
        if binary.all() and np.mean(~valid) > 0.05:
            remedy = "If the targets are multi-label, report on each label alone, as two classes."
        raise RowError(
            lines, int(valid.argmin()), f"the outcomes are not a single 1 among 0s. {remedy}"
        )
    return np.asarray(outcomes.argmax(axis=1))
