"""Pairing two models' rows and classes, as every comparison between them assumes."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cpc._arrays import Integers
from cpc._names import by_name, listed, quoted, whole
from cpc.report._reader import _roles as roles
from cpc.report._reader._layout import Layout
from cpc.report._reader._predictions import Found, Predictions
from cpc.report._reader._table import Table

_REMEDY = (
    "Save both models' predictions for the same rows, in the same order or with one id column."
)
_KEY = re.compile(r"file|path|patient|subject|image|key", re.IGNORECASE)
Keys = dict[str, "pd.Series[Any]"]


def keys_of(table: Table, layout: Layout) -> Keys:
    """The columns that may say which case a row is: all but those that come from the model."""
    keys = {}
    outputs = roles.all_like(table.roles, roles.PREDICTED, roles.MAYBE_PREDICTED, roles.CORRECT)
    for i in set(range(len(table.names))).difference(layout.scores, layout.truth, outputs):
        with suppress(ValueError):  # an array of another shape
            if (
                table.is_one_column(i)
                and table.names[i] != "classes"
                and not table.has_fractions(i)
            ):
                text = table.text(i)
                values = np.array([value.removesuffix(".0") for value in text.values], object)
                name = re.sub(r"(?<=[a-z])I[Dd]$", "_id", table.names[i]).casefold()
                keys[name] = pd.Series(values[text.codes], dtype=object)
    return keys


def pair(first: Found, second: Found, first_keys: Keys, second_keys: Keys) -> Found:
    """Put the second file's rows and classes in the first's order, or refuse it."""
    sizes = [f"{len(p.correct):,} rows" for p in (first, second)]
    if isinstance(first, Predictions) and isinstance(second, Predictions):
        sizes = ["{:,} rows and {:,} classes".format(*p.probs.shape) for p in (first, second)]
        second = _classes_as_in(first, second) if sizes[0] == sizes[1] else second
    if sizes[0] != sizes[1]:
        raise ValueError(f"the first file has {sizes[0]}, but --against has {sizes[1]}. {_REMEDY}")
    second_keys = second_keys | _under_other_names(first_keys, second_keys)
    shared = [name for name in first_keys if name in second_keys]
    ours, theirs = (
        pd.DataFrame({n: keys[n] for n in shared}) for keys in (first_keys, second_keys)
    )
    place, names = np.arange(len(first.correct)), []
    # A row's own number may have been given afresh after sorting, so any other key comes first.
    numbers = [
        n for n in shared if roles.INDEX.fullmatch(n) or (_counts(ours[n]) and _counts(theirs[n]))
    ]
    others = [n for n in shared if n not in numbers]
    rows = place
    for key in filter(None, [*([n] for n in others), others, *([n] for n in numbers)]):
        one, other = (pd.MultiIndex.from_frame(frame[key]) for frame in (ours, theirs))
        found = other.get_indexer(one) if one.is_unique and other.is_unique else -1 - place
        if found.min() >= 0 and (key[0] in others or not _mislabelled(first, second, found).any()):
            rows, names = found, key
            break
    for name in [n for n in others if roles.ID.fullmatch(n) or (_KEY.search(n) and not names)]:
        if (differs := ours[name].to_numpy() != theirs[name].to_numpy()[rows]).any():
            row = int(differs.argmax())
            raise ValueError(
                f"{first.place(row)} of the first file and {second.place(rows[row])} of --against "
                f"differ in {quoted(name)}. {_REMEDY}"
            )
    if (differs := _mislabelled(first, second, rows)).any():
        row = int(differs.argmax())
        same = f", with the same {listed(names)}," * bool(names)
        raise ValueError(
            f"{first.place(row)} of the first file is labelled {_label(first, row)}, but "
            f"{second.place(rows[row])} of --against{same} is labelled "
            f"{_label(second, rows[row])}. {_REMEDY}"
        )
    if (rows != place).any():
        second = second.take(rows).saying(f"The rows were paired by {listed(names)}.")
    return replace(second, groups=first.groups, by=first.by, weights=first.weights)


def _under_other_names(first: Keys, second: Keys) -> Keys:
    """The second file's keys that the first calls something else, as patient for patient_id."""

    def unshared(own: Keys, other: Keys) -> dict[frozenset[str], str]:
        names = (n for n in own if n not in other and not roles.INDEX.fullmatch(n))
        return {frozenset(own[n]): n for n in names if own[n].is_unique and not _counts(own[n])}

    ours, theirs = unshared(first, second), unshared(second, first)
    return {name: second[theirs[values]] for values, name in ours.items() if values in theirs}


def _label(found: Found, row: int) -> str:
    return quoted(found.classes[np.asarray(found.labels)[row]])


def _counts(key: "pd.Series[Any]") -> bool:
    """Whether a column only numbers the rows in turn."""
    start = whole(key[0]) if key[0] in ("0", "1") else None
    return start is not None and key.tolist() == list(map(str, range(start, start + len(key))))


def _mislabelled(first: Found, second: Found, rows: Integers) -> Integers:
    if first.labels is None or second.labels is None:
        return np.zeros(len(rows), np.int64)
    if isinstance(first, Predictions) and isinstance(second, Predictions):
        return np.asarray(first.labels != second.labels[rows])
    # A top-1 file numbers only the classes that occur, so they need only map one to one.
    return np.asarray(pd.factorize(first.labels)[0] != pd.factorize(second.labels[rows])[0])


def _classes_as_in(first: Predictions, second: Predictions) -> Predictions:
    """Match classes by name, or by position where a file only counts them."""
    order = by_name(first.classes, second.classes)
    if sorted(order) != list(range(len(order))):
        if all(None in map(whole, p.classes) for p in (first, second)):
            raise ValueError(
                f"the first file's classes are {listed(first.classes)}, but --against has "
                f"{listed(second.classes)}. Give the classes the same names in both."
            )
        return second
    if order == sorted(order):
        return second
    return replace(
        second.saying("The classes were put in the first file's order."),
        probs=np.take(second.probs, order, axis=1),
        logits=None if second.logits is None else np.take(second.logits, order, axis=1),
        labels=np.argsort(order)[second.labels],
        classes=tuple(second.classes[i] for i in order),
    )
