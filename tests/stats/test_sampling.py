"""The pieces that the tests, the metrics and the report share."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from cpc._sampling import clustered_variance, mean_interval, standard_error
from cpc.metrics import brier, nll
from cpc.metrics._scores import brier_table, mean_score, nll_table


def binary(risk, n_rows):
    return np.tile([1 - risk, risk], (n_rows, 1))


def test_clustered_variance_of_a_vector_and_of_columns():
    values, groups = np.array([[1.0, 0], [2, 1], [-4, 1], [1, -2]]), np.array([1, 0, 1, 0])
    assert clustered_variance(values[:, 0], None) == 22
    assert clustered_variance(values[:, 0], groups) == 18
    assert clustered_variance(values, groups).tolist() == [[18, -6], [-6, 2]]


def test_ordinary_rows_get_students_interval():
    values = np.random.default_rng(0).uniform(size=300)
    found = mean_interval(values, None, lowest=0.0, highest=1.0)
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    found = mean_interval(values, np.arange(300) // 3, lowest=0.0, highest=1.0)
    means = values.reshape(100, 3).mean(axis=1)
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(means, 0).confidence_interval()
    )


@pytest.mark.parametrize("events", [0, 1, 2, 5, 15])
@pytest.mark.parametrize("size", [1, 10])
def test_a_rare_count_gets_the_exact_upper_limit(events, size):
    groups = np.arange(5_000).repeat(size)
    found = mean_interval(1.0 * (groups < events), groups, lowest=0.0, highest=1.0)
    assert found.high == pytest.approx(
        stats.binomtest(events, 5_000).proportion_ci().high, rel=0.01
    )


@pytest.mark.parametrize("table", [nll_table, brier_table])
@pytest.mark.parametrize(("n_rows", "rate"), [(200, 0.01), (1_000, 0.001), (1_000, 0.01)])
@pytest.mark.parametrize("claimed", [1, 0.01])
def test_exact_coverage_of_a_mean_score_when_mistakes_are_rare(table, n_rows, rate, claimed):
    probs = binary(claimed * rate, n_rows)
    truth = table(probs)[0] @ [1 - rate, rate]
    found = [mean_score(table, probs, 1 * (np.arange(n_rows) < k)) for k in range(35)]
    covered = [each.low <= truth <= each.high for each in found]
    assert stats.binom.pmf(range(35), n_rows, rate) @ covered >= 0.95


@pytest.mark.parametrize(("table", "metric"), [(nll_table, nll), (brier_table, brier)])
def test_mean_scores_and_their_differences_are_those_of_the_metrics(random_pair, table, metric):
    first, second, labels = random_pair(0)
    first, second = (np.pad(probs, [(0, 0), (0, 1)]) for probs in (first, second))
    assert mean_score(table, first, labels).value == pytest.approx(metric(first, labels))
    found = mean_score(table, first, labels, minus=second)
    assert found.value == pytest.approx(metric(first, labels) - metric(second, labels))
    assert found.low < found.value < found.high


@pytest.mark.parametrize(
    ("probs", "labels", "reason"),
    [
        (np.eye(2), [0, 0], "probability 0"),
        (np.eye(2), [0, 1], "infinite"),
        (softmax([[1.0, 0]], axis=1), [0], "one row"),
    ],
)
def test_no_interval_comes_with_a_reason(probs, labels, reason):
    found = mean_score(nll_table, probs, np.array(labels))
    assert np.isnan([found.low, found.high]).all()
    assert reason in found.reason


@pytest.mark.parametrize("size", [1, 4])
def test_the_weighted_error_is_the_sandwich_of_a_regression_on_a_constant(size):
    sm = pytest.importorskip("statsmodels.api")
    rng = np.random.default_rng(0)
    values, weights = rng.uniform(size=400), rng.uniform(1, 3, 400)
    groups = np.arange(400) // size
    fit = sm.WLS(values, np.ones(400), weights).fit(
        cov_type="cluster", cov_kwds={"groups": groups}, use_t=True
    )
    assert standard_error(values, groups, 1e200 * weights)[0] / 400 == pytest.approx(fit.bse[0])
    found = mean_interval(values, groups, lowest=0.0, highest=1.0, weights=weights)
    assert (found.low, found.high) == pytest.approx(tuple(fit.conf_int()[0]))


def test_a_row_of_weight_zero_has_no_part_in_an_interval():
    values, groups = np.append(np.inf, np.arange(40) / 40), np.append(0, 1 + np.arange(40) // 2)
    found = mean_interval(
        values, groups, lowest=0.0, highest=values + 1, weights=1.0 * (groups > 0)
    )
    assert found == mean_interval(values[1:], groups[1:] - 1, lowest=0.0, highest=values[1:] + 1)
