"""Which of two models predicts better?"""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from cpc._sampling import check_design, few_groups, rare_event_tail, reach, standard_error
from cpc._weighted_counts import class_factors
from cpc.stats._inputs import (
    check_pair,
    identical,
    label_probs_of_pair,
    log_rescaling,
)
from cpc.stats._moments import log_ratio_range
from cpc.stats._result import CHECKED_UP_TO, IDENTICAL, HypothesisTest, concluded


def paired_test(
    reference: ArrayLike,
    model: ArrayLike,
    labels: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> HypothesisTest:
    r"""Test whether two models have the same expected log score. Neither need be true.

    This is a t-test on :math:`d_n = \ln (p^r_{n y_n} / p^m_{n y_n})`: the test of Vuong (1989)
    on held-out rows, where it needs no correction for the number of parameters.

    A sample that lacks the rare outcomes misleads a t-test. Where few rows carry the variance, a
    small p-value is raised to allow for an outcome that was not seen, and ``method`` is
    ``"conservative"``. If that undoes a rejection, there is a warning and no verdict.

    Parameters
    ----------
    reference, model : array_like, shape (N, C)
        Two models' predictions for the same held-out rows.
    labels : array_like, shape (N,)
        As for :func:`true_model_test`. Neither model may give a label probability 0.
    groups : array_like, shape (N,), optional
        An identifier shared by rows that may be dependent.
    sample_weight : array_like, shape (N,), optional
        Sampling weights, which may depend on the label. They are scaled to average 1, rows of
        weight 0 are dropped, and the variance is the sandwich estimate.

    Returns
    -------
    HypothesisTest
        ``statistic`` is t, positive when the reference is better; the p-value is two-sided.
        ``observed / N`` is the model's negative log-likelihood per row less the reference's, and
        ``std / N`` is its standard error. If that is 0 for different models, t is NaN.

    Examples
    --------
    >>> result = paired_test([[0.7, 0.3]] * 200, [[0.5, 0.5]] * 200, [0] * 140 + [1] * 60)
    >>> round(result.statistic, 2), result.reading
    (2.99, 'Rejected at 5%: the reference predicts better, by 0.082 nats a row.')
    """
    from scipy.special import stdtr

    pair = check_pair(reference, model, labels, groups=groups, sample_weight=sample_weight)
    numbers = np.arange(len(pair[0]))  # of the rows as they were given, for the messages
    weights, codes, reference, model, labels, numbers = check_design(
        sample_weight, groups, *pair, numbers
    )
    cautions = few_groups(codes)
    r, m = label_probs_of_pair(reference, model, labels, numbers)
    outcome = partial(
        HypothesisTest,
        name="Paired test",
        null="The two models have the same expected log score.",
        symbol="t",
        expected=0.0,
    )
    if identical(reference, model):
        return outcome(
            method="exact", reading=IDENTICAL, statistic=0.0, pvalue=1.0, observed=0.0, std=0.0
        )
    for name, chances in (("reference", r), ("model", m)):
        if not chances.all():
            raise ValueError(
                f"{name} gives probability 0 to the label of row {numbers[chances.argmin()]}, so "
                "its log score is infinite; smooth its predictions, or use convex_combination_test"
            )
    if len(model) < 2:
        raise ValueError("labels holds one row, which shows no variance; give at least two")

    differences = np.log(r) - np.log(m) + log_rescaling(reference, model)
    observed = float(differences.sum() if weights is None else weights @ differences)
    std, df = standard_error(differences, codes, weights)
    if std <= 1e-14 * math.sqrt(len(model)) * max(1.0, np.abs(differences).max()):
        std, t, design_effect = 0.0, math.nan, math.nan
        reading = "No verdict: the difference in log score does not vary, so it has no error bar."
    else:
        t, reading = observed / std, ""
        plain = math.nan if codes is None else standard_error(differences, None, weights)[0]
        design_effect = (std / plain) ** 2
    pvalue, bound = float(2 * stdtr(df, -abs(t))), 0.0
    if pvalue <= CHECKED_UP_TO:
        against = -np.sign(t)  # the side of the outcomes that would favour the loser
        factors = None if weights is None else class_factors(model + reference, labels, weights)
        gaps = (against * log_ratio_range(reference, model, factors)).max(axis=0)
        event = reach(gaps if factors is None else gaps * weights / factors[labels])
        bound = 2 * rare_event_tail(against * differences, codes, event, abs(observed), weights)
    result = outcome(
        method="asymptotic",
        reading=reading,
        statistic=t,
        pvalue=pvalue,
        observed=observed,
        std=std,
        df=df,
        design_effect=design_effect,
        cautions=tuple(cautions),
    )
    better, gain = "reference" if t > 0 else "model", abs(observed) / len(model)
    rejected = f"the {better} predicts better, by {gain:.2g} nats a row"
    return concluded(result, bound, rejected, "these rows do not show which model predicts better")
