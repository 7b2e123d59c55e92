"""The scores that a repair takes: logits or ``probs=``, and never one in place of the other."""

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import (
    RANGE_TOLERANCE,
    SUM_TOLERANCE,
    Floats,
    as_matrix,
    check_logits,
    check_probs,
)


def read_scores(logits: ArrayLike | None, probs: ArrayLike | None) -> tuple[ArrayLike, Floats]:
    """Whichever was passed, as it was passed, and its logits."""
    if logits is None and probs is not None:
        matrix = as_matrix(probs, "probs")
        if _are_shares(matrix):
            matrix = matrix.clip(0) / matrix.clip(0).sum(axis=1, keepdims=True)
        with np.errstate(divide="ignore"):
            return probs, np.log(check_probs(matrix))
    if logits is None or probs is not None:
        raise TypeError("pass either logits or probs=, and not both")
    matrix = check_logits(logits)
    # Rows with one positive number, such as (0, 1), are how two classes' log-odds are written.
    if _are_shares(matrix[:1]) and _are_shares(matrix) and (matrix > 0).sum() > len(matrix):
        raise ValueError(
            f"logits has rows that sum to {matrix[0].sum():.0f}, as probabilities or percentages "
            "do; pass them as probs=. If they really are logits, subtract each row's largest value"
        )
    return logits, matrix


def _are_shares(matrix: Floats) -> bool:
    """Whether every row sums to 1, or every row to 100, as nearly as its rounding allows."""
    if not (matrix.min() >= -RANGE_TOLERANCE and matrix.max() <= 101):
        return False
    shares = matrix / 100 if matrix[0].sum() > 10 else matrix
    error = abs(shares.sum(axis=1) - 1).max()
    return bool(error <= SUM_TOLERANCE) or any(
        error <= min(0.5, 0.501 * matrix.shape[1] / 10**decimals)
        and abs(shares - shares.round(decimals)).max() < 1e-6
        for decimals in (2, 3, 4)
    )
