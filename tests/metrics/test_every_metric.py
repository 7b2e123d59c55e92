"""What all the metrics promise alike."""

import subprocess
import sys
import tracemalloc
from dataclasses import astuple, is_dataclass
from functools import partial

import numpy as np
import pytest
import torch

from cpc import metrics

BINNED = {
    "ece": metrics.ece,
    "mass": partial(metrics.ece, binning="mass"),
    "ace": metrics.ace,
    "mce": metrics.mce,
    "classwise": metrics.classwise_ece,
    "pairwise": metrics.pairwise_ece,
    "histograms": metrics.pairwise_histograms,
    "decomposition": metrics.brier_decomposition,
    "uncertainty": partial(metrics.ece_uncertainty, n_draws=199),
}
ALL = BINNED | {
    name: getattr(metrics, name) for name in ("accuracy", "nll", "brier", "smooth_ece", "aurc")
}
every_metric = pytest.mark.parametrize("metric", ALL.values(), ids=ALL)


def numbers(result):
    return np.ravel(astuple(result) if is_dataclass(result) else result)


@every_metric
def test_row_order_is_irrelevant_across_chunks_and_ties(metric, simulate):
    probs, labels = simulate(3_000, 60)
    probs = probs.round(2) + 1e-4
    probs /= probs.sum(axis=1, keepdims=True)
    order = np.random.default_rng(1).permutation(len(labels))
    shuffled = metric(probs[order], labels[order])
    assert numbers(shuffled) == pytest.approx(numbers(metric(probs, labels)), abs=1e-7)


@every_metric
def test_class_order_and_memory_layout_are_irrelevant(metric, simulate):
    probs, labels = simulate()
    expected = pytest.approx(numbers(metric(probs, labels)), abs=1e-7)
    assert numbers(metric(probs[:, ::-1], 4 - labels)) == expected
    assert numbers(metric(np.asfortranarray(probs), labels.astype(np.uint8))) == expected


@every_metric
def test_tensors_are_accepted_and_input_is_left_alone(metric, simulate):
    probs, labels = simulate()
    tensor = torch.tensor(probs, requires_grad=True)
    assert metric(tensor, torch.tensor(labels)) == metric(probs, labels)
    assert np.array_equal(tensor.detach(), probs)


@every_metric
def test_bad_input_is_refused(metric, simulate):
    probs, labels = simulate()
    with pytest.raises(ValueError, match="softmax"):
        metric(np.log(probs), labels)
    with pytest.raises(ValueError, match="count from 1"):
        metric(probs, labels + 1)
    with pytest.raises(ValueError, match="no rows"):
        metric(probs[:0], labels[:0])
    probs[17, 2] = np.nan
    with pytest.raises(ValueError, match="probs row 17 holds NaN"):
        metric(probs, labels)


@pytest.mark.parametrize("metric", BINNED.values(), ids=BINNED)
@pytest.mark.parametrize("bins", [0, -1, 10**9, 2.5, True, "20"])
def test_bad_bins_are_refused(metric, bins):
    with pytest.raises((ValueError, TypeError), match="bins must be"):
        metric([[0.5, 0.5]], [0], bins=bins)


@every_metric
def test_no_full_size_copy(metric):
    probs, labels = np.full((8_000, 500), 1 / 500, np.float32), np.arange(8_000) % 500
    metric(probs[:5], labels[:5])  # imports are not the metric's memory
    tracemalloc.start()
    metric(probs, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * probs.nbytes


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_rows_give_nearly_the_same_error(simulate, dtype):
    probs, labels = simulate(5_000)
    rounded = torch.tensor(np.log(probs)).to(dtype).softmax(dim=1)
    assert metrics.ece(rounded, labels) == pytest.approx(metrics.ece(probs, labels), abs=0.002)


def test_a_probability_a_hair_above_one_is_one():
    assert metrics.ece([[1 + 2e-7, -2e-7], [0.98, 0.02]], [1, 0]) == pytest.approx(0.49)


def test_importing_loads_nothing_heavy():
    heavy = {"torch", "matplotlib", "pandas", "scipy"}
    code = f"import sys, cpc.metrics; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@every_metric
def test_the_error_for_a_language_model_s_output_gives_the_remedy(metric, simulate):
    probs, labels = simulate()
    with pytest.raises(ValueError, match=r"probs.reshape\(-1, 5\) and labels.reshape\(-1\)"):
        metric(probs.reshape(10, 50, 5), labels.reshape(10, 50))
    with pytest.raises(ValueError, match=r"reshape\(-1\)"):
        metric(probs, labels.reshape(10, 50))
    labels[7] = -100
    with pytest.raises(ValueError, match=r"row 7 .* keep = labels != -100"):
        metric(probs, labels)
