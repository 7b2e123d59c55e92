"""From the readings that a file's names allow, to the one that its data allows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from cpc._arrays import Floats
from cpc.report._reader import _names as names
from cpc.report._reader import _values as values
from cpc.report._reader._labels import Unfit, Written, class_names, match_classes, ordered_pair
from cpc.report._reader._names import listed, quoted
from cpc.report._reader._one_score import OneScore
from cpc.report._reader._predictions import Found, Predictions, ReadOptions, Subgroups

_CERTAIN = 1e4  # stands for an infinite log-odds, which softmax cannot take


@dataclass(frozen=True)
class Scores:
    """A model's numbers as the file holds them."""

    values: Floats
    columns: list[str]  # a name for each class, or a single one
    used: list[int]  # their positions among the file's columns or arrays
    options: ReadOptions  # with what the file itself says, such as that it holds logits
    named: bool = True  # false where, by convention, labels that are numbers count from 0
    cautions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """A table's columns, or an archive's arrays."""

    names: list[str]
    roles: list[str]  # the same, less what says nothing of their role
    written: Callable[[int], Written]
    scores: Callable[[int], Scores]  # given the position of the true classes


def assemble(source: Source, labels: list[int], options: ReadOptions) -> Found:
    """Try each column that may hold the true classes, and keep the one that the data allows."""
    fits: dict[int, tuple[Found, list[int]]] = {}
    errors: dict[int, ValueError] = {}
    for i in labels:
        try:
            fits[i] = _read(source, i)
        except ValueError as error:
            errors[i] = error
    # Predictions are a column that the model always agrees with, or that a top-1 reading uses.
    erring = [i for i, (found, _) in fits.items() if not never_wrong(found)]
    predictions = {j for i in erring for j in fits[i][1] if j != i and not fits[i][0].cautions}
    possible = [i for i in erring if i not in predictions] or list(fits)
    usual = [i for i in possible if source.roles[i].casefold() == "label"][:1]
    faults = [e for i, e in errors.items() if not isinstance(e, Unfit) and i not in predictions]
    if not fits or (faults and not (usual and erring)):
        raise [*faults, *errors.values()][0]

    label = (usual or possible)[0]
    found, used = fits[label]
    rivals = [i for i in possible if np.any(fits[i][0].labels != found.labels)]
    took = f"Took {quoted(source.names[label])} for the true classes"
    if rivals and not usual:
        raise ValueError(
            f"any of {listed(source.names[i] for i in possible)} could hold the true classes. "
            "Name the column with --label."
        )
    if others := [source.names[i] for i in labels if i in rivals or i not in possible]:
        found = found.saying(caution=f"{took}, and not {listed(others)}. --label chooses.")
    if not erring and options.label is None:
        never = "never wrong" + " at some threshold" * (not found.correct.all())
        found = found.saying(
            caution=f"{took}, but the model is {never}. If they are its own predictions, or the "
            "scores only copy them, name the right columns with --label and --columns."
        )
    return _with_groups(found, source, label, used, options)


def never_wrong(found: Found) -> bool:
    """Whether the scores give every label: as the top class, or of two classes by a threshold."""
    if found.correct.all() or not isinstance(found, Predictions) or len(found.classes) > 2:
        return bool(found.correct.all())
    low, high = (found.probs[found.labels == i, 1] for i in (0, 1))
    return bool(min(len(low), len(high)) >= 10 and low.max() < high.min())


def _read(source: Source, label: int) -> tuple[Found, list[int]]:
    """Read the file with this column as the true classes, and list the columns that were used."""
    given = source.scores(label)
    scores, columns, options = given.values, given.columns, given.options
    written = source.written(label).decoded(options.codes)
    if len(scores) < 2:
        raise ValueError("there is only one row, and calibration takes many. Save every row.")
    graded = names.is_a(names.CORRECT, source.roles[label]) and written.is_yes_or_no()
    kind, cautions = "logits" if options.logits else "probabilities", list(given.cautions)
    # One column of --logits is log-odds, unless it can only be a log-probability.
    not_odds = graded or len(written.distinct()) > 2 or names.is_a(names.LOG_PROB, columns[0])
    if options.logits and len(columns) == 1 and not_odds and scores.max() <= 0:
        scores, options, kind = np.exp(scores), replace(options, logits=False), "log-probabilities"
    rounding, notes = values.check(scores, columns, written.lines, options)
    notes.insert(0, f"True classes: {quoted(written.name)}.")
    idle = ["first_label"] if len(columns) == 1 else ["positive", "predicted"]
    for name in [name for name in (*idle, "labels") if getattr(options, name) is not None]:
        notes.append(f"--{name.replace('_', '-')} does not apply to this file, and was not used.")

    if graded and len(columns) > 2:  # 0 and 1 are not the first two classes
        top = (softmax(scores, axis=1) if options.logits else scores).max(axis=1)
        score = OneScore("top probability", top, written, None, written)
        return score.as_top(notes, cautions), [label, *given.used]
    if len(columns) == 1:
        predicted, correct = _beside(source, label, given)
        score = OneScore(
            columns[0],
            expit(scores[:, 0]) if options.logits else scores[:, 0],
            written,
            source.written(predicted[0]).decoded(options.codes, strict=False)
            if predicted
            else None,
            source.written(correct[0]) if correct else None,
        )
        if score.is_confidence(options):
            if len(predicted) > 1:
                took = quoted(source.names[predicted[0]])
                cautions.append(f"Took {took} for the predicted classes. --predicted chooses.")
            return score.as_top(notes, cautions), [label, *given.used, *predicted[:1], *correct]
        labels, classes = score.as_binary(options, cautions)
        negative, positive = map(quoted, classes)
        notes.append(f"{quoted(columns[0])} holds the {kind} of {positive} against {negative}.")
        scores = _two_columns(scores.astype(np.float64), options.logits, rounding)
    else:
        in_table = written.lines is not None
        classes = class_names(columns, written.values) if in_table else columns
        held = [source.names[i] for i in given.used[: None if in_table else 1]]
        notes.append(f"The {kind} are in {listed(held, 5)}.")
        numbers = [number for number in map(names.whole, classes) if number is not None]
        order, folded = None, [name.casefold() for name in classes]
        if given.named and len(numbers) == len(classes) and numbers != sorted(numbers):
            order = np.argsort(numbers)  # many programs put "p10" before "p2"
        elif in_table and options.first_label is None and written.distinct() <= {"0", "1"}:
            # A 1 means yes, even if that column comes first.
            order = np.array([1, 0]) if folded[::-1] == ordered_pair(set(folded)) else None
        if order is not None:
            scores, classes = np.take(scores, order, axis=1), [classes[i] for i in order]
        labels, first = match_classes(written, classes, scores, options.first_label, given.named)
        how = "matched to the classes by name" if first is None else f"counted from {first}"
        notes.append(f"The labels are {how}.")
        if _may_be_ranked(given.values, float(np.mean(labels == 0))):
            cautions.append(
                "In every row the scores fall from the first column to the last. If they are "
                "ranked, and not one to each class, this report is wrong. Name the top score with "
                "--columns, and its class with --predicted."
            )
        if graded and first is not None:
            cautions.append(
                f"Took {quoted(written.name)} for the true classes. If it says whether the model "
                "was right, name their column with --label."
            )
        if in_table and first != options.first_label and len(numbers) < len(classes):
            codes = ",".join(f"{i}={name}" for i, name in enumerate(classes[:3], first or 0))
            cautions.append(
                f"The label codes were matched to the columns by position, as in {codes!r}. Say "
                f"what they mean with --codes, or confirm the order with --first-label {first}."
            )
    return Predictions(
        softmax(scores, axis=1) if options.logits else scores,
        labels,
        tuple(classes),
        logits=scores if options.logits else None,
        rounding=0.0 if written.lines is None else rounding,
        notes=tuple(notes),
        cautions=tuple(cautions),
        lines=written.lines,
    ), [label, *given.used]


def _may_be_ranked(scores: Floats, first_share: float) -> bool:
    """Whether the columns look like each row's best score, its second best and so on."""
    # A rare event's probability may never reach one half.
    rare_event = scores.shape[1] == 2 and first_share > 0.7
    if rare_event or len(scores) < 20 or (scores[:, 0] < scores[:, 1]).any():
        return False
    return bool((scores[:, :-1] >= scores[:, 1:]).all() and (scores != scores[0]).any())


def _beside(source: Source, label: int, scores: Scores) -> tuple[list[int], list[int]]:
    """List the columns of predicted classes, likeliest first, and the right-or-wrong column."""
    free = [i for i in range(len(source.names)) if i not in scores.used]
    kinds = (names.PREDICTED, names.MAYBE_PREDICTED)
    found = (i for kind in kinds for i in names.all_like(kind, source.roles))
    predicted = [i for i in found if i in free and i != label]
    many = len(source.written(label).distinct()) > 2
    for i in [i for i in free if i != label and source.roles[i].casefold() == "label"]:
        # Transformers calls its prediction "label". A 0 or 1 beside low scores is the truth.
        if many or scores.values.min() >= 0.5 or not ordered_pair(source.written(i).distinct()):
            predicted.append(i)
    if many and not predicted:
        predicted = [i for i in names.all_like(names.EITHER, source.roles) if i != label]
    predicted = [i for i in dict.fromkeys(predicted) if not source.written(i).has_fractions()]
    if scores.options.predicted is not None:
        predicted = [names.find(scores.options.predicted, source.names, "--predicted")]
    correct = [i for i in free if names.is_a(names.CORRECT, source.roles[i])]
    return predicted, [i for i in correct if source.written(i).is_yes_or_no()][:1]


def _two_columns(positive: Floats, logits: bool, rounding: float) -> Floats:
    if logits:
        return np.hstack([np.zeros_like(positive), np.minimum(positive, _CERTAIN)])
    # In floating point 1 - 0.95 is not 0.05, which matters on a bin's edge.
    return np.hstack([np.round(1 - positive, 15) if rounding else 1 - positive, positive])


def _with_groups(
    found: Found, source: Source, label: int, used: list[int], options: ReadOptions
) -> Found:
    for flag, name in [("--group", options.group), ("--by", options.by)]:
        if name is None:
            continue
        used.append(names.find(name, source.names, flag))
        if used[-1] == label:
            raise ValueError(
                f"{flag} names the label column. Name what rows share, such as a site."
            )
        column = source.written(used[-1])
        # Numbered in sorted order, so that resampling does not depend on the order of the rows.
        order = column.in_order() if flag == "--by" else sorted(column.values)
        position = {value: i for i, value in enumerate(order)}
        index = column.indices([position[value] for value in column.values])
        if flag == "--by":
            shown = tuple(value or "(missing)" for value in order)
            found = replace(found, by=Subgroups(column.name, shown, index))
        else:
            column.require("group")
            if len(order) == 1:
                raise ValueError("every row is in one group. --group needs at least two groups.")
            found = replace(found, groups=index).saying(f"Groups: {quoted(column.name)}.")
    unused = sorted(set(range(len(source.names))).difference(used))
    shown_unused = listed(source.names[i] or f"unnamed column {i + 1}" for i in unused)
    return found.saying(f"Not used: {shown_unused}.") if unused else found
