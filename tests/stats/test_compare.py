from functools import partial

import numpy as np
import pytest

from cpc import stats
from cpc.stats._compare import _holm


@pytest.fixture
def three(random_pair):
    reference, model, labels = random_pair(3)
    return {"a": reference, "b": model, "mix": (reference + model) / 2}, labels


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("paired", stats.paired_test),
        ("log-ratio", stats.log_ratio_test),
        ("convex", stats.convex_combination_test),
    ],
)
def test_rows_are_references(three, name, test):
    models, labels = three
    groups = np.arange(300) // 3
    table = stats.compare_models(models, labels, test=name, groups=groups)
    expected = test(models["mix"], models["a"], labels, groups=groups)
    assert table.to_frame().loc["mix", "a"] == expected.pvalue
    assert table.to_frame("statistic").loc["mix", "a"] == expected.statistic
    assert np.isnan(np.diag(table.to_frame())).all()


def test_simulation_options_are_passed_on(three):
    models, labels = three
    options = {"method": "monte-carlo", "n_draws": 49, "seed": 5}
    found = stats.compare_models(models, labels, test="convex", **options).results["a", "b"]
    expected = stats.convex_combination_test(models["a"], models["b"], labels, **options)
    assert np.array_equal(found.null_distribution, expected.null_distribution)


def test_kl_table_says_what_it_is(three):
    assert "separation" in str(stats.compare_models(three[0], test="kl"))


def test_holm_by_hand():
    adjusted = _holm(np.array([0.04, 0.01, 0.9, 0.011, np.nan]))
    assert adjusted == pytest.approx([0.12, 0.05, 1, 0.05, np.nan], nan_ok=True)


@pytest.mark.parametrize(("name", "family"), [("paired", 3), ("convex", 6)])
def test_holm_counts_each_hypothesis_once(three, name, family):
    run = partial(stats.compare_models, *three, test=name)
    raw, corrected = run().to_frame(), run(correction="holm").to_frame()
    assert np.nanmin(corrected) == pytest.approx(family * np.nanmin(raw))
    assert np.nanmin(corrected - raw) >= 0
    assert corrected.equals(corrected.T) == (name == "paired")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "vuong"}, "test is 'vuong'"),
        ({"correction": "sidak"}, "correction is 'sidak'"),
        ({"test": "kl"}, "no use for labels"),
        ({"test": "kl", "labels": None, "correction": "holm"}, "no use for correction"),
        ({"labels": None}, "labels is missing"),
        ({"method": "monte-carlo"}, "does not have"),
        ({"models": {"a": [[0.5, 0.5]]}}, "at least two"),
        ({"models": {"a": [[0.5, 0.5]], "b": [[0.5, 0.2]]}, "labels": [0]}, r"models\['b'\] row 0"),
        ({"models": {"a": [[0.5, 0.5]], "b": [[1, 0]]}, "labels": [1]}, "'a' and model 'b'"),
    ],
)
def test_bad_input(three, options, message):
    with pytest.raises(ValueError, match=message):
        stats.compare_models(**{"models": three[0], "labels": three[1], **options})
