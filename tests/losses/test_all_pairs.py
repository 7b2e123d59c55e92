"""The route of a small batch off the CPU. Its values are tested wherever `route` is a fixture."""

import math

import pytest
import torch
from torch import func
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from cpc.losses import _checks, cpc_loss, cpc_terms, reference_terms

on_the_cpu = pytest.mark.parametrize("route", ["all pairs"], indirect=True)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen, self.results = [], []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        self.seen.append(operator)
        self.results += [x for x in tree_leaves(result) if isinstance(x, torch.Tensor)]
        return result


def on_meta(shape, *, dtype=torch.float32, soft=False, weighted=False, reduction="mean"):
    """Both passes on a device that has no values, so that any wait for one raises."""
    with torch.device("meta"):
        logits = torch.empty(shape, dtype=dtype, requires_grad=True)
        target = torch.empty(shape) if soft else torch.empty(shape).argmax(1)
        weight = torch.empty(shape[1], dtype=torch.float64) if weighted else None
    with Operations() as operations:
        cpc_terms(logits, target, weight=weight, reduction=reduction).loss.sum().backward()
    assert logits.grad.shape == shape
    return operations


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize(("weighted", "reduction"), [(False, "mean"), (True, "none")])
def test_the_papers_batch_is_plain_float32_pytorch(dtype, soft, weighted, reduction):
    done = on_meta((256, 100), dtype=dtype, soft=soft, weighted=weighted, reduction=reduction)
    assert {operator.namespace for operator in done.seen} == {"aten"}
    assert all(x.is_meta and x.dtype != torch.float64 for x in done.results)


@pytest.mark.parametrize("shape", [(8, 21, 512, 512), (256, 1000), (4, 50_257)])
def test_a_large_batch_builds_no_pairs(shape):
    assert max(x.numel() for x in on_meta(shape).results) == math.prod(shape)


@on_the_cpu
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # forward mode loads it
def test_it_has_every_derivative_even_at_ties(route):
    logits = torch.tensor([[1.0, 1, 1, 0, 70], [0, 0, 0, 0, 0], [3, -2, 0.5, 41, 1]]).double()
    target = torch.tensor([1, 0, 2])
    expected = func.hessian(lambda x: sum(reference_terms(x, target)).mean())(logits)
    torch.testing.assert_close(func.hessian(cpc_loss)(logits, target), expected)
    each = func.vmap(func.grad(cpc_loss))(logits, target)
    torch.testing.assert_close(each, 3 * func.grad(cpc_loss)(logits, target))


@pytest.mark.parametrize(
    ("target", "weight", "spoilt"),
    [
        ([0, 3], None, [False, True]),
        ([-1, 0], None, [True, False]),
        ([[1, 0, 0], [2, -1.0, 0]], None, [False, True]),
        ([[math.nan, 0, 0], [math.inf, 0, 0]], None, [True, True]),
        ([0, 1], [1, 1, -2.0], [True, True]),
        ([0, 1], [1, 1, math.nan], [True, True]),
        ([0, 1], [1, math.inf, 1], [True, True]),
    ],
)
def test_bad_values_raise_in_the_first_batch_and_are_nan_later(
    route, monkeypatch, target, weight, spoilt
):
    if route == "numba":
        pytest.skip("the CPU's kernel raises in every batch")
    monkeypatch.setattr(_checks, "_checked_class_counts", set())
    logits, target = torch.zeros(2, 3), torch.tensor(target)
    options = {"weight": weight and torch.tensor(weight), "reduction": "none"}
    if route == "all pairs":  # the fixture hands a kernel its tensors after this check
        with pytest.raises(ValueError, match=r"(target|weight) is"):
            cpc_loss(logits, target, **options)
    cpc_loss(logits, torch.tensor([0, 1]))
    assert cpc_loss(logits, target, **options).isnan().tolist() == spoilt


@pytest.mark.cuda
@pytest.mark.parametrize("C", [100, 3000], ids=["all pairs", "kernel"])
@pytest.mark.parametrize("soft", [False, True])
def test_a_cuda_graph_holds_both_passes(C, soft):
    if C > 100:
        pytest.importorskip("triton")
    logits = torch.randn(256, C, device="cuda", requires_grad=True)
    target = torch.randn(256, C, device="cuda").softmax(1)
    target = target if soft else target.argmax(1)

    def both_passes(logits, target):
        loss = cpc_loss(logits, target)
        return loss.detach(), torch.autograd.grad(loss, logits)[0]

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        both_passes(logits, target)
    with torch.cuda.graph(graph, stream=stream):  # capturing fails at any wait for the device
        got = both_passes(logits, target)
    logits.detach().normal_(0, 3)
    graph.replay()
    expected = both_passes(logits.detach().cpu().requires_grad_(), target.cpu())
    torch.testing.assert_close(got, expected, check_device=False, rtol=2e-5, atol=1e-5)
