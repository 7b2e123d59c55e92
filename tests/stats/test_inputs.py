import dataclasses
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from cpc.stats import (
    compare_models,
    convex_combination_test,
    kl_divergence_test,
    log_ratio_test,
    paired_test,
    true_model_test,
)


def single(reference, model, labels, **options):
    return true_model_test(model, labels, **options)


def divergence(reference, model, labels):
    return kl_divergence_test(reference, model)


SIMULATING = [single, log_ratio_test, convex_combination_test]
COMPARING = [divergence, log_ratio_test, paired_test, convex_combination_test]
ALL = [single, *COMPARING]


@pytest.mark.parametrize("test", ALL)
def test_order_scale_and_unavailable_classes_change_nothing(random_pair, test):
    reference, model, labels = random_pair(0)
    expected = test(reference, model, labels)
    rng = np.random.default_rng(0)
    rows, classes = rng.permutation(300), rng.permutation(5)

    def disguise(probs):
        rounded = probs * rng.uniform(0.999, 1.001, size=(300, 1))
        return np.pad(rounded, [(0, 0), (0, 1)])[rows][:, classes]

    found = test(disguise(reference), disguise(model), classes.argsort()[labels[rows]])
    assert (found.statistic, found.pvalue) == pytest.approx((expected.statistic, expected.pvalue))


@pytest.mark.parametrize("test", ALL)
def test_tensors_are_accepted_and_arrays_left_alone(random_pair, test):
    import torch

    arrays = random_pair(0)
    for array in arrays:
        array.flags.writeable = False
    tensors = [torch.tensor(a, dtype=torch.float32, requires_grad=True) for a in arrays[:2]]
    found = test(*tensors, torch.tensor(arrays[2]))
    assert found.statistic == pytest.approx(test(*arrays).statistic, abs=1e-4)


@pytest.mark.parametrize("test", ALL)
def test_result_is_frozen_and_explains_itself(random_pair, test):
    result = test(*random_pair(0))
    printed = " ".join(str(result).split())
    assert repr(result) == str(result)
    assert all(part in printed for part in (result.null, result.method, result.reading))
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pvalue = 0


@pytest.mark.parametrize("test", COMPARING)
def test_identical_models(random_pair, test):
    _, model, labels = random_pair(0)
    result = test(model * (1 + 1e-14), model, labels)
    assert (result.statistic, result.pvalue) == (0, 1)
    assert np.isnan(result.weight)
    assert "identical" in result.reading


@pytest.mark.parametrize("test", SIMULATING)
@pytest.mark.parametrize("options", [{}, {"method": "monte-carlo"}, {"groups": [0, 1, 1]}])
def test_impossible_label_refutes_the_model(test, options):
    result = test([[0.5, 0.5]] * 3, [[0.5, 0.5], [0.5, 0.5], [1, 0]], [0, 1, 1], **options)
    assert (result.pvalue, result.method) == (0, "exact")
    assert "row 2" in result.reading


@pytest.mark.parametrize("test", COMPARING[1:])
def test_label_impossible_under_both_is_an_error(test):
    with pytest.raises(ValueError, match=r"labels\[1\] is in column 1.*both"):
        test([[0.4, 0.6], [1, 0]], [[0.5, 0.5], [1, 0]], [0, 1])


@pytest.mark.parametrize("test", SIMULATING)
def test_auto_follows_rho_and_warns_when_it_cannot_simulate(random_pair, test):
    assert test(*random_pair(0)).method == "asymptotic"
    confident = random_pair(0, 100, spread=30)
    assert test(*confident, n_draws=99).method == "monte-carlo"
    with pytest.warns(UserWarning, match="doubtful") as caught:
        grouped = test(*confident, groups=np.arange(100) // 2)
    assert grouped.method == "asymptotic"
    assert "Caution" in str(grouped)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("test", SIMULATING)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exact"}, "method is 'exact'"),
        ({"method": "monte-carlo", "groups": [0, 0, 1, 1, 2, 2]}, "cannot allow for groups"),
        ({"n_draws": 0}, "n_draws"),
        ({"groups": [7] * 6}, "one group"),
        ({"groups": [0, 1]}, "groups must have shape"),
    ],
)
def test_bad_options(six_rows, test, options, message):
    with pytest.raises(ValueError, match=message):
        test(six_rows.reference, six_rows.model, six_rows.labels, **options)


def test_bad_n_train(six_rows):
    with pytest.raises(ValueError, match="cannot allow for n_train"):
        true_model_test(six_rows.model, six_rows.labels, n_train=9, method="monte-carlo")
    with pytest.raises(ValueError, match="n_train"):
        true_model_test(six_rows.model, six_rows.labels, n_train=0)


@pytest.mark.parametrize("test", COMPARING)
def test_bad_predictions_are_named(six_rows, test):
    with pytest.raises(ValueError, match=r"\(5, 3\) but model has shape \(6, 3\)"):
        test(six_rows.reference[:5], six_rows.model, six_rows.labels)
    with pytest.raises(ValueError, match="reference row 0"):
        test(six_rows.reference - 1, six_rows.model, six_rows.labels)


def test_import_is_light():
    heavy = {"torch", "pandas", "scipy.stats", "scipy.optimize"}
    code = f"import sys, cpc.stats; print(*{heavy} & set(sys.modules))"
    assert not subprocess.check_output([sys.executable, "-c", code]).split()


@pytest.mark.parametrize("test", COMPARING)
def test_tables_with_shuffled_columns_are_matched(random_pair, test):
    reference, model, labels = random_pair(0)
    first, second = pd.DataFrame(reference), pd.DataFrame(model)
    expected = test(reference, model, labels).statistic
    assert test(first, second.add_prefix("p"), labels).statistic == pytest.approx(expected)
    assert test(first, second.iloc[:, ::-1], labels).statistic == pytest.approx(expected)


def test_an_array_beside_a_shuffled_table_is_named(random_pair):
    reference, model, labels = random_pair(0)
    models = {"a": pd.DataFrame(reference), "b": model, "c": pd.DataFrame(model).iloc[:, ::-1]}
    with pytest.raises(ValueError, match=r"models\['b'\].*models\['c'\]"):
        compare_models(models, labels)
