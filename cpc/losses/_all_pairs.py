"""The loss over every pair, as plain PyTorch that never looks at a value.

On a GPU, a small batch costs less in arithmetic than in waiting. So nothing here waits, and
compilers and CUDA graphs can hold all of it. For the same reason, a bad value gives NaN.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import hardtanh, logsigmoid

from cpc.losses._fast import ABSENT

_STRAIGHT = 20.0  # beyond this, log cosh is a straight line even in float64


def row_terms(
    logits: Tensor,
    target: Tensor,
    lambdas: tuple[float, float, float],
    weight: Tensor | None,
    ignore_index: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """The results of `cpc.losses._fast.row_terms`, at O(C²) a row."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    classes = torch.arange(logits.shape[1], device=logits.device)
    soft = target.is_floating_point()
    if soft:
        mass, counted = target.to(logits.dtype), logits.new_ones(len(logits), dtype=torch.bool)
    else:
        counted = target != ignore_index
        mass = (classes == target[:, None]) & counted[:, None]
    valid = mass.amin(1) >= 0 if soft else mass.any(1)
    mass = mass.to(logits.dtype)
    if weight is not None:
        weight = weight.to(logits.dtype)
        mass, valid = mass * weight, valid & (weight.amin() >= 0)
    whole = mass.sum(1)
    valid = valid & (whole + logits.detach().amax(1) < math.inf)  # neither is NaN or +inf

    # Rows that add nothing, or inf, have no gradient. Zeros keep theirs from being NaN.
    impossible = (mass * logits.isneginf()).any(1)
    logits = logits.masked_fill((impossible | (whole == 0))[:, None], 0)
    present = logits.detach() - logits.detach().amax(1, keepdim=True) >= -ABSENT
    unused = ~present & (mass == 0)
    x, present = logits.masked_fill(unused, 0), present.to(logits.dtype)
    others = present.sum(1, keepdim=True) - present  # the rivals of each class, were it the label

    ce = -(mass * logits.log_softmax(1).masked_fill(unused, 0)).sum(1)

    # Equation 15. Weights are divided before they are summed, so that no sum overflows.
    per_other = mass / others.clamp(min=1)
    if soft:
        rivals = per_other[:, :, None] * present[:, None] * (classes[:, None] != classes)
        bdc = -(rivals * logsigmoid(x[:, :, None] - x[:, None])).sum((1, 2))
    else:
        rivals = (per_other.sum(1, keepdim=True) - per_other) * present
        label = target.clamp(0, len(classes) - 1)[:, None]
        bdc = -(rivals * logsigmoid(x.gather(1, label) - x)).sum(1)

    # Equation 16. A pair's two orders average ln 2 + log cosh(gap / 2), whose gradient keeps its
    # digits when the gap is tiny. The pair's weight comes from the mass outside it.
    per_pair = per_other / (others - 1).clamp(min=1) * (others > 1)
    outside = (per_pair.sum(1, keepdim=True) - per_pair)[:, :, None] - per_pair[:, None]
    half_gaps = (x / 2)[:, :, None] + (x / -2)[:, None]
    curved = hardtanh(half_gaps, -_STRAIGHT, _STRAIGHT)
    log_cosh = curved.cosh().log() + (half_gaps - curved).abs()
    bec = (outside * present[:, :, None] * present[:, None] * log_cosh).sum((1, 2))
    bec = bec + math.log(2) * (mass * (others > 1)).sum(1)

    flaw = torch.zeros_like(whole).masked_fill(impossible, math.inf)
    flaw = flaw.masked_fill(counted & ~valid, math.nan)
    loss = flaw + lambdas[0] * ce + lambdas[1] * bdc + lambdas[2] * bec
    terms = torch.stack([ce, bdc, bec], dim=1).detach() + flaw[:, None]
    return loss, terms, counted if soft else whole
