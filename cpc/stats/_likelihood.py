"""Three tests that set a total log score against what a model expects of it."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Floats, Integers, check_count, check_probs
from cpc._sampling import monte_carlo_pvalue, rare_event_tail
from cpc.stats._inputs import (
    Method,
    check_clusters,
    check_method,
    check_pair,
    choose_method,
    identical,
    label_probs,
    label_probs_of_pair,
    match_models,
)
from cpc.stats._moments import score_moments, z_test
from cpc.stats._monte_carlo import simulate_total_score
from cpc.stats._result import CHECKED_UP_TO, IDENTICAL, HypothesisTest, concluded, refuted

_MODEL_IS_TRUE = "The labels are drawn from the model's probabilities."


def true_model_test(
    probs: ArrayLike,
    labels: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    method: Method = "auto",
    n_train: int | None = None,
    n_draws: int = 9999,
    seed: int = 0,
) -> HypothesisTest:
    r"""Test whether the labels could have been drawn from the model.

    The log-likelihood :math:`L = \sum_n \ln p_{n y_n}` is compared with its expectation under
    the model, :math:`\mu = \sum_n \sum_i p_{ni} \ln p_{ni}` (Hillel et al., 2018). The slides give
    no formula for the variance or the p-value; ours are inferred from their table. The test sees
    only overall over- or underconfidence: a calibrated model passes, however uninformative.

    Parameters
    ----------
    probs : array_like, shape (N, C)
        Predictions for held-out rows. An unavailable alternative has probability 0.
    labels : array_like, shape (N,)
        Classes from 0 to C - 1, or by name if ``probs`` is a DataFrame that names them. One that
        has probability 0 gives a p-value of 0.
    groups : array_like, shape (N,), optional
        An identifier shared by rows that may be dependent, such as one respondent's answers.
    method : {"auto", "asymptotic", "monte-carlo"}
        ``"auto"`` simulates where the normal approximation is doubtful. With ``groups`` or
        ``n_train`` it cannot, and warns instead. With ``groups``, the p-value is raised where too
        few rare outcomes were seen, as in :func:`paired_test`.
    n_train : int, optional
        The number of rows that the model was fitted to. It multiplies the variance by
        ``1 + N / n_train``, so that the null is a correct specification rather than exact
        predictions. This holds for a logit fitted by maximum likelihood, not for any learner.
    n_draws, seed : int
        The size and seed of the simulation.

    Returns
    -------
    HypothesisTest
        ``statistic`` is z, negative for an overconfident model; the p-value is two-sided.

    Examples
    --------
    A model that claims 90% and is right 80% of the time:

    >>> print(true_model_test([[0.9, 0.1]] * 200, [0] * 160 + [1] * 40))
    True-model test
      Null     The labels are drawn from the model's probabilities.
      Result   z = -4.71, p < 0.0001
      Method   asymptotic
      Reading  Rejected at 5%: the model is overconfident.
    """
    check_method(method, n_draws, groups=groups, n_train=n_train)
    if n_train is not None:
        check_count(n_train, "n_train")
    matrix, targets = match_models({"probs": probs}, labels, groups=groups)
    model = check_probs(matrix, "probs")
    with np.errstate(divide="ignore"):
        scores = np.log(label_probs(model, targets))
    clusters = check_clusters(groups, len(model))
    result, bound = _score_test(model, None, scores, clusters, method, n_draws, seed, n_train)
    return concluded(
        result,
        bound,
        f"the model is {'over' if result.statistic < 0 else 'under'}confident",
        "there is no sign of overall over- or underconfidence, which is all that this test can see",
    )


def kl_divergence_test(reference: ArrayLike, model: ArrayLike) -> HypothesisTest:
    r"""Measure how far apart two models are, as in the table of Hillel et al. (2018).

    The statistic is :math:`z = D / \sigma`, where
    :math:`D = \sum_n \sum_i p^r_{ni} \ln (p^r_{ni} / p^m_{ni})` and :math:`\sigma` is the standard
    deviation of the log-likelihood ratio when the reference is true. The slides give only
    :math:`D`; the rest is the reading that reproduces their table. It never sees a label, so it
    is **not a valid test**: for that, use :func:`log_ratio_test` or :func:`paired_test`.

    Parameters
    ----------
    reference, model : array_like, shape (N, C)
        Two models' predictions for the same rows.

    Returns
    -------
    HypothesisTest
        ``observed`` is :math:`D`. ``pvalue`` is two-sided; half of it is roughly the chance that
        the model outscores a true reference on these rows. If the model rules out a class that
        the reference allows, :math:`D` is infinite and the rest is NaN.

    Examples
    --------
    >>> result = kl_divergence_test([[0.6, 0.4]] * 100, [[0.5, 0.5]] * 100)
    >>> round(result.observed, 2), round(result.statistic, 2)
    (2.01, 1.01)
    """
    reference, model, _ = check_pair(reference, model, None)
    if identical(reference, model):
        divergence, std, z, pvalue, reading = 0.0, 0.0, 0.0, 1.0, "the models are identical"
    else:
        moments = score_moments(reference, model)
        divergence, std = max(0.0, -float(moments.means.sum())), math.sqrt(moments.variance)
        if math.isinf(divergence):
            z = pvalue = math.nan
            reading = "the model rules out a class that the reference allows, so it is infinite"
        else:
            z, pvalue = z_test(divergence, std, len(model), two_sided=True)
            reading = (
                "were the reference true, the model would outscore it on these rows with "
                f"probability {'below 0.01' if pvalue < 0.02 else f'about {pvalue / 2:.2f}'}"
            )
    return HypothesisTest(
        name="Kullback-Leibler divergence test",
        null="The two models predict the same probabilities.",
        method="descriptive",
        reading=f"This reads no labels, so it measures separation and not fit: {reading}.",
        symbol="z",
        statistic=z,
        pvalue=pvalue,
        observed=divergence,
        expected=0.0,
        std=std,
    )


def log_ratio_test(
    reference: ArrayLike,
    model: ArrayLike,
    labels: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    method: Method = "auto",
    n_draws: int = 9999,
    seed: int = 0,
) -> HypothesisTest:
    r"""Test the model against the alternative that the reference is true.

    The log-likelihood ratio :math:`S = \sum_n \ln (p^r_{n y_n} / p^m_{n y_n})` is compared with
    its distribution when the labels come from the model. By the Neyman-Pearson lemma no test is
    more powerful against that alternative. Rejection refutes the model; it does not show that the
    reference is better.

    Parameters
    ----------
    reference, model : array_like, shape (N, C)
        Two models' predictions for the same held-out rows.
    labels, groups, method, n_draws, seed
        As for :func:`true_model_test`.

    Returns
    -------
    HypothesisTest
        ``statistic`` is z, ``observed`` is :math:`S`, and the p-value is the upper tail. If the
        reference rules out a class that the model allows, z is NaN and only simulation works.

    Examples
    --------
    >>> result = log_ratio_test([[0.6, 0.4]] * 100, [[0.5, 0.5]] * 100, [0] * 60 + [1] * 40)
    >>> round(result.statistic, 2), round(result.pvalue, 3)
    (2.0, 0.023)
    """
    check_method(method, n_draws, groups=groups)
    reference, model, labels = check_pair(reference, model, labels, groups=groups)
    clusters = check_clusters(groups, len(model))
    r, m = label_probs_of_pair(reference, model, labels)
    exact = partial(
        HypothesisTest, name="Log-ratio test", null=_MODEL_IS_TRUE, symbol="z", method="exact"
    )
    if identical(reference, model):
        return exact(reading=IDENTICAL, statistic=0.0, pvalue=1.0, observed=0.0)
    if (m == 0).any():
        return exact(reading=refuted(m == 0), statistic=math.inf, pvalue=0.0, observed=math.inf)
    with np.errstate(divide="ignore"):
        scores = np.log(r) - np.log(m)
    return concluded(
        *_score_test(model, reference, scores, clusters, method, n_draws, seed),
        "the labels depart from the model towards the reference, which need not be the better of "
        "the two",
        "the labels show no departure towards the reference",
    )


def _score_test(
    model: Floats,
    reference: Floats | None,
    scores: Floats,
    clusters: tuple[Integers | None, list[str]],
    method: Method,
    n_draws: int,
    seed: int,
    n_train: int | None = None,
) -> tuple[HypothesisTest, float]:
    """The log-ratio test, or without a reference the true-model test, and its rare-event bound."""
    two_sided, (codes, cautions) = reference is None, clusters
    moments = score_moments(model, reference)
    scores = scores + moments.shifts
    observed, expected = float(scores.sum()), float(moments.means.sum())
    used, doubts = choose_method(method, moments.rho, can_simulate=codes is None and not n_train)
    if math.isinf(expected) and used != "monte-carlo":
        raise ValueError(
            f"reference gives probability 0 to a class that model allows in row "
            f"{np.isinf(moments.means).argmax()}, so the log-ratio has no variance; use "
            "method='monte-carlo' without groups, or convex_combination_test"
        )
    std, design_effect = moments.std(scores, codes)
    inflation = math.sqrt(1 + len(model) / n_train) if n_train else 1.0
    z, pvalue = z_test(observed - expected, std * inflation, len(model), two_sided=two_sided)

    draws, bound, reading = None, 0.0, ""
    if two_sided and observed == -math.inf:
        used, cautions, doubts, reading = "exact", [], [], refuted(scores == -math.inf)
    elif used == "monte-carlo":
        draws = simulate_total_score(model, reference, n_draws, seed)
        pvalue = monte_carlo_pvalue(draws, observed)
        if two_sided:
            pvalue = min(1.0, 2 * pvalue, 2 * monte_carlo_pvalue(-draws, -observed))
    elif codes is not None and pvalue <= CHECKED_UP_TO:
        residuals = np.sign(-z) * (scores - moments.means)
        event = moments.rho * math.sqrt(moments.variance)  # a typical surprise, under the model
        bound = (1 + two_sided) * rare_event_tail(residuals, codes, event, abs(z) * std)
    result = HypothesisTest(
        name="True-model test" if two_sided else "Log-ratio test",
        null="The model is correctly specified." if n_train else _MODEL_IS_TRUE,
        method=used,
        reading=reading,
        symbol="z",
        statistic=z,
        pvalue=pvalue,
        observed=observed,
        expected=expected,
        std=std * inflation,
        design_effect=design_effect,
        rho=moments.rho,
        null_distribution=draws,
        cautions=(*cautions, *doubts),
    )
    return result, bound
