"""Handing the hand-made gradient to autograd, `torch.compile` and `torch.func`.

The one rule is that a derivative is right or raises. Autograd would take the stored gradient for
a constant, and so give second derivatives of zero, unless we stopped it.
"""

from typing import Any

import torch
from torch import Tensor

from cpc.losses._checks import has_values
from cpc.losses._fast._devices import evaluate
from cpc.losses._fast._series import empty_results


def row_terms(
    logits: Tensor,
    target: Tensor,
    lambdas: tuple[float, float, float],
    weight: Tensor | None,
    ignore_index: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's loss, for ``(N, C)`` logits and N class indices or rows of probabilities.

    Returns the differentiable loss ``(N,)`` and its terms ``(N, 3)``, with the class weights
    applied, and what each row adds to the divisor of a mean ``(N,)``.
    """
    compiling = torch.compiler.is_compiling()
    if compiling or logits.is_cuda:
        # Built like this, the lambdas change without a new compilation, or a wait for the device.
        one = torch.ones((), dtype=torch.float64, device=logits.device if logits.is_cuda else "cpu")
        factors = torch.stack([one * value for value in lambdas])
    else:
        factors = torch.tensor(lambdas, dtype=torch.float64, device="cpu")
    if compiling:
        run = torch.ops.cpc.differentiable  # the compiler would drop the Function's guards
    else:
        run = _Eager.apply if has_values(logits) else _Evaluate.apply
    loss, terms, row_weight, _ = run(logits, target, factors, weight, ignore_index)
    return loss, terms, row_weight


class _Evaluate(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(*arguments: Any) -> Any:
        return torch.ops.cpc.evaluate(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        _, terms, row_weight, gradient = output
        ctx.mark_non_differentiable(terms, row_weight, gradient)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(inputs[0], row_weight, gradient)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None, *_: object) -> tuple[Tensor | None, ...]:
        if upstream is None:
            return (None,) * 5
        logits, row_weight, gradient = ctx.saved_tensors
        # The mean of only ignored rows divides by 0, and still has a zero gradient.
        factor = upstream.where(row_weight.bool(), 0)[:, None]
        if torch.compiler.is_compiling():
            return torch.ops.cpc.scale(gradient, factor, logits), *(None,) * 4
        if torch.is_grad_enabled():
            gradient = _FinalDerivative.apply(gradient, logits)
        return gradient * factor, *(None,) * 4


class _Eager(torch.autograd.Function):
    """`_Evaluate` without the layers that transforms need, which show in a small batch's time."""

    backward = staticmethod(_Evaluate.backward)

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Any:
        results = evaluate(*arguments)
        _Evaluate.setup_context(ctx, arguments, results)
        return results


class _FinalDerivative(torch.autograd.Function):
    """Ties the stored gradient to the logits, in order to refuse to differentiate it."""

    generate_vmap_rule = True

    @staticmethod
    def forward(gradient: Tensor, logits: Tensor) -> Tensor:
        return gradient.view_as(gradient)

    @staticmethod
    def setup_context(ctx: Any, inputs: object, output: object) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *_: object) -> None:
        raise NotImplementedError(
            "The linear-time CPC loss has no second derivative; cpc.losses.reference_terms "
            "has derivatives of every order, at O(C²) a row."
        )


def _one_by_one(
    info: Any, in_dims: tuple[int | None, ...], *arguments: Any
) -> tuple[tuple[Tensor, ...], int]:
    """`evaluate` under ``vmap``."""
    pairs = list(zip(arguments, in_dims, strict=True))
    results = [
        torch.ops.cpc.evaluate(*(a if dim is None else a.select(dim, k) for a, dim in pairs))
        for k in range(info.batch_size)
    ]
    return tuple(torch.stack(parts) for parts in zip(*results, strict=True)), 0


def _scale(gradient: Tensor, factor: Tensor, logits: Tensor) -> Tensor:
    """A compiled backward pass refuses second derivatives only if it is seen to need the logits."""
    return gradient * factor


_SIGNATURE = (
    "(Tensor logits, Tensor target, Tensor lambdas, Tensor? weight, int ignore_index)"
    " -> (Tensor, Tensor, Tensor, Tensor)"
)
# Compilers and transforms see a kernel as one operator. AMD's cards wait for the CPU inside it.
_TAGS = [torch.Tag.cudagraph_unsafe] if torch.version.hip else []
torch.library.define("cpc::evaluate", _SIGNATURE, tags=_TAGS)
torch.library.register_kernel("cpc::evaluate", None, evaluate)
torch.library.register_fake("cpc::evaluate", empty_results)
torch.library.register_vmap("cpc::evaluate", _one_by_one)

torch.library.define("cpc::differentiable", _SIGNATURE)
torch.library.impl("cpc::differentiable", "CompositeImplicitAutograd", _Evaluate.apply)

torch.library.define("cpc::scale", "(Tensor gradient, Tensor factor, Tensor logits) -> Tensor")
torch.library.impl("cpc::scale", "default", _scale)
torch.library.register_fake("cpc::scale", _scale)
