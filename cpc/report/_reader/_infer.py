"""From the layouts that a file's names allow, to the one that its data allow, or a refusal."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cpc._matching import far_ahead
from cpc._names import listed, quoted, shared_ends, whole
from cpc.report._reader import _one_score as one_score
from cpc.report._reader import _roles as roles
from cpc.report._reader._archive import Archive
from cpc.report._reader._build import build
from cpc.report._reader._layout import Layout
from cpc.report._reader._predictions import Found, Predictions, ReadOptions, TopPredictions, Unfit
from cpc.report._reader._ranked import as_ranked
from cpc.report._reader._scores import find_array, find_scores
from cpc.report._reader._table import FEW_ROWS, Table

_SIDES = ("predicted", "correct", "group", "by", "weight", "count")
Truth = tuple[int, ...]


def infer(table: Table, options: ReadOptions) -> tuple[Layout, Found]:
    """Read the table with each column that may hold the truth, and keep what the data allow."""
    given = {side: getattr(options, side) for side in _SIDES}
    given["weight"] = None if options.weight == "none" else options.weight
    sides = {s: roles.find(name, table.names, f"--{s}") for s, name in given.items() if name}
    readings: dict[Truth, tuple[Layout, Found]] = {}
    errors: dict[Truth, ValueError] = {}
    for truth, scores in _truths(table, options, sides).items():
        try:
            layouts, doubt = _layouts(table, options, sides, truth, scores)
            readings[truth] = _read(table, options, layouts, doubt)
        except ValueError as error:
            errors[truth] = error
    # Predictions are a column that the model always agrees with, or that a top-1 reading uses.
    erring = [truth for truth, (_, found) in readings.items() if not _never_wrong(found)]
    predictions = {(readings[truth][0].predicted,) for truth in erring}
    faults = [t for t in errors if t not in predictions and not isinstance(errors[t], Unfit)]
    if not readings or (faults and not erring):
        raise errors[[*faults, *errors][0]]
    truth, *others = [t for t in erring if t not in predictions] or readings
    (layout, found), codes = readings[truth], table.text(truth[0]).codes
    rivals = [t for t in others if (readings[t][1].correct != found.correct).any()]
    # A column that failed is no rival if it only spells the same classes in another way.
    rivals += [t for t in faults if len(t) == 1 and (table.text(t[0]).codes != codes).any()]
    if rivals:
        raise ValueError(
            f"any of {listed(table.names[t[0]] for t in sorted([truth, *rivals]))} could hold the "
            "true classes. Name the column with --label."
        )
    if not (erring or options.label or options.correct):
        _check_perfect(table, layout, found)
    if not (options.weight or options.count):
        _ask_about_weights(table, layout)
    return layout, found


def _truths(table: Table, options: ReadOptions, sides: dict[str, int]) -> dict[Truth, list[int]]:
    """The columns of labels that names suggest, and any outcome columns with their scores."""
    named = roles.truth_columns(table.roles)
    named = [i for i in named if not table.has_fractions(i)] or named  # a class may be called Y
    named = [roles.find(options.label, table.names, "--label")] if options.label else named
    for side in [s for s, i in sides.items() if [i] == named and s != "correct"]:
        raise ValueError(
            f"--{side} names the label column. Name another, or the true classes with --label."
        )
    named = [i for i in named if i not in sides.values()]
    if not named and "correct" in sides:
        named = [sides["correct"]]
    outcomes: dict[Truth, list[int]] = {}
    if not isinstance(table, Archive):
        with suppress(ValueError):
            scores = find_scores(table, options, set(sides.values()), []).scores
            outcomes = _outcome_columns(table, list(scores))
        if not (outcomes or options.columns or named):
            free = (i for i, name in enumerate(table.names) if not roles.is_side(name))
            outcomes = _outcome_columns(table, list(filter(table.has_fractions, free)))
    if options.label:
        return {t: scores for t, scores in outcomes.items() if named[0] in t} or {(named[0],): []}
    if not (named or outcomes):
        remedy = "the column of true classes with --label"
        if isinstance(table, Archive) and table.bare:
            remedy = "the file of true classes with --labels FILE.npy"
        raise ValueError(
            f"no column is named 'label' or the like, among {listed(filter(None, table.names))}. "
            f"Name {remedy}, or add them if they are missing. A table of totals needs a line for "
            "each outcome, and --count."
        )
    # Beside labels, numbered columns of 0s and 1s may be anything.
    sure = [t for t in outcomes if not named or re.search("outcome|true", table.names[t[0]])]
    return {(i,): [] for i in named} | {truth: outcomes[truth] for truth in sure}


def _outcome_columns(table: Table, scores: list[int]) -> dict[Truth, list[int]]:
    """Sets of yes-or-no columns that are named as the scores are, as y_cat is for p_cat."""
    if len(names := [table.names[i].casefold() for i in scores]) < 2:
        return {}
    start, end = shared_ends(names)
    stems = [name[start : len(name) - end] for name in names]
    free = {name.casefold(): i for i, name in enumerate(table.names) if i not in scores}
    found = []
    for name in free:
        for match in re.finditer(re.escape(stems[0]), name):
            alike = (name[: match.start()] + stem + name[match.end() :] for stem in stems)
            columns = tuple(free.get(other, -1) for other in alike)
            if min(columns) >= 0 and not any(map(table.has_fractions, columns)):
                found += [columns] * bool(table.text(columns[0]).distinct & {"0", "false", "no"})
    return dict.fromkeys(found, scores)


def _read(
    table: Table, options: ReadOptions, layouts: list[Layout], doubt: str
) -> tuple[Layout, Found]:
    """Take the layout whose confidences fit far better than all, or refuse with the ``doubt``."""
    built = [build(table, layout, options) for layout in layouts]
    layout, found = layouts[0], built[0]
    if len(built) > 1:
        errors = np.array([np.square(one.confidence - one.correct) for one in built])
        best = int(errors.sum(axis=1).argmin())
        if not all(map(far_ahead, np.delete(errors, best, axis=0) - errors[best])):
            raise ValueError(doubt)
        layout, found = layouts[best], built[best]
    if isinstance(found, TopPredictions) and not (options.predicted or options.correct):
        one_score.check_top(found, table, layout)
    if isinstance(found, Predictions) and layout.kind == "logits" and options.columns is None:
        # Logits have no fixed sum, so an extra column shows only as a class that never occurs.
        unseen = np.bincount(found.labels, minlength=len(found.classes)) == 0
        strays = np.flatnonzero(unseen & (found.probs.sum(axis=0) > 10))
        if strays.size and len(layout.scores) > 2 and None in map(whole, found.classes):
            raise ValueError(
                f"no row is labelled {quoted(found.classes[strays[0]])}, so that column may not "
                "hold a class's logits. Name the columns that do with --columns ('*' takes all)."
            )
    return layout, found


def _layouts(
    table: Table, options: ReadOptions, sides: dict[str, int], truth: Truth, scores: list[int]
) -> tuple[list[Layout], str]:
    """List the layouts with this truth, and what to say if the data cannot choose."""
    layout = find_array(table, options, truth[0]) if isinstance(table, Archive) else None
    grades = set(roles.all_like(table.roles, roles.CORRECT)) - set(sides.values())
    grades = {i for i in grades if not table.has_fractions(i) and table.text(i).is_yes_or_no()}
    correct = sides.get("correct", min(grades & {*truth} or grades, default=None))
    graded, plain = correct in truth, len(truth) == 1 and correct not in truth
    if layout is None:
        labels = table.text(truth[0], options.codes).values if plain else []
        taken = {*truth, *sides.values()}
        layout = find_scores(table, options, taken, labels, graded=graded, used=scores or None)
    layout = replace(layout, truth=truth, **{**sides, "correct": correct})  # type: ignore[arg-type]
    may_be_ranked = plain and len(layout.scores) > 1 and options.columns is None
    if may_be_ranked and (ranked := as_ranked(table, layout, options)):
        return [ranked], ""
    if not layout.classes:
        return one_score.one_score_layouts(table, layout, options)
    full = replace(layout, predicted=None, correct=None)
    top = replace(full, classes=(), correct=correct)
    if graded and (options.correct or len(layout.classes) > 2):
        return [top], ""
    doubt = one_score.grade_or_class(table.names[truth[0]])
    return [top, full] if graded and not options.label else [full], doubt


def _never_wrong(found: Found) -> bool:
    """Whether the scores give every label: as the top class, or of two classes by a threshold."""
    if not isinstance(found, Predictions):
        return bool(found.correct.all())
    on_top = bool((found.probs.argmax(axis=1) == found.labels).all())  # a tie gives no label
    if on_top or len(found.classes) > 2:
        return on_top
    low, high = (found.probs[found.labels == i, 1] for i in (0, 1))
    return bool(min(len(low), len(high)) >= FEW_ROWS / 2 and low.max() < high.min())


def _check_perfect(table: Table, layout: Layout, found: Found) -> None:
    """A model that is never wrong may stand beside its own predictions, or copy the labels."""
    label, score = table.text(layout.truth[0]), table.roles[layout.scores[0]]
    others = one_score.columns_like_labels(table, layout, skip=roles.outputs(table.roles))
    rival = any((other.codes != label.codes).any() for other in others)
    copy = found.confidence.min() == 1 and not roles.LIKE_A_SCORE.search(score)
    varied = len(label.codes) - np.bincount(label.codes).max() >= FEW_ROWS / 4
    unlikely = np.sum(1 - found.confidence) > FEW_ROWS  # the mistakes that it expects of itself
    if varied and (rival or copy or unlikely):
        raise ValueError(
            f"the scores give every value of {quoted(label.name)}, so it may hold the model's own "
            f"predictions. Name the true classes with --label, even if they are {label.name!r}."
        )


def _ask_about_weights(table: Table, layout: Layout) -> None:
    like = set(roles.all_like(table.roles, roles.WEIGHT, roles.COUNT))
    if "w" in table.roles and "h" not in table.roles:  # beside h, it is a width
        like.add(table.roles.index("w"))
    for i in sorted(like - layout.used):
        try:
            amounts, name = table.numbers([i])[:, 0], table.names[i]
        except ValueError:
            continue  # text, or an array of another shape
        neutral = 1 if roles.is_a(table.roles[i], roles.COUNT) else amounts[0]
        if amounts.min() >= 0 and (amounts != neutral).any():
            raise ValueError(
                f"{quoted(name)} may say how much each row stands for. Add --weight {name!r} for "
                f"sampling weights, --count {name!r} for numbers of cases, or else --weight none."
            )
