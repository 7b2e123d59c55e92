"""Averaging the probabilities of several models."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Floats, as_matrix, checked_chunks
from cpc._labels import check_same_rows, class_names, match_columns


def ensemble(members: Iterable[ArrayLike]) -> Floats:
    """Average the probabilities that several models give to the same rows.

    Parameters
    ----------
    members : iterable of arrays or tensors, each of shape (N, C)
        Probabilities, not logits. A generator keeps only one member in memory at a time.
        DataFrames must have the same classes, in the same order.

    Returns
    -------
    array, shape (N, C)
        The mean: float64 if any member is, else float32.

    Examples
    --------
    >>> ensemble([[[1.0, 0.0]], [[0.5, 0.5]]])
    array([[0.75, 0.25]])
    """
    if getattr(members, "ndim", None) == 2:
        raise ValueError("members is one matrix; pass a list with the probabilities of each model")
    total, count = None, 0
    first_table: dict[str, ArrayLike] = {}
    classes, named = None, ""
    for count, member in enumerate(members, start=1):
        name = f"members[{count - 1}]"
        matrix = as_matrix(member, name)
        if hasattr(member, "columns"):
            first_table = first_table or {name: member}
            check_same_rows(**first_table | {name: member})
        if not classes:
            classes, named = class_names(member), name
        elif (np.diff(match_columns(member, classes)) < 0).any():
            raise ValueError(
                f"{named} and {name} have the same classes in different orders; put the columns "
                "of every member in one order"
            )
        if total is None:
            total = np.zeros(matrix.shape, matrix.dtype)
        elif matrix.shape != total.shape:
            raise ValueError(
                f"{name} has shape {matrix.shape}, but members[0] has {total.shape}; "
                "all members must predict the same rows and classes"
            )
        total = total.astype(np.result_type(total, matrix), copy=False)
        for rows, chunk in checked_chunks(matrix, name):
            total[rows] += chunk
    if total is None:
        raise ValueError("members is empty; pass the probabilities of at least one model")
    total /= count
    return total
