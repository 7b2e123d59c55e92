"""Checks that the tests share, and the choice between asymptotic and simulated p-values."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cpc._arrays import (
    Floats,
    Integers,
    as_matrix,
    as_numpy,
    check_count,
    check_groups,
    check_probs,
    row_chunks,
)
from cpc._labels import check_same_rows, class_names, match_columns, match_labels
from cpc._sampling import MAX_SKEW, few_groups

Method = Literal["auto", "asymptotic", "monte-carlo"]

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


def match_models(
    models: Mapping[str, ArrayLike], labels: ArrayLike | None, **rows: object
) -> tuple[Any, ...]:
    """Each model's matrix, with their classes in one order, and then the labels as its columns.

    ``rows`` are the other arguments that have a value for each row. No probability is checked.
    """
    check_same_rows(**models, labels=labels, **rows)
    matrices = {name: as_matrix(x, name) for name, x in models.items()}
    named = [name for name, x in models.items() if class_names(x, labels=labels)]
    lead = (named or list(models))[0]
    classes = class_names(models[lead], labels=labels) or ()
    columns = list(getattr(models[lead], "columns", []))
    others = [name for name in models if name != lead]
    for name in others:
        if matrices[name].shape != matrices[lead].shape:
            raise ValueError(
                f"{lead} has shape {matrices[lead].shape} but {name} has shape "
                f"{matrices[name].shape}; give the predictions for the same rows and classes"
            )
    targets = None if labels is None else match_labels(labels, models[lead])
    for name in others:
        own, order = list(getattr(models[name], "columns", [])), np.arange(matrices[name].shape[1])
        if own and set(own) == set(columns):
            order = np.array([columns.index(column) for column in own])
        elif name in named:
            order = match_columns(models[name], classes)
        elif classes and labels is not None and _read_otherwise(labels, targets, len(order)):
            raise ValueError(
                f"the labels could count the columns of {name}, but {lead} names its own in "
                f"another order; pass {name} as a DataFrame with named columns too"
            )
        if (np.diff(order) != 1).any():
            matrices[name] = matrices[name][:, np.argsort(order)]
    return *matrices.values(), targets


def _read_otherwise(labels: ArrayLike, targets: Any, n_classes: int) -> bool:
    """Whether the labels are possible positions, and yet not the ones that their names give."""
    given = as_numpy(labels, "labels")
    return bool(np.isin(given, np.arange(n_classes)).all() and (given != targets).any())


def check_pair(
    reference: ArrayLike, model: ArrayLike, labels: ArrayLike | None, **rows: object
) -> tuple[Floats, Floats, Integers]:
    """`match_models` for two models, whose probabilities are checked."""
    first, second, targets = match_models({"reference": reference, "model": model}, labels, **rows)
    return check_probs(first, "reference"), check_probs(second, "model"), targets


def identical(reference: Floats, model: Floats) -> bool:
    """Whether the models differ by no more than float64 rounding."""
    for rows in blocks(model):
        r, m = normalised(reference[rows]), normalised(model[rows])
        if (np.abs(r - m) > 1e-12 * np.maximum(r, m)).any():
            return False
    return True


def label_probs_of_pair(
    reference: Floats, model: Floats, labels: Integers, numbers: Integers | None = None
) -> Floats:
    """Both models' probabilities of the labels, of which at least one must be positive.

    ``numbers`` are what the user calls the rows, if some were dropped.
    """
    chances = np.stack([label_probs(reference, labels), label_probs(model, labels)])
    if (impossible := ~chances.any(axis=0)).any():
        row = impossible.argmax()
        raise ValueError(
            f"labels[{row if numbers is None else numbers[row]}] is in column {labels[row]}, to "
            "which both reference and model give probability 0, so they cannot be compared; check "
            "the order of the classes, or remove the row"
        )
    return chances


def check_clusters(groups: ArrayLike | None, n_rows: int) -> tuple[Integers | None, list[str]]:
    """The groups numbered from 0, and a caution if they are few."""
    codes = None if groups is None else check_groups(groups, n_rows)
    return codes, few_groups(codes)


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
