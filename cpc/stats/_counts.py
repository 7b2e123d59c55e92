"""The class-by-class test: does each class occur as often as its probabilities say?

Confidence alone cannot tell, since errors cancel between classes, and between the two sides of a
binary model. Each class is counted in all rows, and in ranges of its own probability.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import betainc, stdtrit

from cpc._arrays import Booleans, Floats, Integers
from cpc._sampling import Interval, deviations, rows_per_event, weighted_rows
from cpc._weighted_counts import outcome_terms, typical_amounts, weighted_share

# A class's rows are sorted and cut into eighths of equal variance, so that the cuts follow the
# risks however small they are. The ranges are the whole, its halves, quarters and eighths.
_RANGES = np.array([(start, start + size) for size in (8, 4, 2, 1) for start in range(0, 8, size)])
_UNSEEN = 3  # seeing none of an outcome does not rule out three, at 95%


@dataclass(frozen=True, eq=False)
class Event:
    """Something to which a model gives a probability on each row, such as a class."""

    name: str | None  # None is "the prediction is right", whatever the class
    chances: Floats
    happened: Booleans
    groups: Integers | None
    weights: Floats | None = None


@dataclass(frozen=True)
class Count:
    """How often an event happened on the rows that gave it from ``low`` to ``high``.

    With weights, ``observed`` and ``expected`` are the weighted rates times ``rows``.
    """

    name: str | None
    observed: float
    expected: float
    pvalue: float
    rows: int
    low: float
    high: float


def least_likely(events: Iterable[Event], comparisons: int) -> tuple[Count, Count]:
    """The least likely total, and the least likely count in a range of the probabilities.

    Their p-values are multiplied by ``comparisons``, and the second by the number of ranges too.
    """

    def order(count: Count) -> tuple[float, ...]:
        excess = round(count.expected - count.observed, 6)
        return float(f"{count.pvalue:.6g}"), -abs(excess), excess

    totals, parts = zip(*(_counts(event, comparisons) for event in events), strict=True)
    return min(totals, key=order), min(parts, key=order)


def _counts(event: Event, comparisons: int) -> list[Count]:
    """The event's total, and its least likely count in a range."""
    rows_kept = weighted_rows(event.weights, event.groups, event.chances, event.happened)
    weights, groups, chances, happened = rows_kept
    ordered = np.sort(chances).astype(np.float64)
    means, variances = (np.append(0, np.cumsum(x)) for x in (ordered, ordered * (1 - ordered)))
    # Cutting at values, not at positions, keeps ties together and so ignores the row order.
    cuts = ordered[np.searchsorted(variances[1:], variances[-1] * np.arange(1, 8) / 8)]
    edges = np.array([0, *np.searchsorted(ordered, cuts, "right"), len(ordered)])
    distinct = dict.fromkeys((a, b) for a, b in edges[_RANGES].tolist() if a < b)
    start, stop = np.transpose(list(distinct))
    rows, low, high = stop - start, ordered[start], ordered[stop - 1]
    if weights is None:
        seen = np.sort(chances[happened])
        observed = np.searchsorted(seen, high, "right") - np.searchsorted(seen, low)
        expected = means[stop] - means[start]
        sums = np.array([rows, observed, expected, variances[stop] - variances[start]])
        test: Callable[..., Floats] = _pvalues
        event_sizes = np.ones(len(rows))
    else:
        order = np.argsort(chances)
        terms = outcome_terms(ordered, happened[order], weights[order], residuals=True)
        rates = weights[order] * [np.ones(len(order)), happened[order], ordered]
        totals, rates = (
            np.stack([x[..., a:b].sum(-1) for a, b in distinct], -1) for x in (terms, rates)
        )
        observed, expected = rows * rates[1:] / rates[0]
        units = _units(totals, expected / rows, weights, happened)
        sums, event_sizes = totals[0] / units, units.sum(axis=0)
        test = partial(_weighted_pvalues, units)

    allowance = comparisons * np.where(rows == len(ordered), 1, len(rows) - 1)
    if groups is not None:
        residuals = (happened - chances) * (1 if weights is None else weights)
        for i in np.flatnonzero(allowance * test(*sums) < 1):  # the rest can only stay at 1
            inside = (chances >= low[i]) & (chances <= high[i])
            sums[:, i] /= rows_per_event(residuals[inside], groups[inside], event_sizes[i])
    pvalues = allowance * test(*sums)
    worst = 1 + pvalues[1:].argmin() if len(rows) > 1 else 0
    columns = observed, expected, np.minimum(pvalues, 1), rows, low, high
    return [Count(event.name, *(column[i].item() for column in columns)) for i in (0, worst)]


def _units(totals: Floats, chance: Floats, weights: Floats, happened: Booleans) -> Floats:
    """The typical residual of a miss and of an event, in ranges with this mean ``chance``.

    An outcome's weight may differ between ranges, as when mistakes are oversampled. So each range
    is allowed a few more of each outcome, as heavy as the heavier ones in all the rows.
    """
    squares, cubes = (np.bincount(happened, weights**power, 2) for power in (2, 3))
    with np.errstate(invalid="ignore"):  # an outcome that never occurs
        size = (cubes / squares)[:, None] * [chance, 1 - chance]
        allowed = (totals[1] + _UNSEEN * size**2) / (totals[0] + _UNSEEN * size)
    return np.asarray(np.fmax(typical_amounts(totals), allowed))


def _pvalues(rows: Floats, observed: Floats, expected: Floats, variance: Floats) -> Floats:
    """Two-sided, from the binomial of this mean and variance. A normal fails for rare events."""
    common = expected > rows / 2  # count a common event's absences, which are the rare one
    count = np.where(common, rows - observed, observed)
    centre = np.maximum(np.where(common, rows - expected, expected), 1e-12)
    # Rows near 1 add to the count but not to its variance, and would thin its tails too much.
    rate = np.clip(1 - np.maximum(variance, np.minimum(centre, 5)) / centre, 1e-9, 1 - 1e-9)
    trials = centre / rate
    at_least = betainc(np.maximum(count, 1e-300), np.maximum(trials - count + 1, 1e-300), rate)
    at_most = betainc(np.maximum(trials - count, 1e-300), count + 1, 1 - rate)
    return np.asarray(2 * np.minimum(at_least, at_most))


def _weighted_pvalues(units: Floats, misses: Floats, events: Floats) -> Floats:
    """Two-sided. Under calibration, the residuals of the misses and the events cancel on average.

    Counted in their ``units``, the two are like Poisson counts, and given their sum, binomial.
    """
    of_events, of_misses = units / units.sum(axis=0)  # the lighter outcome is the commoner
    at_least = betainc(np.maximum(events, 1e-300), misses + 1, of_events)
    at_most = betainc(np.maximum(misses, 1e-300), events + 1, of_misses)
    return np.asarray(2 * np.minimum(at_least, at_most))


def proportion(
    outcomes: Booleans,
    groups: Integers | None,
    weights: Floats | None = None,
    chances: Floats | None = None,
) -> Interval:
    """A share with Wilson's interval, on the number of independent rows that these are worth.

    With weights, a model's ``chances`` of the outcomes show how heavy an unseen one might be.
    """
    weights, groups, outcomes, chances = weighted_rows(weights, groups, outcomes, chances)
    value = share = float(np.average(outcomes, weights=weights))
    rows = float(len(outcomes))
    units: Floats = np.ones(2)
    if weights is not None:
        chances = np.full(len(outcomes), share) if chances is None else chances
        totals = outcome_terms(chances, outcomes, weights).sum(axis=-1)
        units = typical_amounts(totals)
        misses, events = totals[0] / units
        rows, share = misses + events, events / (misses + events)
    event = units[1] + value * (units[0] - units[1])
    rows /= rows_per_event(deviations(outcomes, weights), groups, event)
    z = float(stdtrit(np.inf if groups is None else max(groups.max(), 1), 0.975))
    centre = (share * rows + z**2 / 2) / (rows + z**2)
    margin = z * float(np.sqrt(share * (1 - share) * rows + z**2 / 4)) / (rows + z**2)
    ends = weighted_share(np.clip([centre - margin, centre + margin], 0, 1), units)
    return Interval(value, *ends.tolist())
