"""Telling copies of one case from separate cases that happen to have the same scores."""

import numpy as np

from cpc._arrays import Floats, Integers
from cpc.posthoc._softmax import log_softmax

_FEWEST = 10  # with fewer distinct rows, equal rows are taken for the leaves of a small tree


def find_cases(logits: Floats, labels: Integers, groups: Integers | None) -> Integers:
    """Number each row's case, in order of appearance. Only copies share a number.

    Separate cases with equal scores, as in a tree's leaf, disagree about the label as often as
    rows with nearly equal scores do. Copies never disagree.
    """
    with np.errstate(over="ignore"):  # in float64, two predictions of one case can differ a little
        rounded = logits.astype(np.float32, copy=False)
    scores = _number(np.fromiter((hash(row.tobytes()) for row in rounded), np.int64))
    if groups is not None:
        scores = _number(scores * len(labels) + groups)
    if not _FEWEST <= scores.max() + 1 < len(labels):
        return np.arange(len(labels))
    cells = _number(scores * logits.shape[1] + labels)  # equal in scores and in label
    sizes, right = np.bincount(cells), logits.argmax(axis=1) == labels
    within, between = _disagreements(logits, right, scores)
    if len(sizes) >= 2 * _FEWEST and (times := np.gcd.reduce(sizes)) > 1:
        most = times  # the whole table was repeated, ties and all
    elif (most := sizes[cells[~right]].max(initial=0)) > 1 and within < between / 5:
        # A far larger cell that is right is still a tie, such as a forest's unanimous votes.
        most = max(3 * int(np.median(sizes)) + 2, most)
    else:
        return np.arange(len(labels))
    order = np.argsort(cells, kind="stable")
    place = np.argsort(order) - (sizes.cumsum() - sizes)[cells]  # of each row, within its cell
    return _number(cells * len(labels) + place // most)


def refuse_oversampling(cases: Integers, labels: Integers) -> None:
    """Copies of one class alone change the class shares, which a repair would then learn."""
    _, first, copies = np.unique(cases, return_index=True, return_counts=True)
    count, copied = np.bincount(labels[first]), np.bincount(labels[first], copies > 1)
    own, rest = count.clip(1), (len(first) - count).clip(1)
    gap = copied / own - (copied.sum() - copied) / rest  # in the share of cases that have a copy
    # The second bound is five standard errors, so that a bootstrap sample passes.
    if (abs(gap) > np.maximum(0.5, 2.5 * np.sqrt(1 / own + 1 / rest))).any():
        raise ValueError(
            "some classes' rows have been copied and others' have not, so a repair would learn "
            "the wrong class shares; drop the copies, or give the rows sampling weights "
            "(sample_weight) that say what each stands for"
        )


def _number(keys: Integers) -> Integers:
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def _disagreements(logits: Floats, right: np.ndarray, scores: Integers) -> tuple[float, float]:
    """For each repeated score, the chance that of two rows only one is right; summed.

    First both rows have that score. Then the second has the next score in order of confidence.
    """
    rows = logits[np.unique(scores, return_index=True)[1]]
    confidence = log_softmax(rows).max(axis=1)
    order = np.lexsort((confidence, rows.argmax(axis=1)))
    size = np.bincount(scores)[order]
    share = np.bincount(scores, right)[order] / size
    neighbour, repeated = np.roll(share, 1), size > 1
    within = 2 * share * (1 - share) * size / np.maximum(size - 1, 1)
    between = share * (1 - neighbour) + neighbour * (1 - share)
    return within[repeated].sum(), between[repeated].sum()
