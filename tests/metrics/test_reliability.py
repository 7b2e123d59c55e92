import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from cpc.metrics import Reliability, accuracy

SAVED = json.loads((Path(__file__).parents[1] / "fixtures/reliability-v1.json").read_text())


@settings(derandomize=True, deadline=None, max_examples=40)
@given(cuts=st.lists(st.integers(0, 500), max_size=6))
def test_the_split_into_batches_and_workers_is_irrelevant(simulate, cuts):
    probs, labels = simulate(500)
    whole, streamed, merged = Reliability().update(probs, labels), Reliability(), Reliability()
    for rows in np.split(np.arange(500), sorted(cuts)):  # some batches are empty
        streamed.update(probs[rows], labels[rows])
        top = probs[rows].max(axis=1), probs[rows].argmax(axis=1) == labels[rows]
        merged.merge(Reliability().update_top(*top))
    for key, sums in whole.to_dict().items():
        assert streamed.to_dict()[key] == pytest.approx(sums, rel=1e-12)
        assert merged.to_dict()[key] == pytest.approx(sums, rel=1e-12)


def test_memory_is_constant(simulate):
    probs, labels = simulate()
    sums = Reliability().update(probs, labels)
    size, error = len(pickle.dumps(sums)), sums.ece
    for _ in range(50):
        sums.update(probs, labels)
    assert len(pickle.dumps(sums)) == size
    assert (sums.n, sums.ece) == (51 * 500, pytest.approx(error))
    assert sums.accuracy == pytest.approx(accuracy(probs, labels))
    assert sums.confidence == pytest.approx(probs.max(axis=1).mean())


def test_a_refused_batch_changes_nothing(simulate):
    probs, labels = simulate(60_000)
    sums = Reliability().update(probs[:9], labels[:9])
    before = sums.to_dict()
    probs[-1] = np.nan
    with pytest.raises(ValueError, match="row 59999"):
        sums.update(probs, labels)
    with pytest.raises(ValueError, match="confidence row 59999 is nan"):
        sums.update_top(probs.max(axis=1), labels == 0)
    assert sums.to_dict() == before


@pytest.mark.parametrize(
    ("confidence", "correct", "message"),
    [
        ([0.5, 87.0], [1, 0], "confidence row 1 is 87"),
        ([[0.5, 0.5]], [1], r"update\(\)"),
        ([0.5, 0.5], [0, 2], "correct row 1 is 2"),
        ([0.5, 0.5], [1, 2], "correct row 1 is 2; pass True or False"),
        ([0.5, 0.5], [1], "correct must have shape"),
    ],
)
def test_bad_pairs_are_refused(confidence, correct, message):
    with pytest.raises(ValueError, match=message):
        Reliability().update_top(confidence, correct)


def test_only_like_accumulators_merge():
    with pytest.raises(ValueError, match="10 bins, not 20"):
        Reliability().merge(Reliability(10))
    with pytest.raises(TypeError, match="from_dict"):
        Reliability().merge(SAVED)


@pytest.mark.parametrize("name", ["ece", "ace", "mce", "floor", "accuracy", "confidence"])
def test_no_rows_is_not_a_perfect_score(name):
    with pytest.raises(ValueError, match="no rows"):
        getattr(Reliability(), name)


def test_thin_bins_get_exact_intervals():
    sums = Reliability(4).update_top([0.9] * 3 + [0.6] * 7 + [0.4], [1] * 5 + [0] * 6)
    expected = [(0, 1), (0, 0.975), binomtest(2, 7).proportion_ci(), (0.2924, 1)]
    assert np.column_stack(sums.bin_intervals()) == pytest.approx(np.array(expected), abs=5e-5)
    assert sums.bin_accuracy == pytest.approx([np.nan, 0, 2 / 7, 1], nan_ok=True)
    assert sums.bin_confidence == pytest.approx([np.nan, 0.4, 0.6, 0.9], nan_ok=True)


@pytest.mark.parametrize("n_rows", [1, 2, 7, 100, 20_000])
@pytest.mark.parametrize("confidence", [0.0, 0.1, 0.5, 0.73, 0.9999, 1.0])
def test_floor_is_exact_for_equal_confidences(n_rows, confidence):
    right = np.arange(n_rows + 1)
    expected = binom.pmf(right, n_rows, confidence) @ np.abs(right / n_rows - confidence)
    sums = Reliability().update_top(np.full(n_rows, confidence), np.ones(n_rows))
    assert sums.floor == pytest.approx(expected, rel=1e-6, abs=1e-15)


@pytest.mark.parametrize(("n_rows", "bins"), [(10, 20), (40, 2), (300, 20)])
def test_floor_is_close_to_the_exact_one_for_mixed_confidences(simulate, n_rows, bins):
    probs, labels = simulate(n_rows, sharpness=3)
    confidence, expected = probs.max(axis=1), 0
    for m in range(1, bins + 1):
        members, pmf = confidence[np.ceil(confidence * bins) == m], np.ones(1)
        for chance in members:
            pmf = np.convolve(pmf, [1 - chance, chance])
        expected += pmf @ np.abs(np.arange(len(pmf)) - members.sum()) / n_rows
    assert Reliability(bins).update(probs, labels).floor == pytest.approx(expected, rel=0.01)


def test_version_1_is_read_and_written():
    sums = Reliability(4).update_top([0.5, 0.75, 0.75, 1], [0, 0, 1, 1])
    assert json.loads(json.dumps(sums.to_dict())) == SAVED
    assert Reliability.from_dict(SAVED) == sums
    assert Reliability.from_dict(SAVED).update_top([0.5], [1]).ece == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3"),
        ({"version": 2}, "wrong_weight"),
        ({"count": None}, "'count'"),
        ({"count": [0, 1.5, 2, 1]}, "'count'"),
        ({"correct": [0, -1, 1, 1]}, "'correct'"),
        ({"correct": [0, 2, 1, 1]}, "above the count in bin 1"),
        ({"confidence": [0, float("nan"), 1.5, 1]}, "'confidence'"),
        ({"variance": [0.0]}, "1 bins, not 4"),
    ],
)
def test_damaged_data_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        Reliability.from_dict(SAVED | change)
