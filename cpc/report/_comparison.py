"""Two models on the same rows. Differences are the first model's value minus the second's."""

from functools import partial
from typing import Any

import numpy as np

from cpc import stats
from cpc._sampling import Interval, mean_interval
from cpc.metrics._uncertainty import top_difference
from cpc.report._assessment import TEST_KEYS, collecting, fields, wording
from cpc.report._model import Model
from cpc.stats._result import LEVEL


def compare(first: Model, second: Model) -> dict[str, Any]:
    labels, groups, one, other = first.labels, first.groups, first.scored, second.scored
    cautions: list[str] = []
    nll = brier = paired = second_adds = first_adds = None
    with collecting(cautions):
        gaps = first.correct.astype(float) - second.correct
        accuracy = mean_interval(gaps, groups, lowest=-1.0, highest=1.0)
        found = top_difference(second.top, first.top, groups, first.bins, first.seed)
        ece = Interval(found.difference, found.low, found.high)
        if not (first.is_top or second.is_top):
            brier = first.brier(minus=second)
            zeros = [probs[np.arange(first.n), labels] == 0 for probs in (one, other)]
            if np.any(zeros):
                cautions.append("There is no paired test, since a label has probability 0.")
            else:
                nll = first.nll(minus=second)
                paired = stats.paired_test(other, one, labels, groups=groups)
            if np.all(zeros, axis=0).any():
                cautions.append("There is no convex test, since both models rule out one label.")
            else:
                convex = partial(stats.convex_combination_test, groups=groups, seed=first.seed)
                second_adds = convex(other, one, labels, n_draws=first.n_draws)
                first_adds = convex(one, other, labels, n_draws=first.n_draws)

    def lower(difference: Interval) -> Model | None:
        return first if difference.high < 0 else second if difference.low > 0 else None

    winner, score, headline = None, None, "These rows do not show which model predicts better."
    # Zeros that come true more often than rounding explains make the log score arbitrary.
    if paired and not any(0 < m.stand_in == m.rounding for m in (first, second)):
        score = "nll"
        if paired.pvalue <= LEVEL:
            winner = second if paired.statistic > 0 else first
    elif brier:
        winner, score = lower(brier), "brier"
    else:
        headline = "A top-1 file allows only accuracy and the ECE to be compared."
    step = "choose by the verdicts below, or test on more rows"
    if winner:
        headline = f"{winner.name} predicts better{', by the Brier score' * (score == 'brier')}."
        step = f"prefer {winner.name}, and read its own verdict below"
    text = f"{m.name} has the lower ECE." if (m := lower(ece)) else "Neither ECE is clearly lower."
    if weaker := lower(accuracy):
        text += f" {weaker.name} is less accurate, by {100 * abs(accuracy.value):.1f} points."
    if second_adds and first_adds:
        adds = first_adds.pvalue <= LEVEL, second_adds.pvalue <= LEVEL
        if all(adds):
            text += (
                " Each knows something that the other does not: the best mixture gives "
                f"{first.name} a weight of {first_adds.weight:.2f}."
            )
        else:
            useful = first.name if adds[0] else second.name if adds[1] else "either"
            text += f" There is no sign that mixing them would improve {useful}."
    if (paired and paired.method == "exact") or (np.array_equal(one, other) and not gaps.any()):
        headline, text, step = "The two hold the same predictions.", "", "check that you meant both"
    differences = {"accuracy": accuracy, "ece": ece, "nll": nll, "brier": brier}
    words = wording(headline, text, f"Next: {step}. Read chapter 12, Checking your own model.")
    better = winner and ("first" if winner is first else "second")
    return {
        "differences": {key: fields(value) for key, value in differences.items()},
        "tests": {
            "paired": fields(paired, *TEST_KEYS),
            "convex_second_adds": fields(second_adds, *TEST_KEYS, "weight"),
            "convex_first_adds": fields(first_adds, *TEST_KEYS, "weight"),
        },
        "verdict": {"better": better, "score": score, **words},
        "cautions": cautions,
    }
