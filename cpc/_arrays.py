"""Validation of NumPy-side input: probabilities, logits, labels, groups and weights.

Tensors are recognised by their methods, so nothing here imports torch.
"""

import contextlib
import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]
Booleans = NDArray[np.bool_]

# A bfloat16 softmax can miss 1 by 0.008, and still does after a cast to float32.
SUM_TOLERANCE = 0.01
# How far arithmetic such as 1 - p may stray outside [0, 1].
RANGE_TOLERANCE = 1e-4


def as_numpy(x: ArrayLike, name: str) -> NDArray[Any]:
    """View ``x`` as an array. Tensors may be on any device, of any type, and require grad."""
    value: Any = x
    if hasattr(value, "detach") and hasattr(value, "cpu"):
        value = value.detach().cpu()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()  # NumPy has no bfloat16
        return np.asarray(value.numpy())
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; drop or fill those rows first")
    try:
        return np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"{name} is not a rectangular array ({error}); join batches into one array or tensor"
        ) from None


def row_chunks(n_rows: int, n_columns: int, *, size: int = 2**17) -> Iterator[slice]:
    """Consecutive slices of rows, of about ``size`` values each, so that work stays in cache."""
    step = max(1, size // max(1, n_columns))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def check_count(value: int, name: str, *, least: int = 1, most: int | None = None) -> int:
    """Return an integer option, after checking its range."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if value < least or (most is not None and value > most):
        allowed = f"at least {least}" if most is None else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be {allowed}, got {value}")
    return int(value)


def as_floats(x: ArrayLike, name: str) -> Floats:
    """View ``x`` as float32 or float64, converting only what is neither."""
    array = as_numpy(x, name)
    if array.dtype in (np.float32, np.float64):
        return array
    if array.dtype.kind not in "biuf":
        if array.dtype.kind == "O":  # what pandas makes of its nullable columns
            with contextlib.suppress(TypeError, ValueError):
                table: Any = x if hasattr(x, "isna") else array  # only pandas makes NA a NaN
                return np.asarray(table.astype(np.float64))
        raise TypeError(f"{name} must hold real numbers only, got {array.dtype}; convert it first")
    wide = array.dtype.kind == "f" and array.itemsize > 4
    return array.astype(np.float64 if wide else np.float32)


def as_matrix(x: ArrayLike, name: str, *, allow_empty: bool = False) -> Floats:
    """View ``x`` as a float matrix of shape (N, C), without looking at its values."""
    array = as_floats(x, name)
    if array.ndim != 2 or array.shape[1] < 2:
        remedy = (
            f"if it is (batch, tokens, classes), pass {name}.reshape(-1, {array.shape[-1]}) and "
            "labels.reshape(-1), each row beside the token that it predicts and none labelled -100"
            if array.ndim > 2
            else "a single row needs [None], and a binary problem needs two columns: "
            "probabilities (1 - p, p) or logits (0, z)"
        )
        raise ValueError(
            f"{name} must have shape (rows, classes) with at least two classes, "
            f"got {array.shape}; {remedy}"
        )
    if not len(array) and not allow_empty:
        raise ValueError(f"{name} has no rows; pass at least one")
    return array


def is_probability(values: Floats) -> NDArray[np.bool_]:
    return (values >= -RANGE_TOLERANCE) & (values <= 1 + RANGE_TOLERANCE)


def checked_chunks(probs: Floats, name: str = "probs") -> Iterator[tuple[slice, Floats]]:
    """Yield ``(rows, probs[rows])``, validating each chunk while it is in cache."""
    ones = np.ones(probs.shape[1], probs.dtype)
    for rows in row_chunks(*probs.shape):
        chunk = probs[rows]
        low, high = chunk.min(), chunk.max()
        if not (is_probability(low) and is_probability(high)):
            raise ValueError(_describe_outlier(chunk, rows.start, name))
        sums = chunk @ ones
        if (off := (sums < 1 - SUM_TOLERANCE) | (sums > 1 + SUM_TOLERANCE)).any():
            row = np.argmax(off)
            raise ValueError(
                f"{name} row {rows.start + row} sums to {sums[row]:.6g}, not 1; divide each row "
                "by its sum, or apply softmax if these are logits"
            )
        yield rows, (chunk.clip(0, 1) if low < 0 or high > 1 else chunk)


def _describe_outlier(chunk: Floats, first_row: int, name: str) -> str:
    row, column = np.argwhere(~is_probability(chunk))[0]
    value = chunk[row, column]
    if np.isnan(value):
        fill = "where that marks an unavailable alternative, fill it with 0, as fillna(0) does"
        remedy = "repair or drop that row" if np.isnan(chunk[row]).all() else fill
        return f"{name} row {first_row + row} holds NaN; {remedy}"
    return (
        f"{name} row {first_row + row} holds {value:.6g}, which is not a probability; "
        "apply softmax if these are logits, or divide by 100 if they are percentages"
    )


def check_probs(probs: ArrayLike, name: str = "probs") -> Floats:
    """Return (N, C) probabilities in [0, 1], as float32 or float64, normally without a copy.

    Rows sum to 1 within ``SUM_TOLERANCE``; they are not renormalised.
    """
    array = as_matrix(probs, name)
    clipped = [not np.may_share_memory(chunk, array) for _, chunk in checked_chunks(array, name)]
    return array.clip(0, 1) if any(clipped) else array


def check_logits(logits: ArrayLike, name: str = "logits") -> Floats:
    """Return (N, C) logits as float32 or float64. A logit of -inf masks its class."""
    array = as_matrix(logits, name)
    for rows in row_chunks(*array.shape):
        chunk = array[rows]
        if np.isfinite(chunk.max()) and np.isfinite(chunk.min()):
            continue
        top = chunk.max(axis=1)
        if not np.isfinite(top).all():
            row = np.argmin(np.isfinite(top))
            found = "NaN" if np.isnan(top[row]) else "+inf" if top[row] > 0 else "only -inf"
            remedy = "give an unavailable class -inf, or else repair or drop that row"
            raise ValueError(f"{name} row {rows.start + row} holds {found}; {remedy}")
    return array


def warn_of_probs(logits: Floats, name: str = "logits", *, stacklevel: int = 3) -> None:
    """Warn if the first rows of ``logits`` look like probabilities."""
    rows = logits[:100]
    fractions = rows.size and rows.min() >= 0 and rows.max() <= 1 and (rows % 1).any()
    if fractions and len(rows) > 1 and (abs(rows.sum(axis=1) - 1) <= SUM_TOLERANCE).all():
        warnings.warn(
            f"{name} has rows that sum to 1, as probabilities do, but is being read as logits; "
            "pass the output before softmax, or the logarithms of the probabilities",
            RuntimeWarning,
            stacklevel=stacklevel,
        )


def check_labels(labels: ArrayLike, n_rows: int, n_classes: int, name: str = "labels") -> Integers:
    """Return (N,) class indices as int64. Booleans and whole floats are accepted."""
    array = as_numpy(labels, name)
    if array.shape != (n_rows,):
        remedy = "use reshape(-1)" if array.size == n_rows else "pass one class index for each row"
        if array.shape == (n_rows, n_classes):
            remedy = "convert one-hot rows with argmax(axis=1), or a DataFrame with idxmax(axis=1)"
            if np.isin(array, (0, 1)).all() and (array.sum(axis=1) != 1).any():
                remedy = (
                    "these are multi-label targets, with several labels or none in a row, so treat "
                    "each label as two classes, with the probabilities (1 - p, p)"
                )
        raise ValueError(f"{name} must have shape ({n_rows},), got {array.shape}; {remedy}")
    if array.dtype.kind not in "biuf":
        array = np.asarray(array.tolist())  # an object column may hold plain integers
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{name} must be class indices, got {array.dtype} values such as "
            f"{array[:1].tolist()[0]!r}; replace each by the index of its column, or pass the "
            "scores as a DataFrame whose columns are named after the classes"
        )
    if array.dtype.kind == "f" and (broken := array != np.floor(array)).any():
        row = np.argmax(broken)
        raise ValueError(f"{name} row {row} is {array[row]}; pass whole class indices")
    if n_rows and (array.min() < 0 or array.max() >= n_classes):
        row = np.argmax((array < 0) | (array >= n_classes))
        from_one = array.min() >= 1 and array.max() == n_classes
        remedy = "they seem to count from 1, so subtract 1" if from_one else "repair or drop it"
        if array[row] == -100:
            remedy = f"-100 marks rows to ignore, so index both arrays by keep = {name} != -100"
        raise ValueError(
            f"{name} row {row} is {array[row]}, but the classes are 0 to {n_classes - 1}; {remedy}"
        )
    return array.astype(np.int64, copy=False)


def check_groups(groups: ArrayLike, n_rows: int, name: str = "groups") -> Integers:
    """Return (N,) codes from 0 to G - 1 for group identifiers, which may be numbers or text."""
    array = as_numpy(groups, name)
    if array.shape != (n_rows,):
        raise ValueError(
            f"{name} must have shape ({n_rows},), got {array.shape}; pass one identifier a row"
        )
    try:
        missing = np.not_equal(array, array)
        if array.dtype.kind == "O":
            missing |= np.array([value is None for value in array])
        if missing.any():
            raise ValueError(f"{name} row {np.argmax(missing)} is missing; give every row a group")
        codes = np.unique(array, return_inverse=True)[1]
    except TypeError:
        raise TypeError(
            f"{name} has missing values or mixes types; make it all numbers or all text"
        ) from None
    if not codes.any():
        raise ValueError(f"{name} names only one group; at least two are needed")
    return codes.astype(np.int64, copy=False)


def check_weights(
    sample_weight: ArrayLike | None,
    n_rows: int,
    name: str = "sample_weight",
    *,
    allow_empty: bool = False,
) -> Floats | None:
    """Return (N,) sampling weights as float64, on the scale that they came in. Some may be 0."""
    if sample_weight is None:
        return None
    given = as_numpy(sample_weight, name)  # as_floats would round large integers
    weights = (given if given.dtype.kind in "iu" else as_floats(sample_weight, name)).astype(float)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"{name} must have shape ({n_rows},), got {weights.shape}; pass one weight a row"
        )
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        row = np.argmin(valid)
        raise ValueError(f"{name} row {row} is {weights[row]:g}; pass finite weights of 0 or more")
    if not weights.any() and not allow_empty:
        raise ValueError(f"{name} is zero in every row; give at least one row a positive weight")
    return weights
