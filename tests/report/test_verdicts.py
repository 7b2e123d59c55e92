"""Models on which a verdict or its advice is easily wrong."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from cpc import metrics
from cpc.report import assess

PASSES = ("consistent", "inconclusive")
pytestmark = pytest.mark.filterwarnings("error")


def exactly(rates, rows):
    """Blocks of outcomes that have exactly these rates."""
    return np.concatenate([np.arange(rows) < round(rate * rows) for rate in rates])


def test_errors_that_cancel_between_classes_are_found():
    predicted = np.repeat(np.arange(4), 5000)
    labels = np.where(exactly([0.95, 0.95, 0.45, 0.45], 5000), predicted, predicted ^ 1)
    found = assess(0.1 + 0.6 * np.eye(4)[predicted], labels).to_dict()
    assert found["ece"] == pytest.approx(0, abs=1e-9)
    assert min(found["tests"][key]["pvalue"] for key in ("ece", "true_model", "class_totals")) > 0.9
    assert (found["verdict"]["status"], found["verdict"]["size"]) == ("miscalibrated", "large")
    assert found["repair"]["advised"]


def test_errors_that_cancel_between_two_sides_are_found():
    labels = exactly([0.19, 0.21, 0.61, 0.99], 5000)
    found = assess(np.repeat([0.1, 0.3, 0.7, 0.9], 5000), labels).to_dict()
    assert found["ece"] == pytest.approx(0, abs=1e-9)
    assert (found["verdict"]["status"], found["verdict"]["size"]) == ("miscalibrated", "large")
    worst = found["tests"]["class_by_class"]
    assert abs(worst["observed"] - worst["expected"]) / worst["rows"] == pytest.approx(0.09)
    assert found["repair"]["verdict"]["status"] == "consistent"


@pytest.mark.parametrize("columns", [[0, 1], [1, 0], [0, 1, 2]])
@pytest.mark.parametrize("events", [0, 2, 5, 9])
def test_a_few_events_never_show_a_model_to_be_calibrated(events, columns):
    probs = np.tile([1 - 0.01 / 3, 0.01 / 3, 0], (500, 1))[:, columns]
    labels = np.argsort(columns)[np.int64(np.arange(500) < events)]
    verdict = assess(probs, labels).to_dict()["verdict"]
    assert verdict["status"] != "consistent"
    assert (verdict["pvalue"] <= 0.05) == (events == 9)


def test_enough_events_do():
    found = assess(np.full(20_000, 0.01), np.arange(20_000) < 205).to_dict()
    assert found["verdict"]["status"] == "consistent"
    assert found["repair"] is None
    rate = found["positive_class"]
    assert (rate["name"], rate["observed"], rate["expected"]) == ("1", 205, pytest.approx(200))


def test_a_rare_third_class_needs_events_too():
    probs = np.tile([0.5, 0.498, 0.002], (5000, 1))
    verdict = assess(probs, np.repeat([0, 1, 2], [2500, 2488, 12])).to_dict()["verdict"]
    assert verdict["status"] == "inconclusive"
    assert "'2'" in verdict["text"]


def test_balanced_class_weights_predict_too_many_and_get_class_terms():
    x, y = make_classification(16_000, weights=[0.975], flip_y=0, class_sep=0.5, random_state=0)
    boosting = HistGradientBoostingClassifier(max_iter=20, max_depth=3, class_weight="balanced")
    probs, labels = boosting.fit(x[:6000], y[:6000]).predict_proba(x[6000:]), y[6000:]
    assert probs[:, 1].sum() > 5 * labels.sum()
    report = assess(probs[:5000], labels[:5000])
    text = report.to_dict()["verdict"]["text"]
    assert "predicts too many" in text
    assert "confident" not in text
    fit = report.fit_repair()
    assert fit.can_change_predictions
    expected = fit.apply(np.log(probs[5000:]))[:, 1].sum()
    assert expected == pytest.approx(labels[5000:].sum(), rel=0.25)


@pytest.mark.parametrize(("shift", "said"), [(1, "too many"), (-1, "too few")])
def test_shifted_log_odds_get_a_repair_that_shifts_them_back(shift, said):
    rng = np.random.default_rng(0)
    odds = rng.normal(-0.5, 1.5, 5000)
    report = assess(expit(odds + shift), rng.random(5000) < expit(odds))
    assert f"predicts {said} of class '1'" in report.to_dict()["verdict"]["text"]
    assert report.fit_repair().apply([[0.0, shift]])[0, 1] == pytest.approx(0.5, abs=0.03)


def test_advice_does_not_harm_a_model_with_a_cut_tail(simulate):
    model = simulate(6000, 10, spread=3)
    third = np.sort(model.probs, axis=1)[:, [-3]]
    probs = np.where(model.probs >= third, model.probs, 1e-6)
    probs /= probs.sum(axis=1, keepdims=True)
    report = assess(probs[:3000], model.labels[:3000])
    found = report.to_dict()
    assert found["temperature_scaling"]["ece"] > 0.1
    assert "power" not in found["verdict"]["text"]
    repaired = report.fit_repair().apply(np.log(probs[3000:]))
    assert metrics.ece(repaired, model.labels[3000:]) < 0.04


def test_a_repair_that_worsens_the_ece_says_so(simulate):
    model = simulate(3000, 10, spread=3)
    probs = np.where(model.probs > 0.03, model.probs, 1e-9)
    probs /= probs.sum(axis=1, keepdims=True)
    text = assess(probs, model.labels, repair_method="temperature").to_dict()["verdict"]["text"]
    assert "trade-off" in text
    assert "still not calibrated" in text


def opposite_subgroups(rows=20_000):
    rng = np.random.default_rng(0)
    risk, sex = rng.uniform(0.2, 0.8, rows), np.tile(["f", "m"], rows // 2)
    return risk, rng.random(rows) < risk + np.where(sex == "f", 0.15, -0.15), sex


def test_errors_that_cancel_between_subgroups_are_found():
    risk, labels, sex = opposite_subgroups()
    assert assess(risk, labels).to_dict()["verdict"]["status"] == "consistent"
    found = assess(risk, labels, by=sex).to_dict()
    assert found["verdict"]["status"] == "miscalibrated"
    assert (found["verdict"]["size"], found["verdict"]["next"]) == ("large", "repair subgroups")
    women, men = (part["verdict"]["text"] for part in found["subgroups"])
    assert "too few" in women
    assert "too many" in men


def test_two_groups_are_pointed_to_subgroups():
    risk, labels, sex = opposite_subgroups()
    report = assess(risk, labels, groups=sex)
    assert report.to_dict()["verdict"]["status"] == "inconclusive"
    assert "by=" in report.to_dict()["cautions"][0]
    assert "too few rows" not in str(report)


def test_subgroups_are_allowed_for():
    """One of 30 subgroups has a count that alone would be significant."""
    labels = exactly([0.37, *[0.3] * 29], 400)
    assert assess(np.full(400, 0.3), labels[:400]).to_dict()["verdict"]["status"] not in PASSES
    found = assess(np.full(12_000, 0.3), labels, by=np.arange(12_000) // 400).to_dict()
    assert {part["verdict"]["status"] for part in [found, *found["subgroups"]]} <= {*PASSES}


def test_patients_with_one_rare_outcome_hold_the_level():
    """The verdict depends only on the number of patients with the event, so the rate is exact."""
    patient, rejected = np.repeat(np.arange(100), 10), []
    for events in range(7):
        found = assess(np.full(1000, 0.01), patient < events, groups=patient).to_dict()
        assert found["verdict"]["status"] != "consistent"
        rejected.append(found["verdict"]["pvalue"] <= 0.05)
    assert not rejected[0]
    assert rejected[-1]
    assert stats.binom.pmf(range(7), 100, 0.01) @ rejected + stats.binom.sf(6, 100, 0.01) < 0.05


@pytest.fixture(scope="module")
def neighbours():
    x, y = make_classification(
        3000, 6, n_informative=6, n_redundant=0, n_classes=3, n_clusters_per_class=4, random_state=0
    )
    models = KNeighborsClassifier(), LogisticRegression()
    return *(m.fit(x[:1500], y[:1500]).predict_proba(x[1500:]) for m in models), y[1500:]


def test_exact_zeros_are_compared_by_the_brier_score(neighbours):
    near, linear, labels = neighbours
    assert metrics.nll(near, labels) == np.inf
    assert metrics.accuracy(near, labels) > metrics.accuracy(linear, labels) + 0.15
    comparison = assess(linear, labels, against=near).to_dict()["comparison"]
    assert (comparison["verdict"]["better"], comparison["verdict"]["score"]) == ("second", "brier")
    gap = metrics.brier(linear, labels) - metrics.brier(near, labels)
    assert comparison["differences"]["brier"]["value"] == pytest.approx(gap)


def test_exact_zeros_get_a_repair(neighbours):
    near, _, labels = neighbours
    report = assess(near[:1000], labels[:1000])
    assert report.to_dict()["repair"]["advised"]
    with np.errstate(divide="ignore"):
        repaired = report.fit_repair().apply(np.log(near[1000:]))
    assert metrics.nll(repaired, labels[1000:]) < 0.8


@pytest.mark.parametrize(
    ("mistakes", "reason"), [(99, "near chance"), (120, "near chance"), (1, "too few mistakes")]
)
def test_the_reason_for_no_temperature_is_the_true_one(mistakes, reason):
    found = assess(np.full(200, 0.8), np.arange(200) >= mistakes).to_dict()
    assert reason in found["temperature_scaling"]["reason"]
    assert ("too few" in found["temperature_scaling"]["reason"]) == (mistakes == 1)


@pytest.mark.parametrize("labels", [np.zeros(400, int), np.arange(400) % 2])
def test_no_repair_is_advised_that_could_only_learn_certainty(labels):
    found = assess(np.tile([0.2, 0.6], 200), labels).to_dict()
    assert found["verdict"]["pvalue"] < 0.001
    assert not found["repair"]["advised"]


def test_one_repair_is_not_the_next_step_for_subgroups_that_differ():
    labels, site = exactly([0.3, 0.6], 500), np.repeat(["north", "south"], 500)
    verdict = assess(np.full(1000, 0.3), labels, by=site).to_dict()["verdict"]
    assert "'south'" in verdict["paragraphs"][1]
    assert verdict["next"] == "repair subgroups"


def test_a_repair_is_judged_on_groups_that_it_never_saw():
    """Each patient has a risk of their own, so a fit that saw them would learn their outcome."""
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 30)
    risk, labels = rng.uniform(0.9, 0.99, 60)[patient], (rng.random(60) < 0.5)[patient]
    found = assess(risk, labels, groups=patient).to_dict()
    assert found["nll"] - found["repair"]["nll_gain"]["value"] > 0.66


def test_a_large_file_has_its_repair_judged_on_a_sample(simulate, monkeypatch):
    monkeypatch.setattr("cpc.report._repair._SAMPLE", 1000)
    model = simulate(3000, 4, sharpness=2)
    report = assess(model.probs, model.labels)
    assert report.to_dict()["repair"]["n"] == 500
    assert "sample of 500 rows" in report.to_dict()["verdict"]["text"]
    repaired = report.fit_repair().apply(model.logits)
    assert np.abs(repaired - softmax(model.logits / 2, axis=1)).mean() < 0.015


@pytest.mark.parametrize(
    ("rows", "sharpness", "chapter"), [(5000, 1, 14), (40, 1, 12), (1000, 2, 13)]
)
def test_every_verdict_ends_in_a_next_step(simulate, rows, sharpness, chapter):
    model = simulate(rows, sharpness=sharpness)
    step = assess(model.probs, model.labels).to_dict()["verdict"]["paragraphs"][-1]
    assert step.startswith("Next:")
    assert f"chapter {chapter}" in step
