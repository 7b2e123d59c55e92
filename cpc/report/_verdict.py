"""From a model's tests to one verdict, whose false alarms stay at 5%."""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from cpc._sampling import Interval
from cpc.metrics import ECEUncertainty
from cpc.report._model import FullModel, Model, rate_of
from cpc.stats import HypothesisTest
from cpc.stats._counts import Count, Event
from cpc.stats._misplaced import misplaced
from cpc.stats._result import LEVEL

# A fault is large if the probabilities are off by this much on average, or by this factor.
_LARGE_GAP, _LARGE_RATIO = 0.05, 1.5
_FEW_CLASSES = 10
Size = Literal["large", "unknown", "small"]  # from the worst
Finding = Count | ECEUncertainty | HypothesisTest


@dataclass(frozen=True)
class RateInDoubt:
    """The rows do not rule out a large error in the rate of a class or, unnamed, of mistakes."""

    name: str | None
    seen: Interval
    predicted: float


@dataclass(frozen=True, eq=False)
class Verdict:
    model: Model
    status: str
    pvalue: float
    size: Size
    findings: tuple[Finding, ...] = ()  # the tests that the rows as a whole fail
    wrong_total: Count | None = None  # if that is the main fault
    doubt: RateInDoubt | None = None
    subgroups: tuple["Verdict", ...] = ()

    @property
    def rejected(self) -> bool:
        return self.pvalue <= LEVEL

    @property
    def matters(self) -> bool:
        """Whether there is a fault, and it is not known to be small."""
        return self.rejected and self.size != "small"

    @property
    def failed(self) -> list["Verdict"]:
        """The subgroups that fail, from the surest."""
        return sorted((part for part in self.subgroups if part.rejected), key=lambda v: v.pvalue)


def judge(model: Model) -> Verdict:
    """Judge the rows as a whole and each subgroup, which share the level half and half."""
    tests: list[Finding] = [*(model.class_counts or model.top.counts)]
    tests.insert(2 if model.positive else 0, model.top.ece)
    if isinstance(model, FullModel) and model.true_model:
        tests.append(model.true_model)
    if (by := model.data.by) is None:
        return _judge(model, tests, 1)

    whole, parts = _judge(model, tests, 2), []
    for i, name in enumerate(by.names):
        part = model.subset(np.flatnonzero(by.index == i), name)
        # By counts alone, since simulated p-values never get small enough for many subgroups.
        counts: list[Finding] = [*(part.class_counts or ()), *part.top.counts]
        parts.append(_judge(part, counts, 2 * len(by.names)))
    failed = [part for part in parts if part.rejected]
    return replace(
        whole,
        status="miscalibrated" if failed and not whole.rejected else whole.status,
        pvalue=min(each.pvalue for each in (whole, *parts)),
        size=min((each.size for each in (whole, *failed)), key=get_args(Size).index),
        subgroups=tuple(parts),
    )


def _judge(model: Model, tests: list[Finding], comparisons: int) -> Verdict:
    """Apply Bonferroni's rule to the tests of one of several sets of rows."""
    allowance = comparisons * len(tests)
    pvalue = min([1.0, *(allowance * t.pvalue for t in tests if not math.isnan(t.pvalue))])
    if pvalue > LEVEL:
        if (doubt := _doubt(model)) or not model.top.ece.high <= _LARGE_GAP:
            return Verdict(model, "inconclusive", pvalue, "unknown", doubt=doubt)
        return Verdict(model, "consistent", pvalue, "small")
    findings = tuple(dict.fromkeys(t for t in tests if allowance * t.pvalue <= LEVEL))
    total = _wrong_total(model, allowance) if isinstance(model, FullModel) else None
    status = "miscalibrated" if total else _direction(model, tests[-1])
    return Verdict(model, status, pvalue, _size(model, comparisons), findings, total)


def _doubt(model: Model) -> RateInDoubt | None:
    data, top = model.data, model.top
    events = [Event(None, 1 - top.confidence, ~top.correct, data.groups, data.weights)]
    if isinstance(model, FullModel) and len(data.classes) <= _FEW_CLASSES:
        predicted = [event for event in model.events(data.classes) if event.chances.any()]
        events.insert(0, min(predicted, key=lambda event: model.mean(event.chances)))
    for event in events:
        seen, rate = rate_of(event), model.mean(event.chances)
        if not rate / _LARGE_RATIO <= seen.low <= seen.high <= rate * _LARGE_RATIO:
            return RateInDoubt(event.name, seen, rate)
    return None


def _wrong_total(model: FullModel, allowance: int) -> Count | None:
    total, gap = model.class_counts[0], abs(model.top.overconfidence().value)
    if model.is_rare:
        return total if total.pvalue <= LEVEL else None
    # With two classes, a wrong rate moves the confidence as much, and is the cause.
    is_main = abs(total.expected - total.observed) / model.n > gap / (2 if model.positive else 1)
    return total if is_main and total.pvalue * allowance <= LEVEL else None


def _direction(model: Model, last: Finding) -> str:
    """The status of a model that has failed. Its ``last`` test may be the true-model test."""
    gap = model.top.overconfidence()
    z = last.statistic if isinstance(last, HypothesisTest) and last.pvalue <= LEVEL else 0
    over, under = gap.low > 0 or z < 0, gap.high < 0 or z > 0
    if model.is_rare or over == under or abs(gap.value) < model.top.ece.low / 2:  # bins cancel
        return "miscalibrated"
    return "overconfident" if over else "underconfident"


def _size(model: Model, comparisons: int) -> Size:
    """Large if the rows show a large error, small if they rule one out, and otherwise unknown."""
    classes, ece = model.data.classes, model.top.ece
    suspects = [count.name for count in model.class_counts or ()]
    judged = classes if len(classes) <= _FEW_CLASSES else suspects
    bounds = [(ece.low, ece.high, _LARGE_GAP)]  # an error's least and most, and what is large
    for event in (model.top.event, *model.events(judged)):
        found = misplaced(event, comparisons * (1 + len(classes)))
        limit = min(_LARGE_GAP * model.n, (_LARGE_RATIO - 1) * found.events)
        bounds.append((found.least, found.most, limit))
    if isinstance(model, FullModel):  # only the NLL sees how wrong the tiny probabilities are
        nll = model.nll()
        bounds.append((nll.low, nll.high, _LARGE_RATIO * model.expected_nll()))
    if any(least > limit for least, _, limit in bounds):
        return "large"
    return "small" if all(most <= limit for _, most, limit in bounds) else "unknown"
