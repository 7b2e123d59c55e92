import math

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from cpc.posthoc import ensemble, fit_temperature

pytestmark = pytest.mark.filterwarnings("error")


def simulate(n_rows, n_classes, temperature, *, signal=2.0, seed=0):
    rng = np.random.default_rng(seed)
    logits = signal * rng.standard_normal((n_rows, n_classes))
    return temperature * logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def slope(logits, labels, inverse):
    expected = (softmax(inverse * logits, axis=1) * logits).sum(axis=1)
    return np.mean(expected - logits[np.arange(len(labels)), labels])


def root_of_slope(logits, labels):
    return math.exp(-brentq(lambda x: slope(logits, labels, math.exp(x)), -40, 40))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1e-20, 1e-3, 0.2, 1, 5, 1e3, 1e20])
def test_known_optimum_at_any_scale(scale, dtype):
    logits = np.array([[scale * math.log(4), 0, 0]] * 6, dtype)
    fit = fit_temperature(logits, [0, 0, 0, 0, 1, 2])
    assert fit.converged
    assert fit.temperature / scale == pytest.approx(1, rel=1e-6)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(1, 60),
    n_classes=st.integers(2, 8),
    signal=st.sampled_from([0.05, 1, 10]),
    unevenness=st.sampled_from([0, 4]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_finds_the_optimum_or_says_there_is_none(
    seed, n_rows, n_classes, signal, unevenness, dtype
):
    logits, labels = simulate(n_rows, n_classes, 1, signal=signal, seed=seed)
    logits *= np.exp(unevenness * np.random.default_rng(seed + 1).standard_normal((n_rows, 1)))
    logits = logits.astype(dtype)
    wide = logits.astype(np.float64)
    if slope(wide, labels, 0) < 0 and (wide.argmax(axis=1) != labels).any():
        fit = fit_temperature(logits, labels)
        assert fit.temperature == pytest.approx(root_of_slope(wide, labels), rel=1e-4)
    else:
        with pytest.warns(RuntimeWarning, match="no best temperature"):
            assert not fit_temperature(logits, labels).converged


def test_many_rows_even_when_the_pilot_sample_has_no_optimum():
    logits, labels = simulate(20_000, 4, 2.5)
    assert fit_temperature(logits, labels).temperature == pytest.approx(2.5, rel=0.03)
    labels[::10] = logits[::10].argmax(axis=1)
    expected = root_of_slope(logits, labels)
    assert fit_temperature(logits, labels).temperature == pytest.approx(expected, rel=1e-6)


def test_agrees_with_scikit_learn():
    features, labels = simulate(1_000, 4, 1)
    model = LogisticRegression(C=0.003).fit(features[:500], labels[:500])
    theirs = CalibratedClassifierCV(FrozenEstimator(model), method="temperature")
    theirs.fit(features[500:], labels[500:])
    logits = model.decision_function(features)
    ours = fit_temperature(logits[500:], labels[500:]).apply(logits)
    assert ours == pytest.approx(theirs.predict_proba(features), abs=1e-4)


@pytest.mark.parametrize(
    ("logits", "labels", "reason"),
    [
        (2 * np.eye(3), [1, 2, 0], "temperature grows"),
        ([[0.1, 0], [0.1, 0]], [0, 1], "temperature grows"),
        (2 * np.eye(3), [0, 1, 2], "classified correctly"),
        (np.full((3, 7), 0.1), [0, 1, 2], "changes nothing"),
        ([[1, 0], [0, -np.inf]], [1, 1], "label of row 1 has a logit of -inf"),
    ],
)
def test_no_optimum(logits, labels, reason):
    with pytest.warns(RuntimeWarning, match=reason):
        fit = fit_temperature(logits, labels)
    assert (fit.temperature, fit.converged) == (1, False)
    assert reason in str(fit)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mask", [-np.inf, -1e9, "lowest"])
def test_a_masked_class_is_absent(mask, dtype):
    logits, labels = simulate(300, 4, 0.5)
    column = np.full(300, np.finfo(dtype).min if mask == "lowest" else mask)
    masked = np.column_stack([logits, column]).astype(dtype)
    fit = fit_temperature(masked, labels)
    assert fit.temperature == pytest.approx(root_of_slope(logits, labels), rel=1e-5)
    assert not fit.apply(masked)[:, -1].any()


def test_apply_is_the_tempered_softmax():
    logits, labels = simulate(300, 4, 3)
    fit = fit_temperature(torch.tensor(logits + 1e4, requires_grad=True), torch.tensor(labels))
    assert fit.temperature == pytest.approx(root_of_slope(logits, labels))
    assert fit.apply(logits + 1e4) == pytest.approx(softmax(logits / fit.temperature, axis=1))
    assert fit.apply(torch.tensor(logits).bfloat16()).dtype == np.float32


def test_ensemble_is_the_mean_and_leaves_its_members_alone():
    members = softmax(np.random.default_rng(0).standard_normal((3, 50, 4)), axis=2)
    expected = members.mean(axis=0)
    assert ensemble(members) == pytest.approx(expected)
    assert ensemble(torch.tensor(member) for member in members) == pytest.approx(expected)
    assert ensemble([members[0].astype(np.float32), members[1]]).dtype == np.float64
    assert np.array_equal(members.mean(axis=0), expected)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([], "empty"),
        ([np.eye(2), np.eye(3)], r"members\[1\] has shape \(3, 3\)"),
        ([np.eye(2), 3 * np.eye(2)], r"members\[1\] row 0 .* softmax"),
    ],
)
def test_bad_members(members, message):
    with pytest.raises(ValueError, match=message):
        ensemble(members)


def test_weights_count_as_repeated_rows_on_any_scale():
    logits, labels = simulate(300, 4, 2.0)
    times = np.random.default_rng(1).integers(0, 4, 300)
    expected = root_of_slope(logits.repeat(times, axis=0), labels.repeat(times))
    for scale in (1e-9, 1, 1e9):
        fit = fit_temperature(logits, labels, sample_weight=scale * times)
        assert fit.temperature == pytest.approx(expected, rel=1e-6)


def test_one_model_is_not_taken_for_an_ensemble():
    with pytest.raises(ValueError, match="members is one matrix"):
        ensemble(np.full((5, 2), 0.5))


def test_members_with_shuffled_columns_are_refused():
    table = pd.DataFrame({"cat": [0.9], "dog": [0.1]})
    assert ensemble([table, table.add_prefix("p_"), table.to_numpy()])[0, 0] == pytest.approx(0.9)
    with pytest.raises(ValueError, match=r"members\[1\] and members\[2\] .* different orders"):
        ensemble(iter([table.to_numpy(), table, table[["dog", "cat"]]]))


def test_members_with_other_classes_or_shuffled_rows_are_refused():
    table = pd.DataFrame({"cat": [0.9, 0.2], "dog": [0.1, 0.8]})
    with pytest.raises(ValueError, match="bird"):
        ensemble([table, table.rename(columns={"dog": "bird"})])
    with pytest.raises(ValueError, match="same index in different orders"):
        ensemble([table, table[::-1]])
