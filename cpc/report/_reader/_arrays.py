"""Predictions from arrays and DataFrames, for `assess`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from cpc import _arrays as arrays
from cpc._labels import check_same_rows, class_names, match_columns, match_labels
from cpc._names import by_name, class_of, whole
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
    data = _predictions(probs, labels, classes)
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
    if (other := _matrix(against, "against", data.classes)).shape != data.probs.shape:
        raise ValueError(f"against has shape {other.shape}; pass the same rows and classes")
    if np.shape(probs) == np.shape(against) == other.shape:
        # An array with no names has its columns in the order that those of probs came in.
        given = class_names(probs, classes, labels) or data.classes
        other = other[:, np.argsort(match_columns(against, given))][:, by_name(data.classes, given)]
    return [data, replace(data, probs=other)]


def _predictions(
    probs: ArrayLike, labels: ArrayLike, classes: Sequence[object] | None
) -> Predictions:
    if len(matrix := _matrix(probs, "probs", ("0", "1") if classes is None else classes)) < 2:
        raise ValueError("probs has one row, and calibration takes many; pass every row")
    table = probs if np.shape(probs) == matrix.shape else matrix
    names = list(class_names(table, classes, labels) or map(str, range(matrix.shape[1])))
    try:
        positions = match_labels(labels, table, classes=classes)
    except TypeError:
        first = arrays.as_numpy(labels, "labels").tolist()[0]
        raise ValueError(
            f"labels row 0 is {first!r}; name the columns of probs with classes=, which for a "
            "single column are the other class and then its own"
        ) from None
    if classes is None and None not in map(whole, names):
        matrix, positions, names = in_counting_order(matrix, positions, names)
    return Predictions(matrix, positions, tuple(names))


def _matrix(probs: ArrayLike, name: str, classes: Sequence[object]) -> arrays.Floats:
    """A single column scores the second class, unless it is named after the first."""
    values = arrays.as_floats(probs, name)
    if values.shape[1:] in ((), (1,)):
        (column,) = getattr(probs, "columns", [getattr(probs, "name", None)])
        stem = class_of(column)[1] if isinstance(column, str) else ""
        # p1 beside the classes 1 and 2 may count them from 0.
        first = stem != "1" and by_name([stem], list(map(str, classes))) == [0]
        values = np.column_stack([values, 1 - values] if first else [1 - values, values])
    return arrays.check_probs(values, name)
