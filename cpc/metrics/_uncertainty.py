"""Is an ECE more than noise, and is one model's lower than another's?"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Floats, Integers, check_count
from cpc._labels import check_same_rows
from cpc._printing import Printable
from cpc._sampling import check_design, few_groups, monte_carlo_pvalue
from cpc.metrics import _noise
from cpc.metrics._bins import Top, check_top, top_label
from cpc.stats._inputs import match_models

_MAX_BINS = 1_000
_MAX_DRAWS = 100_000
_TAIL = 0.025
# A bin's gap counts as real only in so far as it exceeds this many standard errors.
_SHRINKAGE = 1.5


@dataclass(frozen=True)
class ECEUncertainty(Printable):
    """The result of :func:`ece_uncertainty`. Errors are fractions."""

    #: The measured ECE.
    ece: float
    #: The mean ECE that a calibrated model with these confidences would show.
    floor: float
    #: The chance that such a model shows an ECE at least as large.
    pvalue: float
    #: The lower end of a 95% interval for the ECE on unlimited rows, with the same bins.
    low: float
    #: Its upper end.
    high: float

    def __str__(self) -> str:
        return (
            f"ECE {self.ece:.2%} (95% interval {self.low:.2%} to {self.high:.2%}); "
            f"noise floor {self.floor:.2%}, p = {self.pvalue:.2g}"
        )


@dataclass(frozen=True)
class ECEDifference(Printable):
    """The result of :func:`ece_difference`. Errors are fractions."""

    #: The model's ECE minus the reference's; negative if the model is better calibrated.
    difference: float
    #: The lower end of a 95% interval for the difference on unlimited rows.
    low: float
    #: Its upper end.
    high: float

    def __str__(self) -> str:
        return (
            f"ECE of the model minus the reference {self.difference:+.2%} "
            f"(95% interval {self.low:+.2%} to {self.high:+.2%})"
        )


def ece_uncertainty(
    probs: ArrayLike,
    labels: ArrayLike,
    *,
    bins: int = 20,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    seed: int = 0,
    n_draws: int = 9_999,
) -> ECEUncertainty:
    """The ECE with its noise floor, a p-value against that floor, and a 95% interval.

    Noise inflates a measured ECE, so the interval reaches further down than up. It includes 0
    whenever the p-value is above 0.025. The manual gives the method and its measured coverage.

    Parameters
    ----------
    probs : array or tensor, shape (N, C)
        Predicted probabilities.
    labels : array or tensor, shape (N,)
        True classes, as in :func:`ece`.
    bins : int
        The number of equal-width bins, at most 1,000.
    groups : array, shape (N,), optional
        An identifier, such as the patient, shared by rows that may depend on each other. All
        the results then allow for that. Fewer than 20 groups bring a ``RuntimeWarning``.
    sample_weight : array, shape (N,), optional
        Sampling weights, as in :func:`ece`. They may depend on the label.
    seed : int
        The seed of the simulation.
    n_draws : int
        The number of simulated test sets. The p-value is at least 1 / (n_draws + 1).

    Examples
    --------
    >>> result = ece_uncertainty([[0.5, 0.5], [0.5, 0.5]], [0, 0])
    >>> result.ece, round(result.floor, 6), round(result.pvalue, 1), result.low
    (0.5, 0.25, 0.5, 0.0)
    """
    check_same_rows(probs=probs, labels=labels, groups=groups, sample_weight=sample_weight)
    return _uncertainty(top_label(probs, labels), groups, sample_weight, bins, seed, n_draws)


def top_uncertainty(
    confidence: ArrayLike,
    correct: ArrayLike,
    *,
    bins: int = 20,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    seed: int = 0,
    n_draws: int = 9_999,
) -> ECEUncertainty:
    """:func:`ece_uncertainty` from two numbers a row, for top-1 files and streamed predictions.

    ``confidence``, shape (N,), is the probability of each row's predicted class, and ``correct``
    says whether that class was the label. Any probability and its outcome will do, such as those
    of the positive class. The other arguments are those of :func:`ece_uncertainty`.

    Examples
    --------
    >>> result = top_uncertainty([0.9] * 100, [True] * 70 + [False] * 30)
    >>> round(result.ece, 6), result.pvalue
    (0.2, 0.0001)
    """
    check_same_rows(
        confidence=confidence, correct=correct, groups=groups, sample_weight=sample_weight
    )
    return _uncertainty(check_top(confidence, correct), groups, sample_weight, bins, seed, n_draws)


def _uncertainty(
    rows: Top,
    groups: ArrayLike | None,
    sample_weight: ArrayLike | None,
    bins: int,
    seed: int,
    n_draws: int,
) -> ECEUncertainty:
    bins, n_draws, rng = _check_options(bins, n_draws, seed)
    weights, codes, confidence, correct = check_design(sample_weight, groups, *rows)
    n_rows, codes = len(correct), _dependent_groups(codes)
    model = _noise.Residuals(confidence, correct, weights, bins, codes)
    ece, cov = model.sums.ece, _noise.covariance([model], codes)
    student = _noise.student_factor(codes, n_draws, rng)

    floor, pvalue = model.floor, 0.0
    # Labels cannot be drawn again under weights. On rare events, groups may only raise the p-value.
    if weights is None and (codes is None or model.clump):
        pvalue = monte_carlo_pvalue(_noise.calibrated_totals(model, n_draws, rng), n_rows * ece)
    if codes is not None or weights is not None:
        # Calibration fixes each row's own variance; only the covariances need estimating.
        null_cov = cov - _noise.covariance([model], None) + np.diag(model.calibrated_variance)
        if model.clump:
            clumped = model.clump * model.calibrated_variance
            np.fill_diagonal(null_cov, np.maximum(null_cov.diagonal(), clumped))
        null = np.abs(_noise.gaussian(null_cov, n_draws, rng)).sum(axis=1)
        floor = floor if codes is None else null.mean() / n_rows
        if weights is not None:  # a heavy row that was seen counts in full
            np.fill_diagonal(null_cov, np.maximum(null_cov.diagonal(), cov.diagonal()))
            null = np.abs(_noise.gaussian(null_cov, n_draws, rng)).sum(axis=1)
        pvalue = max(pvalue, monte_carlo_pvalue(null * student[:, 0], n_rows * ece))

    cov += np.diag(_noise.unseen_variance(model, cov))
    least, most = _error_bounds(model.surplus, student * _noise.gaussian(cov, n_draws, rng))
    low = ece - np.quantile(most, 1 - _TAIL) / n_rows if pvalue <= _TAIL else 0
    high = ece - np.quantile(least, _TAIL) / n_rows
    ece, floor, low, high = np.clip([ece, floor, low, high], 0, 1).tolist()
    return ECEUncertainty(ece, floor, pvalue, low, high)


def ece_difference(
    reference: ArrayLike,
    model: ArrayLike,
    labels: ArrayLike,
    *,
    bins: int = 20,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    seed: int = 0,
    n_draws: int = 9_999,
) -> ECEDifference:
    """The model's ECE minus the reference's on the same rows, with a paired 95% interval.

    The interval allows for the two models having different noise floors. ``reference`` and
    ``model`` are probabilities of shape (N, C); the other arguments are those of
    :func:`ece_uncertainty`.

    Examples
    --------
    >>> labels = [0, 0, 0, 1] * 250
    >>> result = ece_difference([[0.95, 0.05]] * 1000, [[0.75, 0.25]] * 1000, labels)
    >>> round(result.difference, 4), result.high < 0
    (-0.2, True)
    """
    models = {"reference": reference, "model": model}
    reference, model, labels = match_models(
        models, labels, groups=groups, sample_weight=sample_weight
    )
    old, new = top_label(reference, labels, "reference"), top_label(model, labels, "model")
    return top_difference(old, new, groups, bins, seed, n_draws, sample_weight=sample_weight)


def top_difference(
    reference: Top,
    model: Top,
    groups: ArrayLike | None,
    bins: int,
    seed: int,
    n_draws: int = 9_999,
    *,
    sample_weight: ArrayLike | None = None,
) -> ECEDifference:
    bins, n_draws, rng = _check_options(bins, n_draws, seed)
    weights, codes, *rows = check_design(sample_weight, groups, *reference, *model)
    n_rows, codes = len(rows[0]), _dependent_groups(codes)
    old, new = (_noise.Residuals(rows[i], rows[i + 1], weights, bins, codes) for i in (0, 2))
    cov = _noise.covariance([old, new], codes)
    student = _noise.student_factor(codes, n_draws, rng)
    seen = student * _noise.gaussian(cov, n_draws, rng)

    bounds = []
    for each, part in ((old, slice(None, bins)), (new, slice(bins, None))):
        variance = _noise.unseen_variance(each, cov[part, part])
        unseen = _noise.gaussian(np.diag(variance), n_draws, rng)
        bounds.append(_error_bounds(each.surplus, seen[:, part] + student * unseen))
    (old_least, old_most), (new_least, new_most) = bounds
    difference = np.abs(new.surplus).sum() - np.abs(old.surplus).sum()
    low = difference - np.quantile(new_most - old_least, 1 - _TAIL)
    high = difference - np.quantile(new_least - old_most, _TAIL)

    # The ECEs differ by no more than their bins do, which is the tighter limit for near twins.
    apart = new.surplus - old.surplus
    slack = np.quantile(np.abs(seen[:, bins:] - seen[:, :bins]).sum(axis=1), 1 - _TAIL)
    same_rows = np.array_equal(new.values, old.values)
    limit = 0 if same_rows else min(np.abs(apart).sum() + slack, n_rows)
    return ECEDifference(*(np.clip([difference, low, high], -limit, limit) / n_rows).tolist())


def _error_bounds(surplus: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """For each draw of the noise, the least and the most that it adds to the absolute sum.

    Noise moves a bin with a large true gap either way, but can only inflate a bin with none.
    The least takes every gap to be large; the most takes it to be as small as is plausible.
    """
    standard_error = np.sqrt((noise**2).mean(axis=0))
    shrunk = np.sign(surplus) * (np.abs(surplus) - _SHRINKAGE * standard_error).clip(0)
    # Gaps of unclear sign lean the way of the whole: within groups, the bins move together.
    signs = np.where(shrunk != 0, np.sign(shrunk), 1.0 if surplus.sum() > 1e-6 else -1.0)
    return noise @ signs, np.abs(shrunk + noise).sum(axis=1) - np.abs(shrunk).sum()


def _check_options(bins: int, n_draws: int, seed: int) -> tuple[int, int, np.random.Generator]:
    return (
        check_count(bins, "bins", most=_MAX_BINS),
        check_count(n_draws, "n_draws", least=199, most=_MAX_DRAWS),
        np.random.default_rng(check_count(seed, "seed", least=0)),
    )


def _dependent_groups(codes: Integers | None) -> Integers | None:
    """The groups' codes, or None if every row stands alone."""
    if codes is None or codes.max() + 1 == len(codes):
        return None
    for caution in few_groups(codes):
        warnings.warn(caution, RuntimeWarning, stacklevel=4)
    return codes
