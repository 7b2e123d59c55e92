"""How far an event's probabilities are off. The count tests say only whether they are."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from cpc._sampling import clustered_variance
from cpc.stats._counts import Event
from cpc.stats._result import LEVEL

_PARTS = 8  # ranges of equal variance, as in the count tests


@dataclass(frozen=True)
class Misplaced:
    """The ``least`` and the ``most`` events that lie in other rows than the model expects.

    ``events`` is the smaller of the expected and the observed total of the rarer outcome. If every
    probability is off by the same factor, the misplaced events are ``events`` times that factor
    less 1. So their share extends a ratio of rates to errors that cancel.
    """

    least: float
    most: float
    events: float


def misplaced(event: Event, comparisons: int) -> Misplaced:
    """Sum |observed - expected| over ranges of an event's probability, with 95% bounds.

    The lower bound allows for this being one of several ``comparisons``.
    """
    chances, happened = event.chances.astype(np.float64), event.happened
    weights = np.ones(len(chances)) if event.weights is None else event.weights
    if weights @ happened > weights.sum() / 2:  # the ratio is that of the rarer outcome
        chances, happened = 1 - chances, ~happened
    spread, order = weights * chances * (1 - chances), np.argsort(chances)
    running = np.cumsum(spread[order])
    cuts = chances[order[np.searchsorted(running, running[-1] * np.arange(1, _PARTS) / _PARTS)]]
    part = np.searchsorted(cuts, chances)

    residuals = weights * (happened - chances)
    gaps = np.bincount(part, residuals, _PARTS)
    columns = csr_array((residuals, part, np.arange(len(part) + 1)), (len(part), _PARTS))
    covariance = clustered_variance(columns, event.groups).toarray()
    # A range with few events shows too little variance: take the model's own, and one more event.
    one = weights[happened].mean() if happened.any() else 1.0
    variance = np.maximum(covariance.diagonal(), one * np.bincount(part, spread, _PARTS))
    np.fill_diagonal(covariance, variance + one**2 * np.isin(np.arange(_PARTS), part))

    signs = np.where(gaps < 0, -1, 1)
    error = math.sqrt(max(signs @ covariance @ signs, np.trace(covariance)))
    most = np.abs(gaps).sum() - ndtri(LEVEL) * error
    least, z = 0.0, -ndtri(LEVEL / comparisons)
    for width in (1, 2, 4, 8):  # wider ranges have less noise, but errors cancel within them
        merge = np.eye(_PARTS // width).repeat(width, axis=1)
        errors = np.sqrt((merge @ covariance @ merge.T).diagonal())
        # The size of a normal error has a mean of 0.8 and a spread of 0.6 standard errors.
        noise = 0.8 * errors.sum() + z * 0.6 * max(error, np.linalg.norm(errors))
        least = max(least, np.abs(merge @ gaps).sum() - noise)
    smaller = max(min(weights @ chances, weights @ happened), one)
    return Misplaced(float(least), float(most), float(smaller))
