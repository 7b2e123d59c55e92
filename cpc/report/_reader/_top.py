"""Building a top-1 file's predictions, whose classes are only those that occur in it."""

from collections import Counter
from dataclasses import replace

import numpy as np

from cpc._arrays import Floats
from cpc._names import folded, listed, quoted, whole
from cpc.report._reader._layout import Layout
from cpc.report._reader._predictions import ReadOptions, RowError, TopPredictions, Unfit
from cpc.report._reader._table import Table, Text


def top_predictions(
    table: Table, layout: Layout, confidence: Floats, options: ReadOptions
) -> TopPredictions:
    found = None
    if layout.predicted is not None:
        label = table.text(layout.truth[0], options.codes)
        predicted = table.text(layout.predicted).decoded(options.codes)
        both = f"{quoted(label.name)} and {quoted(predicted.name)}"
        confirmed = bool(options.predicted) or layout.correct is not None
        found = _compared(confidence, label, predicted, as_written=confirmed)
        found = found.saying(f"The true and the predicted classes are in {both}.")
        if layout.correct is None:
            label.require("label")
            predicted.require("prediction")
            if not found.correct.any():
                raise Unfit(
                    table.lines, 0, f"{both} never agree. Spell them alike, or give --codes."
                )
            return found
    graded = table.text(layout.correct or 0)
    correct = graded.as_yes("grade")
    if found is None or (found.correct != correct).any():  # a free answer need not be verbatim
        found = TopPredictions(confidence, correct, lines=table.lines)
    return found.saying(f"{quoted(graded.name)} says whether each prediction was right.")


def _compared(confidence: Floats, *both: Text, as_written: bool) -> TopPredictions:
    """Number both columns' classes alike. Two spellings within one column may be two classes."""
    both = tuple(text.renamed(v.removesuffix(".") for v in text.values) for text in both)
    written = [v for text in both for v in sorted(text.values, key=lambda v: (whole(v) or 0, v))]
    alike = {v: {"false": "0", "true": "1"}.get(folded(v), folded(v)) for v in written}
    counts = [Counter(alike[v] for v in text.values) for text in both]
    twice = [{key for key, count in own.items() if count > 1} for own in counts]
    # A stray capital in one column is a slip. A number that is written in two ways seldom is.
    apart = {key for key in twice[0] | twice[1] if whole(key) is not None or all(twice)}
    first: dict[str, str] = {}
    name = {v: v if alike[v] in apart else first.setdefault(alike[v], v) for v in written}
    classes = list(dict.fromkeys(name.values()))
    position = {one: i for i, one in enumerate(classes)}
    labels, guesses = (text.indices([position[name[v]] for v in text.values]) for text in both)
    # The letters a and A are two classes, as in handwriting.
    keys = np.unique(
        [c if len(c) == 1 and c.isalpha() else alike[c] for c in classes], return_inverse=True
    )[1]
    doubtful = (keys[labels] == keys[guesses]) & (labels != guesses)
    if doubtful[row := int(doubtful.argmax())] and not as_written:
        raise RowError(
            both[0].lines,
            row,
            f"{listed([classes[labels[row]], classes[guesses[row]]])} may be one class or two. "
            f"Spell each class in one way or, if they differ, add --predicted {both[1].name!r}.",
        )
    found = TopPredictions(confidence, labels == guesses, labels, guesses, tuple(classes))
    return replace(found, lines=both[0].lines)
