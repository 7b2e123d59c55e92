"""Telling each row's best, second best and further scores from one score for each class."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from cpc._matching import far_ahead
from cpc._names import by_name, class_order, whole
from cpc.report._reader._layout import Layout
from cpc.report._reader._one_score import columns_like_labels, find_predicted, follows_threshold
from cpc.report._reader._predictions import ReadOptions
from cpc.report._reader._table import FEW_ROWS, Table, Text


def as_ranked(table: Table, layout: Layout, options: ReadOptions) -> Layout | None:
    """The top-1 layout if the scores are ranked, or None if each belongs to a class."""
    label, words = table.text(layout.truth[0]), [c for c in layout.classes if whole(c) is None]
    columns = [layout.scores[i] for i in class_order(layout.classes)]
    if max(by_name(label.values, words)) >= 0 or (np.diff(table.sample[:, columns]) > 0).any():
        return None
    scores, logits = table.numbers(columns), layout.kind == "logits"
    probs = softmax(scores, axis=1) if logits else scores / max(1, scores.sum(axis=1).max())
    top = replace(layout, scores=(columns[0],), classes=())
    top = replace(top, predicted=find_predicted(table, top, options, either=False))
    guesses = None if top.predicted is None else table.text(top.predicted)
    # A rare event never leads, and its predictions, if they vary, follow a low threshold.
    if guesses is None or len(guesses.distinct) == 1:
        lopsided = np.bincount(label.codes).max() > 0.75 * probs[:, 0].sum()
        unlike_ranks = "0" in layout.classes or (scores == scores[0]).all()
        by_class = lopsided or unlike_ranks or len(scores) < FEW_ROWS
        by_class &= not any(_predicts(text, label) for text in columns_like_labels(table, layout))
    else:
        by_class = len(columns) == 2 and follows_threshold(probs[:, 1], guesses)
    if by_class or (np.diff(scores) > 0).any():
        return None
    if guesses is None or logits:
        raise ValueError(
            "in every row the scores fall from the first class to the last. If they are ranked, "
            "name the top probability with --columns and its class with --predicted. If each "
            "belongs to a class, name them all with --columns."
        )
    return top


def _predicts(guesses: Text, label: Text) -> bool:
    """Whether a column gives the label far more often than the commonest class does."""
    right = np.array(by_name(guesses.values, label.values))[guesses.codes] == label.codes
    return far_ahead(1.0 * right - (label.codes == np.bincount(label.codes).argmax()))
