"""Sampling weights in the scores, their intervals and the tests."""

import json
import runpy
from dataclasses import astuple, is_dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as sklearn

from cpc import metrics, stats
from cpc.stats._counts import Event, least_likely, proportion

TESTS = Path(__file__).parents[1]
NAMES = (
    "accuracy ace aurc brier brier_decomposition classwise_ece ece mce nll pairwise_ece smooth_ece"
)
SCORES = {name: getattr(metrics, name) for name in NAMES.split()}
SCORES["mass"] = partial(metrics.ece, binning="mass")


def blurred(probs):
    return 0.7 * probs + 0.3 / probs.shape[1]


def reliability(probs, labels, sample_weight=None):
    sums = metrics.Reliability(5).update(probs, labels, sample_weight=sample_weight)
    return [sums.n, sums.ece, sums.accuracy, sums.floor, *np.ravel(sums.bin_intervals())]


def paired(probs, labels, **options):
    found = stats.paired_test(probs, blurred(probs), labels, **options)
    return [found.statistic, found.pvalue, found.observed, found.df]


def risk(probs, labels, **options):
    found = metrics.risk_summary(probs[:, 0], labels == 0, **options)
    return [x for part in (found.slope, found.intercept, found.auc) for x in astuple(part)[:3]]


def counts(probs, labels, sample_weight=None):
    found = least_likely([Event("a", probs[:, 0], labels == 0, None, sample_weight)], 1)
    share = proportion(labels == 0, None, sample_weight, probs[:, 0])
    return [*astuple(found[0])[1:], *astuple(found[1])[1:], share.low, share.high]


ALL = SCORES | {
    "uncertainty": partial(metrics.ece_uncertainty, n_draws=199),
    "difference": lambda p, y, **options: metrics.ece_difference(p, blurred(p), y, **options),
    **{function.__name__: function for function in (reliability, paired, risk, counts)},
}


def numbers(result):
    return np.ravel(astuple(result) if is_dataclass(result) else result)


@pytest.fixture
def weighted(simulate):
    probs, labels = simulate(600, 4)
    return probs, labels, np.random.default_rng(1).integers(0, 4, 600) * (1 + 2 * (labels == 0))


def test_the_scores_are_those_of_scikit_learn(weighted):
    probs, labels, weights = weighted
    for ours, theirs, given in [
        (metrics.accuracy, sklearn.accuracy_score, probs.argmax(axis=1)),
        (metrics.nll, sklearn.log_loss, probs),
        (metrics.brier, sklearn.brier_score_loss, probs),
    ]:
        expected = theirs(labels, given, sample_weight=weights)
        assert ours(probs, labels, sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize("name", [*SCORES, "pairwise_histograms"])
@pytest.mark.parametrize("shape", [(600, 2), (700, 200)])
def test_a_whole_weight_scores_as_that_many_copies(simulate, name, shape):
    score, (probs, labels) = SCORES.get(name, metrics.pairwise_histograms), simulate(*shape)
    weights = np.random.default_rng(0).integers(0, 4, len(labels))
    copies = score(probs.repeat(weights, axis=0), labels.repeat(weights))
    found = score(probs, labels, sample_weight=weights)
    assert numbers(found) == pytest.approx(numbers(copies), abs=1e-7)


@pytest.mark.parametrize("function", ALL.values(), ids=ALL)
def test_scale_row_order_and_rows_of_weight_zero_do_not_matter(function, weighted):
    probs, labels, weights = weighted
    kept = np.flatnonzero(weights)[::-1]
    expected = numbers(function(probs[kept], labels[kept], sample_weight=weights[kept]))
    probs[weights == 0] = [1, 0, 0, 0]  # many of these labels now have probability 0
    for scale in (1e-90, 1, 1e90):
        found = function(probs, labels, sample_weight=scale * weights)
        assert numbers(found) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("function", ALL.values(), ids=ALL)
def test_equal_weights_change_nothing(function, weighted):
    probs, labels, _ = weighted
    found = function(probs, labels, sample_weight=np.full(600, 0.3))
    assert numbers(found) == pytest.approx(numbers(function(probs, labels)))


def test_a_case_control_table_is_calibrated_only_with_its_weights():
    probs, labels = np.tile([0.9, 0.1], (200, 1)), np.repeat([1, 0], 100)
    weights = np.where(labels, 1, 9)
    found = metrics.ece_uncertainty(probs, labels, sample_weight=weights)
    assert (found.ece, found.pvalue) == pytest.approx((0, 1), abs=1e-9)
    assert metrics.ece_uncertainty(probs, labels).pvalue < 0.001


@pytest.mark.parametrize("cases", [0, 3, 12, 40])
def test_the_count_test_of_a_case_control_sample_is_the_exact_binomial_test(cases):
    happened = np.arange(40) < cases
    # A risk of 2%, with one control in 49 sampled, leads to as many cases as controls. A second
    # stratum shows the two weights, even where the first lacks one outcome.
    weights = np.where(np.r_[happened, np.arange(200) < 100], 1.0, 49.0)
    event = Event("a", np.full(240, 0.02), weights == 1, None, weights)
    total = least_likely([event], 1)[0]
    assert total.pvalue == pytest.approx(binomtest(cases + 100, 240).pvalue)
    assert total.observed / total.rows == pytest.approx(np.average(weights == 1, weights=weights))


def test_the_paired_test_is_a_weighted_regression_with_a_sandwich_variance(weighted):
    sm = pytest.importorskip("statsmodels.api")
    probs, labels, weights = weighted
    weights, groups = weights + 5, np.arange(600) // 3
    gains = np.log(probs / blurred(probs))[np.arange(600), labels]
    fit = sm.WLS(gains, np.ones(600), weights).fit(cov_type="cluster", cov_kwds={"groups": groups})
    options = {"groups": groups, "sample_weight": weights}
    found = stats.paired_test(probs, blurred(probs), labels, **options)
    assert found.statistic == pytest.approx(fit.tvalues[0])
    models = {"a": probs, "b": blurred(probs)}
    assert stats.compare_models(models, labels, **options).results["a", "b"] == found
    with pytest.raises(ValueError, match="sample_weight"):
        stats.compare_models(models, labels, test="convex", **options)


def test_an_error_counts_the_rows_of_weight_zero():
    probs = [[0.5, 0.5], [0.5, 0.5], [1, 0]]
    with pytest.raises(ValueError, match="row 2"):
        stats.paired_test(probs, [[0.4, 0.6]] * 3, [0, 0, 1], sample_weight=[0, 1, 2])


def test_weighted_sums_do_not_depend_on_the_batches(weighted):
    probs, labels, weights = weighted
    whole, parts = metrics.Reliability(), metrics.Reliability()
    whole.update(probs, labels, sample_weight=weights)
    for row in np.arange(600)[:, None]:
        parts.merge(
            metrics.Reliability().update(probs[row], labels[row], sample_weight=weights[row])
        )
    assert (parts.ece, parts.floor) == pytest.approx((whole.ece, whole.floor))
    assert whole.ece == pytest.approx(metrics.ece(probs, labels, sample_weight=weights))
    with pytest.raises(ValueError, match="sample_weight"):
        parts.update(probs, labels, sample_weight=-weights)
    assert parts.n == np.count_nonzero(weights)


def test_version_2_is_read_and_written():
    probs, labels, weights = [[0.5, 0.25, 0.25], [0.75, 0.25, 0], [1, 0, 0]], [0, 1, 0], [0.5, 2, 4]
    for name, sums in {
        "reliability": metrics.Reliability(4).update(probs, labels, sample_weight=weights),
        "pairwise-histograms": metrics.pairwise_histograms(
            probs, labels, bins=4, sample_weight=weights
        ),
    }.items():
        saved = json.loads((TESTS / f"fixtures/{name}-v2.json").read_text())
        assert sums.to_dict() == saved
        assert type(sums).from_dict(saved) == sums


@pytest.mark.parametrize("name", ["Case-control, 1% events", "Survey", "Low risks thinned 30-fold"])
def test_false_alarms_and_misses_stay_near_one_in_twenty(name):
    benchmark, runs = runpy.run_path(str(TESTS.parent / "benchmarks/weights.py")), 100
    design = next(design for design in benchmark["DESIGNS"] if design.name == name)
    rates = benchmark["rates"](design, runs)
    errors = [rate for (table, _), rate in rates.items() if table != "power"]
    assert max(errors) <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / runs)
    assert np.mean(errors) <= 0.05
    assert rates["power", "Total"] > 0.2
