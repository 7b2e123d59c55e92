"""Matching labels to classes: by name where names decide, and otherwise by what the scores show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cpc._arrays import SUM_TOLERANCE, Floats, Integers
from cpc._names import by_name, class_order, ordered_pair, whole

_FAR = 3.5  # standard errors by which one reading must beat another
_SAMPLE = 4_000_000  # scores that are enough to tell readings apart


@dataclass
class Mismatch(ValueError):
    """Why the labels have no one matching. The caller words it, in its own user's terms.

    ``"unknown"``: the label of ``row``, as of this ``share`` of the rows, is no class, with the
    classes counted from ``first`` if that is given. ``"origin"``: the numbers have several
    readings. ``"order"``: another matching fits far better than that of the names or positions.
    """

    cause: Literal["unknown", "origin", "order"]
    row: int = 0
    first: int | None = None
    share: float = 0.0


def match_classes(
    values: Sequence[str],
    codes: Integers,
    classes: Sequence[str],
    scores: NDArray[Any],
    *,
    first: int | None = None,
    from_one: bool = False,
    names_may_mislead: bool = False,
) -> tuple[Integers, int | None]:
    """Give each row's column, and the number from which the labels count, if they do.

    Row n is labelled ``values[codes[n]]``. ``first`` says that the labels count the columns from
    that number, and ``from_one`` allows them to count from 1. With ``names_may_mislead``, classes
    that are named by numbers are as likely to be counted as named.
    """
    count, numbers = len(classes), list(map(whole, values))
    own = list(map(whole, classes))
    positions, order = list(range(count)), class_order(classes)
    pair = ordered_pair(values) if count == 2 else []
    if pair and None in numbers and (None not in own or ordered_pair(classes)):
        numbers = list(by_name(values, pair))  # no and yes stand for 0 and 1
    if names_may_mislead or (None in own and (first is not None or pair == ["1", "2"])):
        order = positions

    def counted(start: int) -> Integers:
        found = [
            -1 if n is None or not 0 <= n - start < count else order[n - start] for n in numbers
        ]
        return np.array(found, np.int64)[codes]

    if first is not None:
        return _complete({first: counted(first)})[first], first
    readings = {None: np.array(by_name(values, classes), np.int64)[codes], 0: counted(0)}
    if from_one and (readings[None].max() < 0 or set(own) == set(positions)):
        readings[1] = counted(1)
    fitting = _complete(readings)
    start, labels = next(iter(fitting.items()))
    if len(fitting) > 1 and (start is not None or names_may_mislead):
        start = _clear_winner(fitting, scores)
        labels = fitting[start]
    counts_could_differ = None not in numbers and (len(fitting) > 1 or order != positions)
    if (start is not None or counts_could_differ) and another_matching_fits(labels, scores):
        raise Mismatch("order")
    return labels, start


def _complete(readings: dict[int | None, Integers]) -> dict[int | None, Integers]:
    """Keep the different readings that give every row a class, or blame the likeliest row."""
    fitting: dict[int | None, Integers] = {}
    for start, labels in readings.items():
        if labels.min() >= 0 and not any(np.array_equal(labels, o) for o in fitting.values()):
            fitting[start] = labels
    if fitting:
        return fitting
    unknown = {start: labels < 0 for start, labels in readings.items()}
    by_names = None in unknown and not unknown[None].all()
    start = None if by_names else min(unknown, key=lambda start: unknown[start].sum())
    always = np.logical_and.reduce(list(unknown.values()))
    row = int((always if always.any() else unknown[start]).argmax())
    raise Mismatch("unknown", row, start, float(unknown[start].mean()))


def _clear_winner(readings: dict[int | None, Integers], scores: NDArray[Any]) -> int | None:
    rows, probs = _sample(scores)
    given = {start: probs[range(len(rows)), labels[rows]] for start, labels in readings.items()}
    for start, own in given.items():
        if all(far_ahead(own - other) for rival, other in given.items() if rival != start):
            return start
    raise Mismatch("origin")


def far_ahead(gains: Floats) -> bool:
    """Whether rows' gains add up to more than chance explains."""
    return bool(gains.sum() > _FAR * np.sqrt(np.square(gains).sum()) + 1e-9)


def another_matching_fits(labels: Integers, scores: NDArray[Any]) -> bool:
    """Whether the scores fit the labels far better once the classes change places."""
    rows, probs = _sample(scores)
    labels, each = labels[rows], np.arange(len(rows))
    # Centred scores show which label a column rises with, however biased the model is.
    centred = probs - probs.mean(axis=0)
    moved = _best_matching(labels, centred)
    own, other = (centred[each, columns][moved != labels] for columns in (labels, moved))
    # A weak model that confuses two classes may fit a little better with them swapped.
    if far_ahead(other - own) and other.sum() > 2 * own.sum():
        return True
    # A model that hardly varies can show a wrong matching only by its class shares.
    moved = _best_matching(labels, probs)
    gains = probs[each, moved] - probs[each, labels]
    contradicted = far_ahead(centred[each, labels] - centred[each, moved])
    return bool(gains.mean() > 0.1) and far_ahead(gains) and not contradicted


def _best_matching(labels: Integers, fit: Floats) -> Integers:
    """Each row's column under the best matching of the other half, so that luck gains nothing."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    moved = labels.copy()
    for half, other in [(0, 1), (1, 0)]:
        seen, index = np.unique(labels[half::2], return_inverse=True)
        sums = np.zeros((len(seen), fit.shape[1]))
        np.add.at(sums, index, fit[half::2])
        columns = np.arange(fit.shape[1])
        columns[seen] = linear_sum_assignment(sums, maximize=True)[1]
        moved[other::2] = columns[labels[other::2]]
    return moved


def _sample(scores: NDArray[Any]) -> tuple[Integers, Floats]:
    """Rows in a fixed random order, and their probabilities."""
    size = min(len(scores), 20_000, _SAMPLE // scores.shape[1])
    rows = np.random.default_rng(0).choice(len(scores), size, replace=False)
    values = np.nan_to_num(scores[rows].astype(np.float64), posinf=1e30, neginf=-1e30)
    if values.min() < -SUM_TOLERANCE or values.max() > 1 + SUM_TOLERANCE:  # logits
        values = np.exp(values - values.max(axis=1, keepdims=True))
        values /= values.sum(axis=1, keepdims=True)
    return rows, values
