"""Rows that could mislead a repair, and sampling weights."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from cpc.metrics import accuracy, nll
from cpc.posthoc import fit_calibrator, fit_temperature
from cpc.posthoc._choice import Fitting

pytestmark = pytest.mark.filterwarnings("error")

METHODS = ["auto", "temperature", "gaps", "classes", "gaps+classes"]
CASES = [(2, "isotonic"), *((n, method) for n in (2, 10) for method in METHODS)]


def simulate(n_rows, n_classes, seed=0, spread=3.0):
    """Calibrated logits and their labels."""
    rng = np.random.default_rng(seed)
    logits = spread * rng.standard_normal((n_rows, n_classes))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def harm(fit, spread=3.0):
    """The NLL on new rows after the repair, over that of the calibrated model."""
    logits, labels = simulate(4000, fit.n_classes, seed=999, spread=spread)
    return nll(fit.apply(logits), labels) / nll(softmax(logits, axis=1), labels)


def two_columns(log_odds):
    return np.column_stack([np.zeros(len(log_odds)), log_odds])


class TestMissingClasses:
    @pytest.mark.parametrize(("n_classes", "method"), CASES)
    def test_half_of_the_classes_do_no_harm(self, n_classes, method):
        logits, labels = simulate(1000, n_classes)
        kept = labels < n_classes / 2
        fit = fit_calibrator(logits[kept], labels[kept], method=method)
        assert harm(fit) < 1.01
        assert not fit.can_change_predictions
        assert fit.limited_by in str(fit)

    def test_the_temperature_is_still_found_when_only_the_easy_classes_occur(self):
        rng = np.random.default_rng(0)
        true = rng.standard_normal((6000, 10)) * np.repeat([6, 1], 5) - np.repeat([5, 0], 5)
        labels = (true + rng.gumbel(size=true.shape)).argmax(axis=1)
        fit = fit_calibrator(3 * true[labels < 5], labels[labels < 5])
        assert fit.steps["temperature"] == pytest.approx(3, rel=0.1)

    def test_a_thousand_classes_on_a_thousand_rows_are_ordinary(self):
        logits, labels = simulate(1000, 1000)
        fit = fit_calibrator(2 * logits.astype(np.float32), labels, method="classes")
        assert len(set(labels)) < 700
        assert (fit.method, fit.limited_by) == ("classes", "")
        assert fit.steps["temperature"] == pytest.approx(2, rel=0.1)

    def test_a_class_that_the_model_does_not_expect_is_not_missed(self):
        logits, labels = simulate(1000, 4)
        logits = np.column_stack([logits + np.array([2, 0, 0, 0]), np.full(1000, -12)])
        assert fit_calibrator(logits, labels).method == "classes"


class TestFewMistakes:
    @pytest.mark.parametrize(("n_classes", "method"), CASES)
    @pytest.mark.parametrize("mistakes", [0, 1, 2])
    def test_rows_that_are_nearly_all_right_change_little(self, n_classes, method, mistakes):
        logits, labels = simulate(200, n_classes)
        wrong = logits.argmax(axis=1) != labels
        kept = ~wrong | (wrong.cumsum() <= mistakes)
        fit = fit_calibrator(logits[kept], labels[kept], method=method)
        assert harm(fit) < (1.1 if mistakes else 1 + 1e-9)

    def test_a_97_percent_accurate_model_on_100_rows(self):
        logits, labels = simulate(4000, 2, seed=999, spread=14)
        assert accuracy(softmax(logits, axis=1), labels) == pytest.approx(0.97, abs=0.005)
        fits = [fit_calibrator(*simulate(100, 2, seed, spread=14)) for seed in range(60)]
        assert sum(harm(fit, spread=14) > 1.25 for fit in fits) <= 2

    @pytest.mark.parametrize("scale", [0.15, 8])
    def test_a_gross_fault_is_still_mended(self, scale):
        logits, labels = simulate(200, 10, spread=28)
        new, new_labels = simulate(4000, 10, seed=1, spread=28)
        fit = fit_calibrator(scale * logits, labels, method="temperature")
        assert fit.limited_by == "few mistakes"
        before = nll(softmax(scale * new, axis=1), new_labels)
        assert nll(fit.apply(scale * new), new_labels) < before / 2


def leaves(n_rows, n_leaves, seed=0):
    """A tree's probabilities, which are 0.1 too low; the true ones; and labels."""
    rng = np.random.default_rng(seed)
    true = rng.choice(np.linspace(0.15, 0.95, n_leaves), n_rows)
    return np.column_stack([1.1 - true, true - 0.1]), true, (rng.random(n_rows) < true).astype(int)


class TestCopies:
    @pytest.mark.parametrize(("n_classes", "method"), CASES)
    def test_five_copies_of_every_row_count_as_one(self, n_classes, method):
        logits, labels = simulate(100, n_classes, spread=1)
        once = fit_calibrator(logits, labels, method=method)
        copied = fit_calibrator(np.tile(logits, (5, 1)), np.tile(labels, 5), method=method)
        assert copied.to_dict() == once.to_dict()

    def test_so_do_copies_of_a_trees_rows(self):
        probs, _, labels = leaves(200, 30)
        once = fit_calibrator(probs=probs, labels=labels)
        copied = fit_calibrator(probs=probs.repeat(5, axis=0), labels=labels.repeat(5))
        assert copied.to_dict() == once.to_dict()

    @pytest.mark.parametrize("size", [150, 1500])
    @pytest.mark.parametrize("seed", range(3))
    def test_a_bootstrap_sample_does_no_harm(self, size, seed):
        logits, labels = simulate(150, 10, seed)
        rows = np.random.default_rng(seed).integers(150, size=size)
        assert harm(fit_calibrator(logits[rows], labels[rows])) < 1.1
        folds = Fitting(logits[rows], labels[rows]).folds
        assert len(set(zip(rows, folds, strict=True))) == len(set(rows))

    @pytest.mark.parametrize("n_leaves", [2, 12, 300])
    def test_a_trees_ties_are_separate_rows(self, n_leaves):
        probs, true, labels = leaves(1500, n_leaves)
        fit = fit_calibrator(probs=probs, labels=labels)
        apart = fit_calibrator(probs=probs, labels=labels, groups=range(1500))
        assert fit.to_dict() == apart.to_dict()
        assert abs(fit.apply(probs=probs)[:, 1] - true).mean() < 0.05

    def test_counted_rows_are_separate_cases(self):
        logits, labels = (a.repeat(20, axis=0) for a in simulate(60, 8))
        apart = fit_calibrator(logits, labels, groups=range(1200))
        assert Fitting(logits, labels, counted=True).fit().to_dict() == apart.to_dict()
        assert apart.method != fit_calibrator(logits, labels).method

    def test_an_oversampled_class_is_refused_and_weights_mend_it(self):
        logits, labels = simulate(600, 2, spread=1)
        rows = np.arange(600).repeat(np.where(labels, 4, 1))
        with pytest.raises(ValueError, match="sample_weight"):
            fit_calibrator(logits[rows], labels[rows])
        fit = fit_calibrator(logits[rows], labels[rows], sample_weight=1 - 0.75 * labels[rows])
        assert fit.to_dict() == fit_calibrator(logits, labels).to_dict()


def case_control(seed, shift=0.0):
    """Every case and one control in twenty; and the whole population's log-odds and labels."""
    rng = np.random.default_rng(seed)
    true = rng.normal(-4.5, 1.5, 20_000)
    labels = rng.random(20_000) < expit(true)
    kept = labels | (rng.random(20_000) < 0.05)
    sample = two_columns(true[kept] + shift), labels[kept]
    return sample, np.where(labels[kept], 1, 20), two_columns(true + shift), labels


class TestWeights:
    def test_the_weighted_rate_is_the_one_that_is_learnt(self):
        probs, labels = [[0.9, 0.1]] * 200, [1] * 100 + [0] * 100
        for method in [*METHODS, "isotonic"]:
            fit = fit_calibrator(
                probs=probs, labels=labels, sample_weight=[1] * 100 + [9] * 100, method=method
            )
            assert fit.apply(probs=probs[:1])[0, 1] == pytest.approx(0.1, abs=1e-3)

    @pytest.mark.parametrize("shift", [0, 3])
    @pytest.mark.parametrize("method", ["auto", "classes", "gaps+classes", "isotonic"])
    def test_a_case_control_sample_gives_the_populations_risk(self, method, shift):
        sample, weights, logits, labels = case_control(0, shift)
        fit = fit_calibrator(*sample, sample_weight=weights, method=method)
        assert fit.apply(logits)[:, 1].mean() == pytest.approx(labels.mean(), rel=0.12)

    def test_a_calibrated_model_is_mostly_left_alone(self):
        samples = (case_control(seed)[:2] for seed in range(20))
        chosen = [fit_calibrator(*rows, sample_weight=w).method for rows, w in samples]
        assert chosen.count("none") >= 15

    def test_they_agree_with_scikit_learn(self):
        (logits, labels), weights, *_ = case_control(0, shift=3)
        z = logits[:, 1:]
        platt = LogisticRegression(C=1e9).fit(z, labels, weights).predict_proba(z)[:, 1]
        curve = IsotonicRegression().fit(z, labels, weights).predict(z)
        for method, expected in [("classes", platt), ("isotonic", curve)]:
            fit = fit_calibrator(logits, labels, sample_weight=weights, method=method)
            assert abs(fit.apply(logits)[:, 1] - expected).mean() < 0.003
        fit = fit_calibrator(logits, labels, sample_weight=weights, method="temperature")
        best = fit_temperature(logits, labels, sample_weight=weights).temperature
        assert fit.steps["temperature"] == pytest.approx(best)

    @pytest.mark.parametrize("method", METHODS[1:])
    def test_they_act_as_repeated_rows_do(self, method):
        logits, labels = simulate(3000, 4)
        logits, times = np.sinh(logits / 3), 1 + 3 * (logits.argmax(axis=1) != labels) + labels
        rows = np.arange(3000).repeat(times)
        weighted = fit_calibrator(logits, labels, sample_weight=times, method=method)
        repeated = fit_calibrator(
            logits[rows], labels[rows], groups=range(len(rows)), method=method
        )
        unweighted = fit_calibrator(logits, labels, method=method)
        assert abs(weighted.apply(logits) - repeated.apply(logits)).mean() < 0.005
        assert abs(weighted.apply(logits) - unweighted.apply(logits)).mean() > 0.03

    @pytest.mark.parametrize("scale", [1e-200, 0.01, 1e200])
    def test_their_scale_and_rows_of_weight_0_do_not_matter(self, scale):
        (logits, labels), weights, *_ = case_control(0, shift=1)
        expected = fit_calibrator(logits, labels, sample_weight=weights)
        padded = np.vstack([[0, -np.inf], logits]), np.append(1, labels)
        fit = fit_calibrator(*padded, sample_weight=np.append(0, scale * weights))
        assert fit.scores == pytest.approx(expected.scores, rel=1e-4)
        assert fit.apply(logits) == pytest.approx(expected.apply(logits), abs=1e-4)


@pytest.mark.parametrize("method", ["none", "gaps", "isotonic"])
def test_out_of_fold_predictions_are_those_that_the_choice_scored(method):
    (logits, labels), weights, *_ = case_control(0, shift=1)
    labels, weights = labels.astype(int), weights * (np.arange(len(labels)) > 5)
    fitting = Fitting(logits, labels, weights=weights)
    losses = -np.log(fitting.out_of_fold(method)[np.arange(len(labels)), labels])
    assert np.average(losses, weights=weights) == pytest.approx(fitting.fit().scores[method])
