"""The series that both kernels sum. Chapter 5 of the book derives it.

With w_k = (k + 1/2) h and b_k = 2 h / sinh(pi w_k), for a gap d well within the period 2 pi / h,

    ln cosh(d / 2) = sum_k b_k (1 - cos(w_k d)) / (2 w_k)      tanh(d / 2) = sum_k b_k sin(w_k d)

Over all pairs these need only phi_k = sum_j exp(i w_k x_j): BEC is an *energy* of the first, and
its gradient a *force* of the second. Three things keep float32 accurate. The logits are measured
from their mean, the sums hold cos - 1 and not cos, and the pairs of the label are taken one by one.

A soft target's label is its class with most mass. Every other class is *near* the top or *far*
from it, and is a label in its turn, by sums like phi that are weighted by its mass. A far class is
absent except in that turn. It enters the series at most a margin below the near ones, since
softplus is a straight line from there on.
"""

import torch
from torch import Tensor

ABSENT = 500.0  # a class further than this below its row's top is absent, unless it is the label

# How far the period exceeds a row's spread, and the highest frequency.
MARGIN_AND_CUT = {torch.float32: (14.0, 4.2), torch.float64: (34.0, 10.5)}

# With soft targets, large parts of the loss can cancel. A row is done again in float64 if a part
# of its BDC, or of its gradient, is this many times the whole.
VALUE_CANCELS, GRADIENT_CANCELS = 20.0, 30.0


def empty_results(logits: Tensor, *_: object) -> tuple[Tensor, ...]:
    """Room for each row's loss, its terms, its share of a mean's divisor, and its gradient."""
    (N, C), dtype = logits.shape, torch.promote_types(logits.dtype, torch.float32)
    return tuple(logits.new_empty(shape, dtype=dtype) for shape in [(N,), (N, 3), (N,), (N, C)])
