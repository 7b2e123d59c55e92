"""Does mixing in a second model improve the first?"""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Floats, row_chunks
from cpc._sampling import clustered_variance, monte_carlo_pvalue, rare_event_tail, reach
from cpc.stats._inputs import (
    Method,
    blocks,
    check_clusters,
    check_method,
    check_pair,
    choose_method,
    identical,
    label_probs_of_pair,
    log_rescaling,
    normalised,
)
from cpc.stats._moments import log_ratio_range, normal_tail, score_moments
from cpc.stats._monte_carlo import draw_labels, gather
from cpc.stats._result import CHECKED_UP_TO, IDENTICAL, HypothesisTest, concluded, refuted

_BATCH_CELLS = 2**22  # simulated labels held at once: 32 MB
_LARGEST_GAIN = 1e90  # cubes of gains must not overflow
_VERY_SKEWED = 1 / 3  # rho for nine equal events, too few for the chi-squared tail


def convex_combination_test(
    reference: ArrayLike,
    model: ArrayLike,
    labels: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    method: Method = "auto",
    n_draws: int = 9999,
    seed: int = 0,
) -> HypothesisTest:
    r"""Test whether the reference knows something that the model does not.

    The mixture :math:`\lambda p^r + (1 - \lambda) p^m` and the null :math:`\lambda = 0` are from
    Hillel et al. (2018). We keep :math:`\lambda` in [0, 1], since a negative weight can give
    negative probabilities. The null then lies on the boundary, and the likelihood-ratio statistic
    is 0 half of the time and :math:`\chi^2_1` otherwise. Even a worse model can add information,
    so run the test in both directions.

    Parameters
    ----------
    reference, model : array_like, shape (N, C)
        Two models' predictions for the same held-out rows.
    labels, groups, method, n_draws, seed
        As for :func:`true_model_test`.

    Returns
    -------
    HypothesisTest
        ``weight`` is the most likely :math:`\lambda` (NaN for identical models) and ``statistic``
        is LR, which is divided by ``design_effect`` to find the p-value when there are groups.

    Examples
    --------
    >>> result = convex_combination_test([[0.9, 0.1]] * 100, [[0.5, 0.5]] * 100, [0, 0, 0, 1] * 25)
    >>> round(result.weight, 3), round(result.statistic, 2)
    (0.625, 26.16)
    """
    check_method(method, n_draws, groups=groups)
    reference, model, labels = check_pair(reference, model, labels, groups=groups)
    codes, cautions = check_clusters(groups, len(model))
    r, m = label_probs_of_pair(reference, model, labels)
    outcome = partial(
        HypothesisTest,
        name="Convex combination test",
        null="The labels are drawn from the model, with no share of the reference.",
        symbol="LR",
    )
    if identical(reference, model):
        return outcome(method="exact", reading=IDENTICAL, statistic=0.0, pvalue=1.0)

    if method == "auto" and not _allows_more(reference, model):
        moments = score_moments(model, reference)
        rho, shifts = moments.rho, moments.shifts
    else:
        rho, shifts = math.inf if method == "auto" else math.nan, log_rescaling(reference, model)
    r *= np.exp(shifts)
    gains = _gains(r, m)
    weight = float(_best_weights(gains[None])[0])
    if (m == 0).any():
        return outcome(
            method="exact", reading=refuted(m == 0), statistic=math.inf, pvalue=0.0, weight=weight
        )
    ratio = max(0.0, 2 * float(np.sum(np.log(weight * r + (1 - weight) * m) - np.log(m))))

    used, doubts = choose_method(method, rho, can_simulate=codes is None)
    draws, design_effect, bound = None, math.nan, 0.0
    if codes is not None:
        clustered, plain = clustered_variance(gains, codes), gains @ gains
        design_effect = float(clustered / plain) if clustered > plain else 1.0
    if used == "monte-carlo":
        draws = _simulate_ratios(reference, model, n_draws, seed)
        pvalue = monte_carlo_pvalue(draws, ratio)
    else:
        scaled = ratio if codes is None else ratio / design_effect
        pvalue = normal_tail(math.sqrt(scaled)) if ratio > 0 else 1.0
        if codes is not None and pvalue <= CHECKED_UP_TO:
            event = reach(-np.expm1(log_ratio_range(reference, model)[0]))
            bound = rare_event_tail(-gains, codes, event, float(gains.sum()))
            if rho * math.sqrt(design_effect) > _VERY_SKEWED:
                bound = max(bound, math.exp(-scaled / 2))  # Chernoff's bound, true of any count
    result = outcome(
        method=used,
        statistic=ratio,
        pvalue=pvalue,
        weight=weight,
        design_effect=design_effect,
        rho=rho,
        null_distribution=draws,
        cautions=(*cautions, *doubts),
    )
    return concluded(
        result,
        bound,
        "the reference adds information to the model, though it need not be better alone",
        "there is no sign that the reference adds to the model",
    )


def _allows_more(reference: Floats, model: Floats) -> bool:
    """Whether the reference allows a class that the model rules out, a case that rho misses."""
    return any(model[n].min() == 0 and reference[n][model[n] == 0].any() for n in blocks(model))


def _gains(reference: Floats, model: Floats) -> Floats:
    """``u = reference / model - 1``, so that the mixture is ``model * (1 + weight * u)``.

    The cap stands in for infinity: ``u / (1 + weight * u)`` is ``1 / weight`` either way.
    """
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        return np.minimum((reference - model) / model, _LARGEST_GAIN)


def _best_weights(gains: Floats) -> Floats:
    """Maximise the concave ``sum(log1p(weight * u))`` over [0, 1], for each row u of ``gains``."""
    weights = np.zeros(len(gains))
    rising = np.flatnonzero(gains.sum(axis=1) > 1e-12)
    gains = gains[rising]
    with np.errstate(divide="ignore"):
        still_rising = (gains / (1 + gains)).sum(axis=1) >= 0
    weights[rising[still_rising]] = 1.0
    gains = gains[~still_rising]

    # Newton's method, which falls back on bisection whenever it leaves the bracket.
    low, high = np.zeros(len(gains)), np.ones(len(gains))
    weight = np.clip(gains.sum(axis=1) / np.einsum("bn,bn->b", gains, gains), 1e-3, 0.5)
    for _ in range(100):
        terms = gains * weight[:, None]
        terms += 1
        np.divide(gains, terms, out=terms)
        slope = terms.sum(axis=1)
        step = slope / np.einsum("bn,bn->b", terms, terms)
        low, high = np.where(slope > 0, weight, low), np.where(slope > 0, high, weight)
        settled = slope * step < 1e-12  # the rise that is left; this last step squares it
        newton = weight + step
        weight = np.where(settled | ((low < newton) & (newton < high)), newton, (low + high) / 2)
        weight = np.clip(weight, low, high)
        if settled.all():
            break
    weights[rising[~still_rising]] = weight
    return weights


def _simulate_ratios(reference: Floats, model: Floats, n_draws: int, seed: int) -> Floats:
    """Draw LR under the model. Each draw needs all its rows at once, so draws go in batches."""
    rng = np.random.default_rng(seed)
    ratios = np.zeros(n_draws)
    for batch in row_chunks(n_draws, len(model), size=_BATCH_CELLS):
        gains = np.empty((batch.stop - batch.start, len(model)))
        for rows, labels in draw_labels(model, len(gains), rng):
            table = _gains(normalised(reference[rows]), normalised(model[rows]))
            gains[:, rows] = gather(table, labels).T
        for few in row_chunks(*gains.shape, size=2**15):  # to stay in the cache
            weights = _best_weights(gains[few])
            mixed = np.flatnonzero(weights)
            rises = np.log1p(weights[mixed, None] * gains[few][mixed])
            ratios[batch][few][mixed] = 2 * rises.sum(axis=1)
    return ratios
