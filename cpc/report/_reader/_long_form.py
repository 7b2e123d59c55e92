"""Noticing a table with a line to each alternative, which would read as a model of two classes."""

import itertools

import numpy as np

from cpc._arrays import Floats
from cpc.report._reader import _names as names
from cpc.report._reader._names import listed, quoted
from cpc.report._reader._sheet import Sheet


def refuse_long_form(sheet: Sheet, score: int, values: Floats, label: int) -> None:
    """Probabilities give it away by summing to 1 within a case."""
    if found := _cases(sheet, score, values, label, fewest=3, absent="0"):
        raise ValueError(
            f"{quoted(sheet.names[score])} sums to 1 within each {found[0]}, so a line is one "
            f"alternative. {found[1]}"
        )


def long_form_cautions(sheet: Sheet, score: int, label: int) -> list[str]:
    """Logits have no fixed sum, so the hint is one chosen line to a case, as in matched sets."""
    written = sheet.written(label)
    rarer = written.codes == np.bincount(written.codes).argmin()
    if len(written.values) == 2 and (
        found := _cases(sheet, score, 1.0 * rarer, label, fewest=20, absent="-float('inf')")
    ):
        return [
            f"{quoted(written.name)} picks one line of each {found[0]}, so a line may be one "
            f"alternative, and this report would be wrong. {found[1]}"
        ]
    return []


def _cases(
    sheet: Sheet, score: int, shares: Floats, label: int, *, fewest: int, absent: str
) -> tuple[str, str] | None:
    """The columns within which ``shares`` sum to 1, and how to turn each such case into a line."""
    frame, header = sheet.frame, sheet.names
    counts = frame.drop(columns=[score, label]).nunique()
    repeated = counts[counts.between(2, len(frame) / 1.5)].index
    repeating = sorted(repeated, key=lambda i: (not names.is_id(header[i]), -counts[i]))[:6]
    for keys in [list(k) for size in (1, 2) for k in itertools.combinations(repeating, size)]:
        cases = frame[keys].assign(p=shares).groupby(keys, sort=False)["p"]
        whole = (abs(cases.sum() - 1) < 0.025) & (cases.size() > 1)
        if len(whole) >= fewest and whole.mean() > 0.75 and cases.std().max() > 0:
            rest = (i for i in counts.sort_values().index if not frame.duplicated([*keys, i]).any())
            index, choice = [header[i] for i in keys], next((header[i] for i in rest), "?")
            pivot = f"d.pivot(index={index}, columns={choice!r}, values="
            labels = f"{pivot}{header[label]!r}).idxmax(axis=1)"
            if frame.groupby(keys)[label].nunique().max() == 1:
                labels = f"d.groupby({index})[{header[label]!r}].first()"
            return listed(index), (
                f"With d = pandas.read_csv(FILE), run {pivot}{header[score]!r}).fillna({absent})"
                f".assign(label={labels}).to_csv('wide.csv') for a line to each case. "
                "If the lines are separate predictions, name their class with --positive."
            )
    return None
