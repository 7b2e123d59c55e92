"""Noticing a table with a line to each alternative, which would read as a model of two classes."""

import itertools

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cpc._arrays import Floats
from cpc.report._reader._layout import Layout
from cpc.report._reader._roles import ID
from cpc.report._reader._table import Table

_SIGN = "a line seems to be one alternative of a case"
_ELSE = "If the lines are separate predictions, name their class with --positive."


def refuse_long_form(table: Table, layout: Layout, probs: Floats) -> None:
    """Probabilities show it by summing to 1 within a case, and logits by one chosen line to it."""
    (score,), (label,), header = layout.scores, layout.truth, table.names
    logits, codes = layout.kind == "logits", table.text(label).codes
    if table.frame.empty or (logits and codes.max() != 1):
        return
    chosen = 1.0 * (codes == np.bincount(codes).argmin())
    shares, frame = pd.Series(chosen if logits else probs), table.frame.drop(columns=[score, label])

    def are_cases(keys: list[ArrayLike], fewest: int) -> bool:
        within = shares.groupby([np.asarray(key) for key in keys], sort=False)
        whole = (abs(within.sum() - 1) < 0.025) & (within.size() > 1)
        return bool(len(whole) >= fewest and whole.mean() > 0.75 and within.std().max() > 0)

    counts = frame.nunique().sort_values()
    repeating = counts[counts.between(2, len(frame) / 1.5)].index.tolist()
    likely = sorted(repeating, key=lambda i: (not ID.fullmatch(header[i]), -counts[i]))[:6]
    for keys in [list(keys) for size in (1, 2) for keys in itertools.combinations(likely, size)]:
        if are_cases([frame[i] for i in keys], 20 if logits else 3):
            index = [header[i] for i in keys]
            apart = (header[i] for i in counts.index if not frame.duplicated([*keys, i]).any())
            pivot = f"d.pivot(index={index}, columns={next(apart, '?')!r}, values="
            labels = f"{pivot}{header[label]!r}).idxmax(axis=1)"
            if table.frame.groupby(keys)[label].nunique().max() == 1:
                labels = f"d.groupby({index})[{header[label]!r}].first()"
            absent = "-float('inf')" if logits else "0"
            raise ValueError(
                f"{_SIGN}. With d = pandas.read_csv(FILE), run {pivot}{header[score]!r})"
                f".fillna({absent}).assign(label={labels}).to_csv('wide.csv'). {_ELSE}"
            )
    # With no id, the n-th line of every alternative may make a case. Or the cases follow each
    # other, and the running totals of scores and of choices never part, as by chance they would.
    varied = len(np.unique(probs[:2000])) > 2
    lead, spread = np.cumsum((probs - chosen)[:2000]), np.sum((probs * (1 - probs))[:2000])
    in_step = not logits and spread > 15 and np.abs(lead).max() < 1.5
    turns = (frame.groupby(i, dropna=False).cumcount() for i in repeating[:3])
    if varied and (in_step or any(are_cases([turn], 40) for turn in turns)):
        raise ValueError(
            f"{_SIGN}. Save a line for each case, with a column for each alternative. {_ELSE}"
        )
