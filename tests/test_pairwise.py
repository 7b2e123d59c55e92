import itertools
import tracemalloc

import numpy as np
import pytest
import torch
from scipy import optimize, special

from cpc.pairwise import check_lemma1, couple, pairwise_probs

METHODS = ["exact", "least-squares"]
CYCLE = [[0.5, 0.1, 0.9], [0.9, 0.5, 0.1], [0.1, 0.9, 0.5]]


def posteriors(seed, shape, zeros=0.0):
    rng = np.random.default_rng(seed)
    p = rng.exponential(size=shape) ** 2
    p[(rng.random(shape) < zeros) & (p < p.max(axis=-1, keepdims=True))] = 0
    return p / p.sum(axis=-1, keepdims=True)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", [(2,), (5, 3), (2, 3, 4), (40, 100), (2, 500)])
def test_pairs_are_sigmoids_of_logit_differences(shape):
    logits = np.random.default_rng(0).normal(scale=20, size=shape)
    expected = special.expit(logits[..., :, None] - logits[..., None, :])
    np.testing.assert_allclose(pairwise_probs(special.softmax(logits, -1)), expected, rtol=1e-11)


def test_two_impossible_classes_get_a_half():
    assert pairwise_probs([1, 0, 0]).tolist() == [[0.5, 1, 1], [0, 0.5, 0.5], [0, 0.5, 0.5]]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("zeros", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(2,), (4, 50, 3), (30, 100)])
def test_coupling_inverts_pairing(method, zeros, shape):
    p = posteriors(0, shape, zeros)
    np.testing.assert_allclose(couple(pairwise_probs(p), method=method), p, atol=1e-12)


def test_exact_coupling_keeps_tiny_probabilities():
    p = np.array([1e-300, 1, 1e-20, 0])
    np.testing.assert_allclose(couple(pairwise_probs(p)), p, rtol=1e-14)


def test_float32_pairs_filled_in_from_one_triangle_are_accepted():
    logits = torch.randn(200, 30, generator=torch.Generator().manual_seed(0)) * 8
    upper = torch.sigmoid(logits[:, :, None] - logits[:, None, :])
    beta = upper.triu(1) + (1 - upper.mT).tril(-1)
    beta.diagonal(dim1=1, dim2=2).fill_(torch.nan)
    np.testing.assert_allclose(couple(beta), logits.softmax(1), atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_least_squares_finds_the_constrained_minimum(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(3, 7)
    upper = rng.random((n, n)).round(seed % 3)  # includes matrices of zeros and ones
    beta = np.triu(upper, 1) + np.tril(1 - upper.T, -1)

    def objective(p):
        pairs = itertools.combinations(range(n), 2)
        return sum((beta[j, i] * p[i] - beta[i, j] * p[j]) ** 2 for i, j in pairs)

    best = optimize.minimize(
        objective,
        np.ones(n) / n,
        bounds=[(0, 1)] * n,
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-14,
    )
    np.testing.assert_allclose(couple(beta, method="least-squares"), best.x, atol=1e-5)


def test_one_changed_pair_has_no_posterior_and_is_named():
    beta = pairwise_probs(np.tile([0.4, 0.3, 0.2, 0.1], (9000, 1)))
    beta[8500, 1, 3], beta[8500, 3, 1] = 0.7, 0.3
    with pytest.raises(ValueError, match=r"no posterior produces beta row 8500: beta\[1, 3\]"):
        couple(beta)


@pytest.mark.parametrize("seed", range(10))
def test_the_check_equals_plain_loops_and_obeys_the_lemmas_bound(seed):
    n = 2 + seed
    p, true_p = posteriors(seed, (2, 4, n), zeros=0.1 * seed)
    gaps = {
        (row, (i, j)): abs(a[i] / (a[i] + a[j]) - b[i] / (b[i] + b[j]))
        for row, (a, b) in enumerate(zip(p, true_p, strict=True))
        for i, j in itertools.combinations(range(n), 2)
        if a[i] + a[j] > 0 and b[i] + b[j] > 0
    }
    result = check_lemma1(p, true_p)
    assert result.multiclass_gap == pytest.approx(abs(p - true_p).max())
    assert result.pairwise_gap == pytest.approx(max(gaps.values()))
    assert gaps[result.worst_row, result.worst_pair] == pytest.approx(result.pairwise_gap)
    assert result.multiclass_gap <= (n - 1) * result.pairwise_gap + 1e-15


def test_the_lemma_holds_on_a_grid_that_includes_zeros():
    grid = [np.array(c) / 3 for c in itertools.product(range(4), repeat=4) if sum(c) == 3]
    for p, true_p in itertools.product(grid, repeat=2):
        result = check_lemma1(p, true_p, tolerance=0)
        assert result.multiclass_calibrated == result.pairwise_calibrated == (p is true_p)
        assert result.agree


def test_rare_classes_can_make_the_sides_differ_within_a_tolerance():
    p, true_p = [1 - 1e-8, 9e-9, 1e-9], [1 - 1e-8, 1e-9, 9e-9]
    result = check_lemma1(p, true_p)
    assert (result.agree, result.worst_pair) == (False, (1, 2))
    assert "differ at this tolerance" in str(result)
    assert check_lemma1(p, true_p, tolerance=1e-12).agree


@pytest.mark.parametrize(("n_rows", "n_classes"), [(2000, 60), (2, 2500)])
def test_the_check_finds_the_pair_in_little_memory(n_rows, n_classes):
    true_p = np.full((n_rows, n_classes), 1 / n_classes)
    p = true_p.copy()
    p[-1, [-5, -2]] *= [0.5, 1.5]
    results = []
    assert peak_bytes(lambda: results.append(check_lemma1(p, true_p))) < 10 * 2**20
    assert results[0].worst_pair == (n_classes - 5, n_classes - 2)
    assert (results[0].worst_row, results[0].pairwise_gap) == (n_rows - 1, pytest.approx(0.25))


def test_a_huge_result_is_refused_before_it_is_allocated():
    probs = np.broadcast_to(1e-3, (50_000, 1000))

    def refuse():
        with pytest.raises(ValueError, match=r"373 GiB; pass fewer rows"):
            pairwise_probs(probs)

    assert peak_bytes(refuse) < 2**20
    assert pairwise_probs([0.5, 0.5], max_bytes=32).nbytes == 32
    with pytest.raises(ValueError, match="max_bytes"):
        pairwise_probs([0.5, 0.5], max_bytes=31)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_tensors_are_accepted(dtype, device):
    p = torch.tensor([[0.75, 0.25, 0]], dtype=dtype, device=device, requires_grad=True)
    beta = torch.tensor(pairwise_probs(p), dtype=dtype, device=device, requires_grad=True)
    assert check_lemma1(p, couple(beta)).pairwise_calibrated


def test_rounding_to_float32_is_not_miscalibration():
    p = posteriors(0, (200, 50))
    result = check_lemma1(p.astype(np.float32), p)
    assert (result.multiclass_calibrated, result.pairwise_calibrated) == (True, True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pairwise_probs(0.5), "at least two classes"),
        (lambda: pairwise_probs([[1.0]]), "at least two classes"),
        (lambda: pairwise_probs([[0.5, 0.5], [2.0, -1.0]]), "row 1 .*softmax"),
        (lambda: couple([0.5, 0.5]), r"shape \(\.\.\., C, C\)"),
        (lambda: couple([[0.5, 0.9], [0.9, 0.5]]), r"beta\[0, 1\] = 0.9 and beta\[1, 0\] = 0.9"),
        (lambda: couple([[0.5, np.nan], [0.5, 0.5]], method="least-squares"), "nan"),
        (lambda: couple(CYCLE), "least-squares"),
        (lambda: couple(np.round(CYCLE)), "least-squares"),
        (lambda: couple(CYCLE, method="vote"), "method must be"),
        (lambda: check_lemma1([[0.5, 0.5]], [1]), "not their labels"),
        (lambda: check_lemma1([0.5, 0.5], [0.5, 0.6]), "true_probs row 0 sums to 1.1"),
        (lambda: check_lemma1([0.5, 0.5], [0.5, 0.5], tolerance=-1), "tolerance"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
