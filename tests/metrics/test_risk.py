"""`risk_summary` against statsmodels, scikit-learn, published figures and the definitions."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

from cpc.metrics import risk_summary


def cohort(n_rows=1_500, *, slope=0.7, shift=0.3, seed=0):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-1.5, 1.5, n_rows).round(1)  # with ties
    return expit(log_odds), rng.random(n_rows) < expit(shift + slope * log_odds)


def ends(interval):
    return interval.value, interval.low, interval.high


@pytest.mark.parametrize(
    ("forecast", "figures"),
    [
        ("EMOS", (0.2320, 0.0183, 0.0305, 0.2442)),
        ("ENS", (0.2662, 0.0661, 0.0441, 0.2442)),
        ("Logistic", (0.2057, 0.0171, 0.0555, 0.2442)),
    ],
)
def test_the_rain_forecasts_for_niamey(test_data, forecast, figures):
    """EMOS is as printed by the R package of Dimitriadis, Gneiting and Jordan (2021)."""
    days = pd.read_csv(test_data / "forecasts/niamey_2016.csv")
    found = risk_summary(days[forecast], days["obs"])
    parts = found.brier, found.miscalibration, found.discrimination, found.uncertainty
    assert parts == pytest.approx(figures, abs=5e-5)
    assert np.isfinite([ends(found.slope), ends(found.intercept), ends(found.auc)]).all()


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("design", ["plain", "weights", "groups"])
def test_the_slope_and_the_intercept_are_those_of_statsmodels(design):
    sm = pytest.importorskip("statsmodels.api")
    risk, outcome = cohort()
    weights = np.where(outcome, 1.0, 4.0) if design == "weights" else None
    groups = np.arange(500).repeat(3) if design == "groups" else None
    if groups is not None:
        risk, outcome = risk[groups], outcome[groups]
    found = risk_summary(risk, outcome, groups=groups, sample_weight=weights)
    x, ones = logit(risk), np.ones(len(risk))
    clusters = {"groups": np.arange(len(risk)) if groups is None else groups}
    for ours, columns, offset in ((found.slope, np.c_[ones, x], None), (found.intercept, ones, x)):
        model = sm.GLM(1.0 * outcome, columns, sm.families.Binomial(), offset, var_weights=weights)
        fit = model.fit(cov_type="cluster", cov_kwds=clusters)
        error = max(fit.bse[-1], model.fit().bse[-1])
        assert ours.value == pytest.approx(fit.params[-1], abs=1e-7)
        tolerance = 0.1 if design == "weights" else 0.005
        assert ours.high - ours.value == pytest.approx(1.96 * error, rel=tolerance)
        assert ours.value - ours.low >= 1.95 * fit.bse[-1]


@pytest.mark.parametrize("weighted", [False, True])
def test_the_auc_and_the_decomposition_are_those_of_scikit_learn(weighted):
    risk, outcome = cohort()
    weights = np.random.default_rng(1).integers(0, 5, len(risk)) if weighted else None
    found = risk_summary(risk, outcome, sample_weight=weights)
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(risk, outcome, weights).predict(risk)
    constant = np.full(len(risk), np.average(outcome, weights=weights))
    own, best, base = (
        brier_score_loss(outcome, x, sample_weight=weights) for x in (risk, isotonic, constant)
    )
    assert found.auc.value == pytest.approx(roc_auc_score(outcome, risk, sample_weight=weights))
    parts = found.brier, found.miscalibration, found.discrimination, found.uncertainty
    assert parts == pytest.approx((own, own - best, base - best, base))


def test_the_auc_has_delongs_variance():
    risk, outcome = cohort(300)
    wins = 0.5 + np.sign(risk[outcome, None] - risk[~outcome]) / 2
    auc = wins.mean()
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    margin = 1.959964 * np.sqrt(variance) / (auc * (1 - auc))
    expected = expit(logit(auc) + np.array([0, -margin, margin]))
    assert ends(risk_summary(risk, outcome).auc) == pytest.approx(expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_net_benefit_follows_its_definition_and_acts_on_a_risk_at_the_threshold(dtype):
    risk, outcome = cohort()
    risk, weights = risk.round(1), np.where(outcome, 1, 7)
    found = risk_summary(risk.astype(dtype), outcome, sample_weight=weights)
    thresholds = np.array([0, 0.1, 0.25, 0.7, 0.99])
    gains = np.where(outcome, 1, -(thresholds / (1 - thresholds))[:, None])
    acted = np.average(gains * (risk >= thresholds[:, None]), axis=1, weights=weights)
    assert found.net_benefit(thresholds) == pytest.approx(acted)
    assert found.net_benefit(0.25) == pytest.approx(acted[2])
    assert found.net_benefit_of_all(thresholds) == pytest.approx(gains @ weights / weights.sum())
    for threshold in (1, -0.1, 20, np.nan):
        with pytest.raises(ValueError, match="thresholds"):
            found.net_benefit([0.5, threshold])


def test_certain_risks_count_everywhere_but_in_the_slope():
    risk, outcome = cohort()
    more, happened = np.r_[risk, [0] * 50, 1], np.r_[outcome, [1] * 20, [0] * 30, 1]
    found = risk_summary(more, happened)
    assert (found.certain, found.certain_wrong) == (51, 20)
    assert ends(found.slope) == pytest.approx(ends(risk_summary(risk, outcome).slope))
    assert expit(logit(more) + found.intercept.value).sum() == pytest.approx(happened.sum())


@pytest.mark.parametrize(
    ("risk", "outcome", "undefined"),
    [
        ([0.3] * 6, [0, 1, 0, 0, 1, 0], {"slope"}),
        ([0.1, 0.2, 0.3, 0.6, 0.7, 0.9], [0, 0, 0, 1, 1, 1], {"slope"}),
        ([0.1, 0.2, 0.5, 0.5, 0.7, 0.9], [1, 1, 1, 0, 0, 0], {"slope"}),
        ([0, 0, 0, 1, 1, 1], [0, 0, 1, 0, 1, 1], {"slope", "intercept"}),
        ([0, 0, 0, 0.5, 0.6], [1, 1, 1, 0, 0], {"slope", "intercept"}),
        ([0.1, 0.2, 0.3], [0, 0, 0], {"slope", "intercept", "auc"}),
        ([0.1], [1], {"slope", "intercept", "auc"}),
        ([1e-300, 1e-200, 0.4, 0.5, 1 - 1e-16], [1, 0, 1, 0, 1], set()),
    ],
)
def test_what_the_rows_cannot_give_comes_with_a_reason(risk, outcome, undefined):
    found = risk_summary(risk, outcome)
    for name in ("slope", "intercept", "auc"):
        part = getattr(found, name)
        assert np.isnan(part.value) == (name in undefined) == bool(part.reason)
        assert name in undefined or part.low <= part.value <= part.high
    assert found.brier == pytest.approx(np.mean(np.subtract(risk, outcome) ** 2))
    assert not {"nan", "inf", "-inf"} & set(str(found).replace(")", " ").split())


def test_a_perfect_ranking_of_few_rows_is_not_certain():
    assert ends(risk_summary([0.1, 0.2, 0.3, 0.6, 0.7], [0, 0, 0, 1, 1]).auc) == pytest.approx(
        (1, 0.025**0.5, 1)
    )


def test_any_small_sample_gives_ordered_results():
    rng = np.random.default_rng(0)
    for _ in range(400):
        n_rows = rng.integers(2, 30)
        risk = expit(rng.normal(size=n_rows) * rng.choice([0.01, 1, 10, 100]))
        weights = rng.lognormal(0, 2, n_rows) if rng.random() < 0.5 else None
        outcome = rng.random(n_rows) < (risk if rng.random() < 0.5 else 0.3)
        found = risk_summary(risk, outcome, sample_weight=weights)
        for part in (found.slope, found.intercept, found.auc):
            assert part.reason or part.low <= part.value <= part.high
        total = found.miscalibration - found.discrimination + found.uncertainty
        assert found.brier == pytest.approx(total)


@pytest.mark.parametrize(
    ("risk", "outcome", "message"),
    [
        ([[0.5, 0.5]], [0], "risk must have shape"),
        ([0.5, 20], [0, 1], "risk row 1"),
        ([0.5, 0.2], [1, 2], "outcome row 1"),
        ([0.5, 0.2], ["ill", "well"], "outcome holds names"),
    ],
)
def test_bad_input_is_named(risk, outcome, message):
    with pytest.raises((ValueError, TypeError), match=message):
        risk_summary(risk, outcome)
