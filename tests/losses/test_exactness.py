"""The loss against the equations in float64, on the hardest rows we could think of."""

import math

import pytest
import torch
from torch.nn.functional import logsigmoid

from cpc.losses import bdc_loss, bec_loss, cpc_loss, cpc_terms, reference_terms

TOLERANCES = {torch.float32: (1e-5, 1e-4), torch.float64: (1e-12, 1e-7)}
ONE_TERM = [lambda *a, **k: cpc_loss(*a, lambda_bdc=0, lambda_bec=0, **k), bdc_loss, bec_loss]


def hard_rows(C, distinct=150):
    """Named rows with at most ``distinct`` different values. Tests put the label on class 0."""
    generator = torch.Generator().manual_seed(C)

    def normal():
        return torch.randn(distinct, generator=generator)[torch.arange(C) % distinct]

    def put(row, where, value):
        row[where] = value
        return row

    rows = {f"sd {sd:g}": sd * normal() for sd in (0, 1e-20, 1e-6, 0.02, 3, 30, 1e3, 1e30)}
    rows |= {f"offset {c:g}": 3 * normal() + c for c in (1e4, -1e7, 3e38)}
    rows |= {
        f"two values {gap:g} apart": gap * (normal() > 0) + 0.3 for gap in (0.004, 0.25, 8, 55)
    }
    rows |= {f"outlier at {c:g}": put(1e-3 * normal() + 1.3, 1, c) for c in (9, -55, -200, -1e9)}
    rows |= {f"label at {c:g}": put(1e-3 * normal() + 1.3, 0, c) for c in (30, -390, 1e3, -1e9)}
    rows |= {f"mask of {c:g}": put(3 * normal(), slice(1, None, 3), c) for c in (-1e9, -3.4e38)}
    rows["nearly flat, with an offset"] = 1e-4 * normal() + 5.03
    rows["flat, with a large offset"] = 1e-3 * normal() - 777.7
    rows["two values a float apart"] = 1e7 + (normal() > 0)
    rows["ties"] = (2 * normal()).round()
    rows["heavy tails"] = normal() / normal()
    rows["widest"] = put(put(normal(), 1, 250), 2, -250)
    rows["a label just out of reach"] = put(put(normal(), 1, 499), 2, -2)
    rows["two clusters"] = normal() + 490 * (normal() > 0)
    for gap in (12, 55, 450):
        rows[f"both labels {gap} above"] = put(put(normal(), 0, gap + 1), 2, gap)
    return rows


def by_tied_groups(row, y):
    """The terms ``(3,)`` and gradients ``(3, C)``, taking each distinct pair of values once."""
    row = row.double()
    others = (row.max() - row <= 500) & (torch.arange(len(row)) != y)
    m = int(others.sum())
    values, group, count = row[others].unique(return_inverse=True, return_counts=True)
    count, gaps = count.double(), values - values[:, None]
    per_other, per_pair = 1 / max(m, 1), 1 / (m * (m - 1)) if m > 1 else 0
    bdc = -logsigmoid(row[y] - values) @ count * per_other
    bec = (-count @ logsigmoid(gaps) @ count - m * math.log(2)) * per_pair
    gradients = (
        torch.stack([row.softmax(0), (row - row[y]).sigmoid() * per_other, 0 * row]) * others
    )
    gradients[2, others] = (count @ (gaps / 2).tanh())[group] * per_pair
    gradients[:2, y] = -gradients[:2].sum(1)
    return torch.stack([-row.log_softmax(0)[y], bdc, bec]), gradients


def expected(logits, mass):
    """The terms ``(3, N)`` and gradients ``(3, N, C)``, summed over the labels with mass."""
    rows = []
    for row, masses in zip(logits.detach(), mass.double(), strict=True):
        parts = [(masses[y], by_tied_groups(row, y)) for y in masses.nonzero()[:, 0]]
        rows.append([sum(weight * part[k] for weight, part in parts) for k in (0, 1)])
    return [torch.stack(part, dim=1) for part in zip(*rows, strict=True)]


def assert_exact(function, logits, target, values, gradients, names, floor=1e-33):
    logits = logits.clone().requires_grad_()
    loss = function(logits, target, reduction="none")
    (gradient,) = torch.autograd.grad(loss.sum(), logits)
    value_tolerance, gradient_tolerance = TOLERANCES[logits.dtype]
    value_error = (loss.detach() - values).abs() / values.clamp(min=1)
    gradient_error = (gradient - gradients).norm(dim=1) / (gradients.norm(dim=1) + floor)
    wrong = ~((value_error <= value_tolerance) & (gradient_error <= gradient_tolerance))
    assert not {names[k]: (value_error[k], gradient_error[k]) for k in wrong.nonzero()[:, 0]}


def test_the_grouped_sums_are_the_plain_equations():
    row = hard_rows(40)["ties"].double().requires_grad_()
    values, gradients = by_tied_groups(row.detach(), 0)
    for k, term in enumerate(reference_terms(row[None], torch.tensor([0]))):
        torch.testing.assert_close(term[0], values[k])
        torch.testing.assert_close(torch.autograd.grad(term, row)[0], gradients[k])


@pytest.mark.parametrize(
    ("C", "dtype"),
    [(C, torch.float32) for C in (3, 17, 150, 601, 5000)] + [(C, torch.float64) for C in (5, 601)],
)
@pytest.mark.parametrize("masses", [{0: 1}, {0: 0.75, 2: 0.25}], ids=["label", "mixup"])
def test_each_term_on_hard_rows(route, C, dtype, masses):
    if C > 150 and route in ("all pairs", "interpreted"):
        pytest.skip("too slow on this route")
    rows = hard_rows(C)
    logits = torch.stack(list(rows.values())).to(dtype)
    target = torch.zeros_like(logits)
    target[:, list(masses)] = torch.tensor(list(masses.values()), dtype=dtype)
    values, gradients = expected(logits, target)
    target = target if len(masses) > 1 else target.argmax(1)
    for k, function in enumerate(ONE_TERM):
        # Over all pairs, CE is PyTorch's own, whose gradient p - 1 rounds to 0 at a sure label.
        floor = 0.01 if (route, k) == ("all pairs", 0) else 1e-33
        assert_exact(function, logits, target, values[k], gradients[k], list(rows), floor)
    assert_exact(cpc_loss, logits, target, values.sum(0), gradients.sum(0), list(rows), floor=1e-3)


@pytest.mark.parametrize("masses", [{0: 1}, {1100: 0.75, 2: 0.25}], ids=["label", "mixup"])
def test_rows_of_several_blocks_with_the_kernel_as_shipped(route, masses):
    logits = hard_rows(1101)["sd 3"].repeat(2, 1)
    logits[1, 1::3] = -1e9
    target = torch.zeros_like(logits)
    target[:, list(masses)] = torch.tensor(list(masses.values()), dtype=target.dtype)
    values, gradients = expected(logits, target)
    target = target if len(masses) > 1 else target.argmax(1)
    assert_exact(cpc_loss, logits, target, values.sum(0), gradients.sum(0), ["plain", "masked"])


@pytest.mark.parametrize("C", [4, 20, 300])
def test_each_hard_row_alone(C):
    """Alone, a row does not share the recurrence of a wider one."""
    for name, row in hard_rows(C).items():
        values, gradients = by_tied_groups(row, 0)
        assert_exact(bec_loss, row[None], torch.tensor([0]), values[2:], gradients[2:], [name])


@pytest.mark.parametrize(
    "name", ["sd 3", "sd 1000", "outlier at -55", "outlier at -200", "two values 0.25 apart"]
)
def test_a_language_model_vocabulary(name):
    row = hard_rows(128_256)[name]
    values, gradients = by_tied_groups(row, 0)
    target = torch.tensor([0])
    assert_exact(bec_loss, row[None], target, values[2:], gradients[2:], [name])
    assert_exact(cpc_loss, row[None], target, values.sum()[None], gradients.sum(0)[None], [name])


@pytest.mark.parametrize("C", [4, 600])
def test_ties_lose_no_accuracy_as_the_series_grows(C):
    """Tied logits share their rounding errors, so that no average hides them."""
    for spread in torch.linspace(1, 120, 60).tolist():
        for far in (1, C // 2):
            row = 0.37 + 1.3 * (torch.arange(C) % 2) - spread * (torch.arange(C) >= C - far)
            values, gradients = by_tied_groups(row, 0)
            assert_exact(
                bec_loss, row[None], torch.tensor([0]), values[2:], gradients[2:], [spread]
            )


def test_any_finite_row():
    # Imported here, since benchmarks/gpu.py collects this file with only pytest installed.
    from hypothesis import given, settings
    from hypothesis import strategies as st

    number = st.floats(-20, 20, width=32) | st.floats(-(2.0**100), 2.0**100, width=32)

    @settings(max_examples=80, derandomize=True, deadline=None)
    @given(row=st.lists(number, min_size=3, max_size=12), copies=st.sampled_from([1, 15]))
    def check(row, copies):
        logits = torch.tensor([row * copies])
        values, gradients = by_tied_groups(logits[0], 0)
        for k, function in enumerate(ONE_TERM):
            assert_exact(function, logits, torch.tensor([0]), values[[k]], gradients[[k]], [k])

    check()


@pytest.mark.parametrize("C", [2, 3, 7, 45])
@pytest.mark.parametrize("sd", [0.01, 3, 300])
def test_probabilities_give_the_expected_loss_over_labels(route, C, sd):
    generator = torch.Generator().manual_seed(C)
    logits = (sd * torch.randn(3, C, generator=generator)).requires_grad_()
    target = (2 * torch.randn(3, C, generator=generator)).softmax(1)
    weight = torch.rand(C, generator=generator)
    values, gradients = expected(logits, target * weight / 3)
    lambdas = torch.tensor([0.3, 2, 5], dtype=torch.float64)

    got = cpc_terms(logits, target, weight=weight, lambda_ce=0.3, lambda_bdc=2, lambda_bec=5)
    terms = values.sum(1)
    for ours, theirs in zip(
        (got.ce, got.bdc, got.bec, got.loss), (*terms, lambdas @ terms), strict=True
    ):
        assert ours.item() == pytest.approx(theirs.item(), rel=1e-5, abs=1e-6)
    ours, theirs = torch.autograd.grad(got.loss, logits)[0], torch.tensordot(lambdas, gradients, 1)
    assert (ours - theirs).norm() <= 1e-4 * theirs.norm()


@pytest.mark.parametrize("mask", [-502, -1e4, -3e38])
def test_smoothing_may_put_mass_on_masked_classes(route, mask):
    logits = torch.tensor([[0, -1, -499, mask, mask, 0.5], [mask, 0, -1, -3, mask, -499]])
    target = torch.tensor([[0.9] + [0.02] * 5] * 2)
    values, gradients = expected(logits, target)
    for k, function in enumerate(ONE_TERM):
        assert_exact(function, logits, target, values[k], gradients[k], ["near", "far"])


@pytest.mark.parametrize(("C", "sd"), [(2, 1), (5, 3), (30, 0), (30, 1), (24, 300)])
@pytest.mark.parametrize("soft", [False, True])
def test_gradcheck(route, C, sd, soft):
    generator = torch.Generator().manual_seed(C)
    logits = sd * torch.randn(1, C, dtype=torch.float64, generator=generator)
    target = torch.rand(1, C, generator=generator).softmax(1) if soft else torch.tensor([1])
    assert torch.autograd.gradcheck(
        lambda x: cpc_loss(x, target, lambda_bec=7.0),
        logits.requires_grad_(),
        atol=1e-6,
        fast_mode=route == "interpreted",
    )
