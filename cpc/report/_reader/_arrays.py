"""Predictions from arrays and DataFrames, for `assess`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from cpc import _arrays as arrays
from cpc._labels import check_same_rows, class_names, match_columns, match_labels
from cpc.report._reader._predictions import Predictions, Subgroups


def from_arrays(
    probs: ArrayLike,
    labels: ArrayLike,
    *,
    groups: ArrayLike | None,
    by: ArrayLike | None,
    classes: Sequence[object] | None,
    against: ArrayLike | None,
    sample_weight: ArrayLike | None,
) -> list[Predictions]:
    check_same_rows(
        probs=probs, labels=labels, groups=groups, by=by, against=against, weights=sample_weight
    )
    matrix = _matrix(probs, "probs")
    if (rows := len(matrix)) < 2:
        raise ValueError("probs has one row, and calibration takes many; pass every row")
    table = probs if np.shape(probs) == matrix.shape else matrix
    names = class_names(table, classes, labels) or tuple(map(str, range(matrix.shape[1])))
    data = Predictions(matrix, match_labels(labels, table, classes=classes), names)
    data = replace(data, weights=arrays.check_weights(sample_weight, rows))
    if groups is not None:
        data = replace(data, groups=arrays.check_groups(groups, rows))
    if by is not None:
        index = arrays.check_groups(by, rows, "by")
        values = tuple(map(str, np.unique(arrays.as_numpy(by, "by"))))
        data = replace(data, by=Subgroups(str(getattr(by, "name", None) or "by"), values, index))
    if against is None:
        return [data]
    if (other := _matrix(against, "against")).shape != matrix.shape:
        raise ValueError(f"against has shape {other.shape}; pass the same rows and classes")
    if np.shape(against) == other.shape:
        other = other[:, np.argsort(match_columns(against, names))]
    return [data, replace(data, probs=other)]


def _matrix(probs: ArrayLike, name: str) -> arrays.Floats:
    values = arrays.as_floats(probs, name)
    matrix = np.column_stack([1 - values, values]) if values.shape[1:] in ((), (1,)) else values
    return arrays.check_probs(matrix, name)
