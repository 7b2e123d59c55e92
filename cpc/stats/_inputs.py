"""Checks that the tests share, and the choice between asymptotic and simulated p-values."""

from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cpc._arrays import (
    Floats,
    Integers,
    as_matrix_pair,
    check_count,
    check_groups,
    check_labels,
    check_probs,
    row_chunks,
)
from cpc._sampling import MAX_SKEW

Method = Literal["auto", "asymptotic", "monte-carlo"]

_FEW_GROUPS = 50
BLOCK_CELLS = 2**16  # several float64 temporaries of this size stay in the processor's cache


def blocks(probs: Floats) -> Iterator[slice]:
    """Slices of rows that are small enough to work on in the cache."""
    return row_chunks(len(probs), probs.shape[1], size=BLOCK_CELLS)


def row_sums(block: Floats) -> Floats:
    """Each row's total in float64; a matrix product is the fastest way to it."""
    return block.astype(np.float64, copy=False) @ np.ones(block.shape[1])


def normalised(block: Floats) -> NDArray[np.float64]:
    """A float64 copy whose rows sum to 1."""
    return block / row_sums(block)[:, None]


def log_rescaling(reference: Floats, model: Floats) -> Floats:
    """What renormalising both models adds to each row's ``ln(reference / model)``."""
    return np.concatenate(
        [np.log(row_sums(model[n])) - np.log(row_sums(reference[n])) for n in blocks(model)]
    )


def label_probs(probs: Floats, labels: Integers) -> Floats:
    """The probability of each row's label, before any renormalising."""
    return probs[np.arange(len(probs)), labels].astype(np.float64)


def check_pair(reference: ArrayLike, model: ArrayLike) -> tuple[Floats, Floats]:
    """Two models' predictions for the same rows and classes."""
    first, second = as_matrix_pair(reference, model)
    return check_probs(first, "reference"), check_probs(second, "model")


def identical(reference: Floats, model: Floats) -> bool:
    """Whether the models differ by no more than float64 rounding."""
    for rows in blocks(model):
        r, m = normalised(reference[rows]), normalised(model[rows])
        if (np.abs(r - m) > 1e-12 * np.maximum(r, m)).any():
            return False
    return True


def label_probs_of_pair(reference: Floats, model: Floats, labels: ArrayLike) -> Floats:
    """Both models' probabilities of the labels, of which at least one must be positive."""
    labels = check_labels(labels, *model.shape)
    chances = np.stack([label_probs(reference, labels), label_probs(model, labels)])
    if (impossible := ~chances.any(axis=0)).any():
        row = impossible.argmax()
        raise ValueError(
            f"labels[{row}] is {labels[row]}, to which both reference and model give probability "
            "0, so they cannot be compared; check the order of the classes, or remove the row"
        )
    return chances


def check_clusters(groups: ArrayLike | None, n_rows: int) -> tuple[Integers | None, list[str]]:
    """The groups numbered from 0, and a caution if they are few."""
    if groups is None:
        return None, []
    codes = check_groups(groups, n_rows)
    count = codes.max() + 1
    if count < _FEW_GROUPS:
        return codes, [f"With only {count} groups, under {_FEW_GROUPS}, the p-value is rough."]
    return codes, []


def check_method(method: Method, n_draws: int, **dependence: object) -> None:
    """Refuse to simulate when an option in ``dependence`` says that rows are not independent."""
    if method not in get_args(Method):
        raise ValueError(f"method is {method!r}; use 'auto', 'asymptotic' or 'monte-carlo'")
    check_count(n_draws, "n_draws")
    for name, value in dependence.items():
        if method == "monte-carlo" and value is not None:
            raise ValueError(
                "method='monte-carlo' draws independent labels from fixed predictions, so it "
                f"cannot allow for {name}; use method='auto', or leave {name} out"
            )


def choose_method(method: Method, rho: float, *, can_simulate: bool) -> tuple[str, list[str]]:
    """Settle ``"auto"``, with a caution if it has to stay asymptotic against its judgement."""
    if method != "auto":
        return method, []
    if rho <= MAX_SKEW:
        return "asymptotic", []
    if can_simulate:
        return "monte-carlo", []
    return "asymptotic", [
        f"The asymptotic p-value is doubtful (rho = {rho:.2g}, above {MAX_SKEW}), and "
        "simulation cannot replace it when groups or n_train is given."
    ]
