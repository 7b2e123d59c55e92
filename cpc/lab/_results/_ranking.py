"""A comparison's methods in order of a validation score, so that nobody chooses by test rows."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

import pandas as pd

from cpc.lab._results._records import Record
from cpc.lab._results._text import spread
from cpc.lab._run import CONTROL
from cpc.posthoc._fit import ENOUGH_MISTAKES


def ranking(records: Sequence[Record], labels: Mapping[str, str]) -> str:
    """Each method's NLL after repair, and how it compares with the better cross-entropy's."""
    nlls: dict[str, list[float]] = {}
    for record in records:
        nlls.setdefault(record.run.method, []).append(record.held_out_nll)
    means = {method: fmean(nll) for method, nll in nlls.items()}
    order = sorted(means, key=means.__getitem__)
    baseline = next((method for method in order if method in ("cross-entropy", CONTROL)), None)

    def score(method: str) -> str:
        if means[method] == math.inf:
            return "not finite"
        text = spread(pd.Series(nlls[method]), ".3f", True)
        if baseline and baseline != method and 0 < means[baseline] < math.inf:
            change = means[method] / means[baseline] - 1
            text += f", {abs(change):.1%} {'below' if change < 0 else 'above'} {labels[baseline]}"
        return text

    lines = ["Validation NLL after repair, by which to choose a method:"]
    lines += [f"  {labels[method]}: {score(method)}" for method in order]
    if few := sum(map(_makes_few_mistakes, records)):
        lines.append(
            f"In {few} of {len(records)} runs the network makes under {ENOUGH_MISTAKES} mistakes "
            f"on the {records[0].run.n_val:,} validation rows.\n"
            "That holds its repair back, and makes this order unreliable."
        )
    return "\n".join(lines)


def _makes_few_mistakes(record: Record) -> bool:
    if record.status != "finished":
        return False
    accuracy: float = record.scores["validation"]["raw"]["accuracy"]
    return round((1 - accuracy) * record.run.n_val) < ENOUGH_MISTAKES
