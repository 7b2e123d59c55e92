"""Two models on the same rows. Differences are the first model's value minus the second's."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from cpc import stats
from cpc._arrays import Booleans
from cpc._sampling import Interval, mean_interval
from cpc.metrics._uncertainty import top_difference
from cpc.report._assessment import Assessment
from cpc.report._model import FullModel
from cpc.stats._inputs import label_probs
from cpc.stats._result import LEVEL

Side = Literal["first", "second"]


def lower(difference: Interval) -> Side | None:
    """Whose value is clearly the lower."""
    return "first" if difference.high < 0 else "second" if difference.low > 0 else None


@dataclass(frozen=True)
class Contest:
    """Which model predicts better. An infinite log score leaves no ``nll`` or ``paired``."""

    better: Side | None
    score: Literal["nll", "brier"]
    brier: Interval
    nlls: tuple[float, float]
    nll: Interval | None = None
    paired: stats.HypothesisTest | None = None


class Comparison:
    def __init__(self, one: Assessment, other: Assessment) -> None:
        self.sides: dict[Side, Assessment] = {"first": one, "second": other}
        first, second = one.model, other.model
        groups, weights = first.data.groups, first.data.weights
        gaps = first.top.correct.astype(float) - second.top.correct
        self.accuracy = mean_interval(gaps, groups, lowest=-1.0, highest=1.0, weights=weights)
        found = top_difference(
            second.top.pair, first.top.pair, groups, first.bins, first.seed, sample_weight=weights
        )
        self.ece = Interval(found.difference, found.low, found.high)
        self.less_accurate, self.lower_ece = lower(self.accuracy), lower(self.ece)
        self.same = np.array_equal(first.top.confidence, second.top.confidence) and not gaps.any()
        self.given: Contest | None = None
        self.repaired: Contest | None = None
        self.convex: dict[Side, stats.HypothesisTest] = {}  # whether that side adds anything
        self.adding: list[Side] = []
        if isinstance(first, FullModel) and isinstance(second, FullModel):
            self._compare_probabilities(first, second)

    def _compare_probabilities(self, first: FullModel, second: FullModel) -> None:
        self.given = given = _contest(first, second)
        data, pair = first.data, (first.scored, second.scored)
        self.same = given.paired.method == "exact" if given.paired else np.array_equal(*pair)
        if data.weights is None and not (_ruled_out(first) & _ruled_out(second)).any():
            options: Any = {"groups": data.groups, "seed": first.seed, "n_draws": first.n_draws}
            for side, (a, b) in zip(self.sides, (pair, pair[::-1]), strict=True):
                self.convex[side] = stats.convex_combination_test(a, b, data.labels, **options)
        self.adding = [side for side, test in self.convex.items() if test.pvalue <= LEVEL]
        rows = next((x.helpful.rows for x in self.sides.values() if x.helpful), None)
        if rows is not None and not self.same:
            best: Any = (
                x.helpful.repaired if x.helpful else x.model.subset for x in self.sides.values()
            )
            self.repaired = _contest(*(on(rows) for on in best))

    @property
    def first_is_worse(self) -> bool:
        """As the files stand. A top-1 file must lose in accuracy or the ECE, and win in neither."""
        if self.given:
            return self.given.better == "second"
        loses = self.less_accurate == "first" or self.lower_ece == "second"
        return loses and self.less_accurate != "second" and self.lower_ece != "first"


def _ruled_out(model: FullModel) -> Booleans:
    return np.asarray(label_probs(model.scored, model.data.labels) == 0)


def _contest(first: FullModel, second: FullModel) -> Contest:
    data, brier = first.data, first.brier(minus=second)
    by_brier = Contest(lower(brier), "brier", brier, (first.nll().value, second.nll().value))
    if _ruled_out(first).any() or _ruled_out(second).any():
        return by_brier
    paired = stats.paired_test(
        second.scored, first.scored, data.labels, groups=data.groups, sample_weight=data.weights
    )
    found = replace(by_brier, nll=first.nll(minus=second), paired=paired)
    # Zeros that come true more often than rounding explains make the log score arbitrary.
    if any(0 < model.stand_in == model.data.rounding for model in (first, second)):
        return found
    better: Side = "second" if paired.statistic > 0 else "first"
    return replace(found, better=better if paired.pvalue <= LEVEL else None, score="nll")
