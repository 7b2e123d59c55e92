"""Quick checks; benchmarks/interval_coverage.py measures coverage more finely."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, binomtest

from cpc.metrics import Reliability, ece, ece_difference, ece_uncertainty, top_uncertainty

pytestmark = pytest.mark.filterwarnings("error")


def shifted(n_rows, seed, *shifts):
    """Two-class models whose true ECE is their shift, then the labels."""
    rng = np.random.default_rng(seed)
    chance = rng.uniform(0.55, 0.85, n_rows)
    models = [np.column_stack([chance + shift, 1 - chance - shift]) for shift in shifts]
    return *models, (rng.random(n_rows) > chance).astype(int)


def test_two_coin_flips():
    result = ece_uncertainty([[0.5, 0.5]] * 2, [0, 0])
    assert (result.ece, result.floor, result.low) == pytest.approx((0.5, 0.25, 0))
    assert result.pvalue == pytest.approx(0.5, abs=0.015)
    assert ece_uncertainty([[0.5, 0.5]] * 2, [0, 1]).pvalue == 1


def test_pvalue_of_one_bin_is_the_binomial_tail():
    result = ece_uncertainty([[0.8, 0.2]] * 50, [0] * 35 + [1] * 15)
    assert result.pvalue == pytest.approx(binom.cdf(35, 50, 0.8) + binom.sf(44, 50, 0.8), abs=0.01)


def test_floor_and_pvalue_match_redrawing_the_labels(simulate):
    probs, labels = simulate(300, sharpness=1.1)
    draws = np.random.default_rng(1).multinomial(1, probs, (1_500, 300)).argmax(axis=2)
    null = np.array([ece(probs, drawn) for drawn in draws])
    result = ece_uncertainty(probs, labels)
    assert result.ece == pytest.approx(ece(probs, labels))
    assert result.floor == pytest.approx(null.mean(), rel=0.02)
    assert result.floor == pytest.approx(Reliability().update(probs, labels).floor)
    assert result.pvalue == pytest.approx(np.mean(null >= result.ece), abs=0.04)


def test_a_large_gap_in_one_bin_gets_the_binomial_interval():
    result = ece_uncertainty([[0.9, 0.1]] * 2_000, [0] * 1_400 + [1] * 600)
    low, high = binomtest(1_400, 2_000).proportion_ci()
    assert (result.low, result.high) == pytest.approx((0.9 - high, 0.9 - low), abs=0.002)
    assert result.pvalue == 1 / 10_000


def test_a_lucky_sample_does_not_prove_perfection():
    result = ece_uncertainty([[1, 0]] * 100, [0] * 100)
    assert (result.ece, result.floor, result.pvalue, result.low) == (0, 0, 1, 0)
    assert result.high == pytest.approx(binomtest(0, 100).proportion_ci().high, abs=0.005)


@pytest.mark.parametrize("truth", [0, 0.02, 0.12])
def test_interval_covers_the_truth(truth):
    results = [ece_uncertainty(*shifted(600, k, truth), seed=k, n_draws=399) for k in range(200)]
    assert np.mean([r.low <= truth <= r.high for r in results]) >= 0.92
    rejected = np.mean([r.pvalue <= 0.05 for r in results])
    if truth == 0:
        assert 0.01 <= rejected <= 0.09
    if truth == 0.12:
        assert rejected == 1
        assert np.mean([r.high - r.low for r in results]) < 0.1


def test_paired_interval_covers_the_truth_when_the_floors_differ():
    results = [ece_difference(*shifted(1_500, k, 0.1, 0), seed=k, n_draws=399) for k in range(150)]
    assert np.mean([r.difference for r in results]) > -0.09  # noise flatters the reference
    assert np.mean([r.low <= -0.1 <= r.high for r in results]) >= 0.92
    assert np.mean([r.high < 0 for r in results]) > 0.8


def test_pairing_narrows_the_interval():
    reference, model, labels = shifted(20_000, 0, 0.1, 0.09)
    paired, single = ece_difference(reference, model, labels), ece_uncertainty(model, labels)
    assert paired.difference == pytest.approx(ece(model, labels) - ece(reference, labels))
    assert paired.high - paired.low < 0.5 * (single.high - single.low)
    swapped = ece_difference(model, reference, labels)
    assert (swapped.low, swapped.high) == pytest.approx((-paired.high, -paired.low), abs=3e-4)


def test_a_model_does_not_differ_from_itself(simulate):
    probs, labels = simulate()
    assert astuple(ece_difference(probs, probs, labels)) == (0, 0, 0)


def test_copies_of_a_row_add_no_information_once_grouped():
    reference, model, labels = shifted(3_000, 0, 0.1, 0)
    groups = np.arange(3_000).repeat(9)
    copies = reference[groups], model[groups], labels[groups]
    once, grouped = ece_uncertainty(model, labels), ece_uncertainty(*copies[1:], groups=groups)
    assert astuple(grouped) == pytest.approx(astuple(once), abs=0.002)
    assert ece_uncertainty(*copies[1:]).floor == pytest.approx(once.floor / 3, rel=0.01)
    expected = astuple(ece_difference(reference, model, labels))
    assert astuple(ece_difference(*copies, groups=groups)) == pytest.approx(expected, abs=0.003)


def test_groups_of_one_are_independent_rows(simulate):
    probs, labels = simulate()
    names = [f"patient {n}" for n in range(500)]
    assert ece_uncertainty(probs, labels, groups=names) == ece_uncertainty(probs, labels)


def test_row_order_is_irrelevant_with_groups():
    *data, groups = *shifted(900, 0, 0.1, 0), np.arange(900) // 6
    forwards = ece_difference(*data, groups=groups)
    backwards = ece_difference(*(array[::-1] for array in data), groups=groups[::-1])
    assert astuple(backwards) == pytest.approx(astuple(forwards), abs=1e-6)


@pytest.mark.parametrize("groups", [np.arange(500) % 5, np.arange(500).clip(0, 50)])
def test_few_groups_or_a_dominant_one_bring_a_warning(simulate, groups):
    with pytest.warns(RuntimeWarning, match="groups"):
        ece_uncertainty(*simulate(), groups=groups)


def test_results_are_ordered_and_bounded_on_awkward_input(awkward):
    for parts, total, labels, bins in awkward:
        result = ece_uncertainty(parts / total, labels, bins=bins, n_draws=199)
        assert 0 <= result.low <= result.ece <= result.high <= 1
        assert 0 < result.pvalue <= 1
        paired = ece_difference(parts / total, parts[::-1] / total, labels, bins=bins, n_draws=199)
        assert -1 <= paired.low <= paired.difference <= paired.high <= 1


def test_the_seed_decides_the_simulation(simulate):
    probs, labels = simulate()
    assert ece_uncertainty(probs, labels, seed=1) == ece_uncertainty(probs, labels, seed=1)
    assert ece_uncertainty(probs, labels, seed=1) != ece_uncertainty(probs, labels, seed=2)


def test_mismatched_models_are_refused(simulate):
    probs, labels = simulate()
    with pytest.raises(ValueError, match="same rows and classes"):
        ece_difference(probs, probs[1:], labels)
    with pytest.raises(ValueError, match="model row 0"):
        ece_difference(probs, np.log(probs), labels)


def test_tables_with_shuffled_columns_are_matched():
    probs, labels = shifted(100, 0, 0.1)
    table = pd.DataFrame(probs, columns=["cat", "dog"])
    assert ece_difference(table, table, labels).difference == 0
    assert ece_difference(table, table[["dog", "cat"]], labels).difference == 0


@pytest.mark.parametrize("groups", [None, np.arange(500) // 5])
def test_two_numbers_a_row_give_the_same_result(simulate, groups):
    probs, labels = simulate()
    options = {"bins": 10, "groups": groups, "seed": 3, "n_draws": 499}
    top = top_uncertainty(probs.max(axis=1), probs.argmax(axis=1) == labels, **options)
    assert top == ece_uncertainty(probs, labels, **options)


@pytest.mark.parametrize(
    ("confidence", "correct", "message"),
    [
        ([[0.9, 0.1]], [1], "confidence must have shape"),
        ([], [], "no rows"),
        ([0.9, 90], [1, 1], "confidence row 1 is 90"),
        ([0.9, np.nan], [1, 1], "confidence row 1 is nan"),
        ([0.9, 0.8], [1], "correct must have shape"),
        ([0.9, 0.8], [1, 7], "correct row 1 is 7"),
    ],
)
def test_bad_confidences_and_outcomes_are_refused(confidence, correct, message):
    with pytest.raises(ValueError, match=message):
        top_uncertainty(confidence, correct)
