"""Each rival loss against its equation, written out row by row."""

import math

import pytest
import torch

from cpc.lab._training._built_in import METHODS


def softmax(z):
    return [math.exp(value) / sum(map(math.exp, z)) for value in z]


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def focal(rows, gamma):
    return mean(-((1 - softmax(z)[y]) ** gamma) * math.log(softmax(z)[y]) for z, y in rows)


def flsd(rows, _):
    return mean(focal([(z, y)], 5 if softmax(z)[y] < 0.2 else 3) for z, y in rows)


def mbls(rows, margin):
    excess = mean(max(0, max(z) - value - margin) for z, _ in rows for value in z)
    return focal(rows, 0) + 0.1 * excess


def mdca(rows, beta):
    gaps = (mean(softmax(z)[k] for z, _ in rows) - mean(y == k for _, y in rows) for k in range(5))
    return focal(rows, 0) + beta * mean(map(abs, gaps))


def logit_norm(rows, tau):
    return focal([([value / math.hypot(*z) / tau for value in z], y) for z, y in rows], 0)


EQUATIONS = {"focal": focal, "flsd": flsd, "mbls": mbls, "mdca": mdca, "logit-norm": logit_norm}
CASES = [(name, strength) for name in EQUATIONS for strength in METHODS[name].candidates or [None]]


def loss_of(name, strength):
    return METHODS[name].loss() if strength is None else METHODS[name].loss(strength)


@pytest.mark.parametrize(("name", "strength"), CASES)
def test_a_rival_follows_its_equation(name, strength):
    generator = torch.Generator().manual_seed(0)
    logits = 4 * torch.randn(40, 5, generator=generator, dtype=torch.float64)
    target, loss = torch.randint(5, (40,), generator=generator), loss_of(name, strength)
    expected = EQUATIONS[name](list(zip(logits.tolist(), target.tolist(), strict=True)), strength)
    assert loss(logits, target).item() == pytest.approx(expected)
    assert torch.autograd.gradcheck(lambda z: loss(z, target[:4]), logits[:4].requires_grad_())


@pytest.mark.parametrize(("name", "strength"), CASES)
def test_a_rival_has_a_gradient_at_certainty_and_at_zero(name, strength):
    logits = torch.tensor([[200.0, 0, 0], [0, 200, 0], [0, 0, 0]], requires_grad=True)
    loss_of(name, strength)(logits, torch.tensor([0, 0, 0])).backward()
    assert logits.grad.isfinite().all()
