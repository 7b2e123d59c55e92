"""Keeping the names that come with arrays: a DataFrame's columns, its index, and ``classes``."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cpc._arrays import Integers, as_matrix, as_numpy, check_labels
from cpc._matching import Mismatch, match_classes
from cpc._names import by_name, class_order, classes_in, folded, listed, ordered_pair


def check_same_rows(**named: object) -> None:
    """Refuse pandas objects whose indexes are the same in another order.

    Indexes that are unrelated say nothing of the rows, which are then paired by position.
    """
    found: dict[str, Any] = {name: getattr(x, "index", None) for name, x in named.items()}
    indexes = {name: index for name, index in found.items() if hasattr(index, "equals")}
    for (one, first), (other, second) in itertools.combinations(indexes.items(), 2):
        comparable = len(first) == len(second) and first.nlevels == second.nlevels
        if not comparable or first.equals(second):
            continue
        codes = first.append(second).factorize(use_na_sentinel=False)[0]
        ours, theirs = codes.reshape(2, -1)
        if np.array_equal(np.sort(ours), np.sort(theirs)) and (ours != theirs).any():
            raise ValueError(
                f"{one} and {other} have the same index in different orders; pair their rows with "
                f"{other}.loc[{one}.index], or if the rows already match by position, pass "
                f"{other}.to_numpy()"
            )


def class_names(
    scores: ArrayLike, classes: Iterable[object] | None = None, labels: ArrayLike | None = None
) -> tuple[str, ...] | None:
    """The class of each column, from ``classes`` or a DataFrame, or None if neither names them.

    ``labels`` show how much of a name such as ``xgb cat`` is the class.
    """
    columns, names = _columns(scores), [] if classes is None else list(map(str, classes))
    if columns and classes is None:
        written = [] if labels is None else _distinct(as_numpy(labels, "labels"))[0]
        names = classes_in(columns, written)
    elif len(columns) == len(names) > 0:
        stems = classes_in(columns, names)
        if sorted(found := by_name(stems, names)) == list(range(len(names))):
            names = [names[i] for i in found]
        elif _have_an_order(stems):
            names = [names[i] for i in np.argsort(class_order(stems))]  # p0 is the first class
        elif any(i not in (-1, position) for position, i in enumerate(found)):
            raise _other_columns(columns, names)
    count = np.shape(scores)[-1] if names or classes is not None else 0
    if len(set(names)) != count or len(names) != count:
        raise ValueError(
            f"the classes must be {count} different names, one for each column, but are "
            f"{listed(names)}"
        )
    return tuple(names) or None


def match_labels(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    classes: Iterable[object] | None = None,
    name: str = "labels",
) -> Integers:
    """Turn labels, which may be names or positions from 0, into columns of ``scores``.

    ``scores`` is the (N, C) table as the user passed it, so that its names are seen.
    """
    check_same_rows(**{"probs": scores, name: labels})
    array, shape = as_numpy(labels, name), np.shape(scores)
    names = class_names(scores, classes, array)
    if names is None or array.shape != shape[:1] or not array.size:
        return check_labels(array, shape[0], shape[1], name)
    values, codes = _distinct(array)
    try:
        return match_classes(values, codes, names, as_matrix(scores, "scores"))[0]
    except Mismatch as mismatch:
        if mismatch.cause != "unknown":
            raise ValueError(
                f"{name} are numbers, and fit the columns {listed(names)} far better in another "
                "order; name each column after the label that stands for it, or if the labels do "
                "count the columns from 0, pass the scores as an array with no names"
            ) from None
        row = mismatch.row
    if array.dtype.kind in "iuf" and max(by_name(values, names)) < 0:
        check_labels(array, shape[0], shape[1], name)  # which knows the usual slips in counting
    raise ValueError(
        f"{name} row {row} is {array[row : row + 1].tolist()[0]!r}, which is none of the classes "
        f"{listed(names)}; correct or drop that row, or name each column after its class"
    )


def match_columns(scores: ArrayLike, classes: Sequence[object]) -> Integers:
    """Give each column's position in ``classes``: by name, or if it has none by position."""
    columns, names = _columns(scores), list(map(str, classes))
    return np.array(class_positions(columns, names) if columns else range(len(names)), np.int64)


def class_positions(
    columns: Sequence[str], classes: Sequence[str], *, unnamed: bool = False
) -> list[int]:
    """As `match_columns`, from the names. With ``unnamed``, one side only counts its classes."""
    stems = classes_in(columns, classes)
    if not unnamed:
        for own, known in [(stems, classes), (classes_in(columns), classes_in(classes))]:
            if sorted(found := by_name(own, known)) == list(range(len(classes))):
                return found
    if unnamed and not all(name.isdecimal() for name in [*stems, *classes]):
        return list(range(len(classes)))
    if unnamed or (
        len(stems) == len(classes) and _have_an_order(stems) and _have_an_order(classes)
    ):
        return [class_order(classes)[rank] for rank in np.argsort(class_order(stems))]
    raise _other_columns(columns, classes)


def _have_an_order(names: Sequence[str]) -> bool:
    """Whether the names only count the classes, from 0 or 1, or are the likes of no and yes."""
    counts = [set(map(str, range(start, start + len(names)))) for start in (0, 1)]
    return set(map(folded, names)) in counts or (len(names) == 2 and bool(ordered_pair(names)))


def _other_columns(columns: Sequence[str], classes: Sequence[str]) -> ValueError:
    return ValueError(
        f"the columns are {listed(columns)}, but the classes are {listed(classes)}; give one "
        "column for each class, named after it"
    )


def _columns(scores: ArrayLike) -> list[str]:
    """A DataFrame's columns, unless pandas only numbered them."""
    columns = list(getattr(scores, "columns", []))
    return [] if columns == list(range(len(columns))) else list(map(str, columns))


def _distinct(labels: NDArray[Any]) -> tuple[list[str], Integers]:
    """The labels as text, and each row's position among them."""
    labels = labels.astype(np.int8) if labels.dtype.kind == "b" else labels
    values, codes = np.unique(
        labels.astype(str) if labels.dtype.kind in "OS" else labels, return_inverse=True
    )
    return list(map(str, values.tolist())), codes.astype(np.int64, copy=False)
