"""Predictions from arrays and DataFrames, for `assess`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from cpc import _arrays as arrays
from cpc._labels import check_same_rows, class_names, match_columns, match_labels
from cpc._names import by_name, whole
from cpc.report._reader._build import in_counting_order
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
    """One model's predictions or two, checked and matched by name as a file's are."""
    beside = {"groups": groups, "by": by, "against": against, "sample_weight": sample_weight}
    check_same_rows(probs=probs, labels=labels, **beside)
    data = _predictions(probs, labels, classes, "probs")
    rows = len(data.labels)
    data = replace(data, weights=arrays.check_weights(sample_weight, rows))
    if groups is not None:
        data = replace(data, groups=arrays.check_groups(groups, rows))
    if by is not None:
        index = arrays.check_groups(by, rows, "by")
        values = tuple(map(str, np.unique(arrays.as_numpy(by, "by"))))
        data = replace(data, by=Subgroups(str(getattr(by, "name", None) or "by"), values, index))
    if against is None:
        return [data]
    if (other := _matrix(against, "against")).shape != data.probs.shape:
        raise ValueError(f"against has shape {other.shape}; pass the same rows and classes")
    if np.shape(probs) == np.shape(against) == other.shape:
        # An array with no names has its columns in the order that those of probs came in.
        given = class_names(probs, classes, labels) or data.classes
        other = other[:, np.argsort(match_columns(against, given))][:, by_name(data.classes, given)]
    return [data, replace(data, probs=other)]


def _predictions(
    probs: ArrayLike, labels: ArrayLike, classes: Sequence[object] | None, name: str
) -> Predictions:
    if len(matrix := _matrix(probs, name)) < 2:
        raise ValueError(f"{name} has one row, and calibration takes many; pass every row")
    single = np.shape(probs) != matrix.shape
    table = matrix if single else probs
    names = list(class_names(table, classes, labels) or map(str, range(matrix.shape[1])))
    positions = match_labels(labels, table, classes=classes)
    if classes is None and None not in map(whole, names):
        matrix, positions, names = in_counting_order(matrix, positions, names)
    return Predictions(matrix, positions, tuple(names))


def _matrix(probs: ArrayLike, name: str) -> arrays.Floats:
    values = arrays.as_floats(probs, name)
    matrix = np.column_stack([1 - values, values]) if values.shape[1:] in ((), (1,)) else values
    return arrays.check_probs(matrix, name)
