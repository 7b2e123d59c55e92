"""From a table and its layout to predictions. Nothing here guesses what a column holds."""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from cpc._arrays import Floats, Integers
from cpc._matching import Mismatch, match_classes
from cpc._names import by_name, class_order, listed, quoted, whole
from cpc.report._reader import _values as values
from cpc.report._reader._layout import Layout
from cpc.report._reader._predictions import Found, Predictions, ReadOptions, RowError, Subgroups
from cpc.report._reader._table import CORRECT_IT, Table, Text
from cpc.report._reader._top import top_predictions

_CERTAIN = 1e4  # stands for an infinite log-odds, which softmax cannot take


def read_scores(table: Table, layout: Layout) -> tuple[Floats, float, list[str]]:
    """Give logits or probabilities, as two columns for a single score; their rounding; notes."""
    scores, rounding, notes = table.numbers(layout.scores), 0.0, []
    names, count = [table.names[i] for i in layout.scores], scores.shape[1]
    names = names if len(names) == count else list(layout.classes or map(str, range(count)))
    if layout.kind == "logits":
        values.check_logits(scores, names, table.lines)
    else:
        scores = np.exp(scores) if layout.kind == "log-probabilities" else scores
        if layout.kind == "percentages":
            scores /= 100
        rounding, notes = values.rounding_of(scores), values.check_probs(scores, names, table.lines)
    if count > 1:
        return scores, rounding, notes
    one = scores.astype(np.float64)
    if layout.kind == "logits":
        return np.hstack([np.zeros_like(one), np.minimum(one, _CERTAIN)]), rounding, notes
    # In floating point 1 - 0.95 is not 0.05, which matters on a bin's edge.
    return np.hstack([np.round(1 - one, 15) if rounding else 1 - one, one]), rounding, notes


def build(table: Table, layout: Layout, options: ReadOptions) -> Found:
    if len(layout.truth) > 1:  # first, since multi-label scores do not sum to 1 either
        outcomes = np.column_stack([table.text(i).as_yes("outcome") for i in layout.truth])
        labels = values.one_true_class(outcomes, table.lines)
    scores, rounding, notes = read_scores(table, layout)
    if len(scores) < 2:
        raise ValueError("there is only one row, and calibration takes many. Save every row.")
    logits, columns = layout.kind == "logits", [table.names[i] for i in layout.scores]
    single = len(columns) == 1 and table.is_one_column(layout.scores[0])
    source: dict[str, object] = {"columns": columns, "kind": layout.kind}
    if not layout.classes:
        probs = softmax(scores, axis=1) if logits else scores
        confidence = (probs[:, 1] if single else probs.max(axis=1)).astype(np.float64)
        found = replace(top_predictions(table, layout, confidence, options), read_from=source)
        return found.saying(f"The confidence comes from {listed(columns, 5)}.", *notes)
    classes, said = list(layout.classes), f"The {layout.kind} are in {listed(columns, 5)}."
    label, first = table.text(layout.truth[0], options.codes), None
    if single:
        labels, source["positive"] = label.indices(by_name(label.values, classes)), classes[1]
        said += f" They are those of {quoted(classes[1])} against {quoted(classes[0])}."
    elif len(layout.truth) == 1:
        labels, first = _match(label, layout, scores, options.first_label)
        said += " The labels are " + ("names." if first is None else f"counted from {first}.")
    counted = first == 0 and options.first_label is None
    if not (single or layout.names_may_mislead) and (counted or None not in map(whole, classes)):
        scores, labels, classes = in_counting_order(scores, labels, classes)
    return Predictions(
        softmax(scores, axis=1) if logits else scores,
        labels,
        tuple(classes),
        logits=scores if logits else None,
        rounding=0.0 if table.frame.empty else rounding,  # NumPy's arrays are never printed
        one_column=single,
        notes=(f"True classes: {listed(table.names[i] for i in layout.truth)}.", said, *notes),
        lines=table.lines,
        read_from=source,
    )


def in_counting_order(
    scores: Floats, labels: Integers, classes: list[str]
) -> tuple[Floats, Integers, list[str]]:
    """Put p2 before p10, and no before yes."""
    if (order := class_order(classes)) == sorted(order):
        return scores, labels, classes
    return np.take(scores, order, axis=1), np.argsort(order)[labels], [classes[i] for i in order]


def _match(
    label: Text, layout: Layout, scores: Floats, first: int | None
) -> tuple[Integers, int | None]:
    """Match the labels to the classes, or word the mismatch in the file's terms."""
    classes, shown = layout.classes, listed(layout.classes)
    if repeated := [name for name, count in Counter(classes).items() if count > 1]:
        raise ValueError(f"more than one class is named {quoted(repeated[0])}. Rename one.")
    doubts = {"from_one": True, "names_may_mislead": layout.names_may_mislead}
    try:
        return match_classes(label.values, label.codes, classes, scores, first=first, **doubts)
    except Mismatch as error:
        mismatch = error
    codes = f"Say which class each stands for, as in --codes '{label.values[0]}=CLASS,...'"
    if mismatch.cause != "unknown":
        doubt = "fit far better in another order" if mismatch.cause == "order" else "have two fits"
        raise ValueError(
            f"for the classes {shown}, the numbers in {quoted(label.name)} {doubt}. {codes}. If "
            "they count the columns, say from where with --first-label 0 or --first-label 1."
        )
    problem = f"is none of the classes {shown}. Correct it, or add its column."
    if None not in map(whole, classes) and not any(map(str.isdecimal, label.distinct)):
        problem = f"is a name, but the classes are only numbered. {codes}."
    elif (first := mismatch.first) is not None and any(map(str.isdecimal, label.distinct)):
        problem = f"is none of the classes, {first} to {first + len(classes) - 1}. {CORRECT_IT}"
    elif all(map(str.isdecimal, label.distinct)):
        problem += " If labels give a column's position, add --first-label."
    elif mismatch.share > 0.5:
        problem = f"is none of the classes {shown}. {codes}."
    raise label.error(mismatch.row, mismatch.share, problem)


def with_rows_described(found: Found, table: Table, layout: Layout) -> Found:
    """Add the groups, the subgroups and the weights."""
    if layout.group is not None:
        text = table.text(layout.group)
        text.require("group")
        # 7 and 7.0 are one group, but 07 is another. Sorting frees resampling from the row order.
        text = text.renamed(value.removesuffix(".0") for value in text.values)
        if len(text.values) == 1:
            raise ValueError("every row is in one group. --group needs at least two groups.")
        groups = np.unique(text.values, return_inverse=True)[1][text.codes]
        found = replace(found, groups=groups).saying(f"Groups: {quoted(text.name)}.")
    if layout.by is not None:
        found = replace(found, by=read_subgroups(table.text(layout.by)))
    if layout.weight is not None:
        found = replace(found, weights=read_amounts(table, layout.weight, "weight"))
        found = found.saying(f"Sampling weights: {quoted(table.names[layout.weight])}.")
    return found


def read_subgroups(text: Text) -> Subgroups:
    short = text.renamed(v.removesuffix(".0") if whole(v) is not None else v for v in text.values)
    text = short if len(short.values) == len(text.values) else text
    order = sorted(text.values, key=lambda value: (whole(value) or 0, value))
    shown = tuple(value or "(missing)" for value in order)
    return Subgroups(text.name, shown, text.indices(by_name(text.values, order)))


def read_amounts(table: Table, column: int, what: str) -> Floats:
    """Read weights or counts."""
    amounts, name = table.numbers([column])[:, 0], table.names[column]
    with np.errstate(invalid="ignore"):
        valid = np.isfinite(amounts) & (amounts >= 0) & ((amounts % 1 == 0) | (what == "weight"))
    if not valid.all():
        row = int(valid.argmin())
        remedy = "For sampling weights, use --weight." if 0 < amounts[row] < np.inf else CORRECT_IT
        raise RowError(table.lines, row, f"{amounts[row]:g} is not a {what}. {remedy}", name)
    if (amounts.sum() if what == "count" else np.count_nonzero(amounts)) < 2:
        raise ValueError(f"{quoted(name)} leaves fewer than two rows, and calibration takes many.")
    return amounts
