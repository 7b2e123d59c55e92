import json
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from cpc import metrics
from cpc.posthoc import Calibrator, fit_calibrator
from cpc.sklearn import RepairedClassifier, scorer

NAMES = np.array(["walk", "car", "bus"])


def table(n_rows=600, seed=0):
    """Every feature is there three times, which makes naive Bayes overconfident."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n_rows, 3))
    return np.tile(x, 3), NAMES[(1.5 * x + rng.gumbel(size=x.shape)).argmax(axis=1)]


def loss(model):
    x, y = table(3000, seed=99)
    return log_loss(y, model.predict_proba(x))


BEST = log_loss(table(3000, 99)[1], softmax(1.5 * table(3000, 99)[0][:, 2::-1], axis=1))


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_checks():
    results = check_estimator(RepairedClassifier(LogisticRegression()))
    assert sum(result["status"] == "passed" for result in results) > 50


def test_the_repair_is_fitted_to_out_of_fold_predictions():
    x, y = table()
    model = RepairedClassifier(GaussianNB(), method="gaps+classes").fit(x, y)
    held_out = cross_val_predict(GaussianNB(), x, y, method="predict_proba")
    fit = fit_calibrator(probs=held_out, labels=y, classes=sorted(NAMES), method="gaps+classes")
    raw = GaussianNB().fit(x, y).predict_proba(x)
    assert model.predict_proba(x) == pytest.approx(fit.apply(probs=raw), abs=1e-4)
    assert np.array_equal(model.predict(x), model.classes_[fit.apply(probs=raw).argmax(axis=1)])
    saved = Calibrator.from_dict(json.loads(json.dumps(model.calibrator_.to_dict())))
    assert saved.classes == ("bus", "car", "walk")
    assert saved.apply(probs=raw) == pytest.approx(model.predict_proba(x))


@pytest.mark.parametrize("cv", [5, TimeSeriesSplit(3), RepeatedKFold(n_repeats=2, random_state=0)])
@pytest.mark.parametrize("estimator", [GaussianNB(), LinearSVC()])
def test_it_comes_close_to_the_true_probabilities(estimator, cv):
    assert loss(RepairedClassifier(estimator, cv=cv).fit(*table())) < BEST + 0.04


def test_a_precomputed_kernel_is_split_by_rows_and_columns():
    x, y = table(200)
    kernel = RepairedClassifier(SVC(kernel="precomputed"), "temperature").fit(x @ x.T, y)
    plain = RepairedClassifier(SVC(kernel="linear"), "temperature").fit(x, y)
    assert kernel.predict_proba(x[:9] @ x.T) == pytest.approx(plain.predict_proba(x[:9]), abs=1e-3)


def test_scores_for_pairs_of_classes_are_refused():
    with pytest.raises(ValueError, match="'ovr'"):
        RepairedClassifier(SVC(decision_function_shape="ovo")).fit(*table(200))


def test_a_frozen_estimator_is_not_fitted_again():
    inner = GaussianNB().fit(*table())
    means, (x, y) = inner.theta_.copy(), table(seed=1)
    model = RepairedClassifier(FrozenEstimator(inner)).fit(x, y)
    fit = fit_calibrator(probs=inner.predict_proba(x), labels=y, classes=inner.classes_)
    assert np.array_equal(inner.theta_, means)
    assert model.predict_proba(x) == pytest.approx(fit.apply(probs=inner.predict_proba(x)))
    assert model.fit(x[y != "bus"], y[y != "bus"]).predict_proba(x).shape == (600, 3)
    with pytest.raises(ValueError, match="'train'"):
        model.fit(x, np.where(y == "bus", "train", y))


def test_pipelines_inside_and_outside_take_a_dataframe():
    x, y = table()
    frame = pd.DataFrame(x).add_prefix("x").assign(day=np.resize(["mon", "tue"], 600))

    def encode():
        return make_column_transformer((OneHotEncoder(), ["day"]), remainder=StandardScaler())

    inside = RepairedClassifier(make_pipeline(encode(), GaussianNB())).fit(frame, pd.Series(y))
    outside = make_pipeline(encode(), RepairedClassifier(GaussianNB())).fit(frame, y)
    assert list(inside.feature_names_in_) == list(frame)
    assert inside.predict_proba(frame) == pytest.approx(outside.predict_proba(frame), abs=0.01)
    with pytest.raises(ValueError, match="same index"):
        inside.fit(frame, pd.Series(y)[::-1])


def test_a_class_with_one_row_does_not_pass_for_a_zero_that_came_true():
    x, y = table()
    y[0] = "taxi"
    with pytest.warns(UserWarning, match="least populated"):
        model = RepairedClassifier(LogisticRegression()).fit(x, y)
    assert "smoothing" not in model.calibrator_.steps
    assert model.predict_proba(x).shape == (600, 4)


@pytest.mark.parametrize("by", ["copies", "groups"])
def test_rows_that_belong_together_share_a_fold(by):
    x, y = table(300)
    rows = np.random.default_rng(0).permutation(1500) % 300
    noise = np.random.default_rng(1).normal(0, 0.001, (1500, 9)) * (by == "groups")
    model = RepairedClassifier(KNeighborsClassifier(1))
    model.fit(x[rows] + noise, y[rows], groups=rows if by == "groups" else None)
    assert loss(model) < np.log(3)


def test_equal_inputs_with_different_labels_are_not_copies():
    rng = np.random.default_rng(0)
    x, rates = rng.integers(30, size=(1500, 1)), rng.uniform(0.05, 0.95, 30)
    model = RepairedClassifier(DecisionTreeClassifier()).fit(x, rng.random(1500) < rates[x[:, 0]])
    assert abs(model.predict_proba(np.arange(30)[:, None])[:, 1] - rates).mean() < 0.08


def test_an_oversampled_class_is_refused():
    x, y = table()
    rows = np.arange(600).repeat(np.where(y == "bus", 3, 1))
    with pytest.raises(ValueError, match="drop the copies"):
        RepairedClassifier(GaussianNB()).fit(x[rows], y[rows])


@pytest.mark.parametrize("estimator", [LogisticRegression(), KNeighborsClassifier(50)])
def test_weights_undo_a_case_control_sample(estimator):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((10_000, 1))
    y = rng.random(10_000) < expit(1.5 * x[:, 0] - 3.5)
    kept = y | (rng.random(10_000) < 0.1)
    model = RepairedClassifier(estimator).fit(x[kept], y[kept], np.where(y[kept], 1, 10))
    assert model.predict_proba(x)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)


class Unseen(ClassifierMixin, BaseEstimator):
    """Refuses to predict a group, the first feature, that it was trained on."""

    def fit(self, x, y):
        self.seen_, self.classes_ = x[:, 0], np.unique(y)
        return self

    def predict_proba(self, x):
        assert not np.isin(x[:, 0], self.seen_).any()
        return softmax(x[:, 3:0:-1], axis=1)


def test_a_search_routes_groups_and_weights_to_the_inner_folds_and_the_scorer():
    (x, y), groups, weights = table(), np.arange(600) % 40, np.arange(600) % 3 + 1.0
    x = np.column_stack([groups, x])
    search = GridSearchCV(
        RepairedClassifier(Unseen()),
        {"method": ["none", "temperature"]},
        scoring=scorer("nll"),
        cv=GroupKFold(3),
        error_score="raise",
    )
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(x, y, groups=groups, sample_weight=weights)
    test = next(GroupKFold(3).split(x, y, groups))[1]
    expected = log_loss(y[test], softmax(x[test, 3:0:-1], axis=1), sample_weight=weights[test])
    assert search.best_params_ == {"method": "temperature"}
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(-expected)


@pytest.mark.filterwarnings("error")
def test_a_search_without_routing_takes_several_scorers_and_weights():
    x, y = table()
    scoring = {"ours": scorer("nll"), "theirs": "neg_log_loss"}
    search = GridSearchCV(
        RepairedClassifier(GaussianNB()),
        {"method": ["temperature"]},
        scoring=scoring,
        refit="ours",
        cv=GroupKFold(3),
    ).fit(x, y, groups=np.arange(600) % 40, sample_weight=np.arange(600) % 3 + 1.0)
    results = search.cv_results_
    assert results["mean_test_ours"] == pytest.approx(results["mean_test_theirs"])


@pytest.mark.parametrize(
    "name", ["ece", "ace", "mce", "smooth_ece", "classwise_ece", "pairwise_ece", "brier", "aurc"]
)
def test_a_scorer_negates_the_metric_even_if_a_class_is_absent(name):
    x, y = table()
    model = GaussianNB().fit(x, y)
    x, y = x[y != "bus"], y[y != "bus"]
    expected = getattr(metrics, name)(model.predict_proba(x), np.where(y == "car", 1, 2))
    assert pickle.loads(pickle.dumps(scorer(name)))(model, x, y) == pytest.approx(-expected)


@pytest.mark.parametrize("two_classes", [False, True])
@pytest.mark.parametrize(("ours", "theirs"), [("nll", "neg_log_loss"), ("accuracy", "accuracy")])
def test_scorers_agree_with_scikit_learns(ours, theirs, two_classes):
    x, y = table()
    y = y == "car" if two_classes else y
    scores = [cross_val_score(GaussianNB(), x, y, scoring=s) for s in (scorer(ours), theirs)]
    assert scores[0] == pytest.approx(scores[1])


def test_a_scorer_passes_options_on_and_refuses_other_names():
    x, y = table()
    model = GaussianNB().fit(x, y)
    expected = metrics.ece(model.predict_proba(x), np.searchsorted(model.classes_, y), bins=3)
    assert scorer("ece", bins=3)(model, x, y) == pytest.approx(-expected)
    with pytest.raises(ValueError, match="got 'auc'"):
        scorer("auc")
