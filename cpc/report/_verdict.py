"""From a model's tests to one verdict, whose false alarms stay at 5%."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np

from cpc.report._model import Model
from cpc.report._reader import Subgroups
from cpc.stats._counts import Count, proportion
from cpc.stats._result import LEVEL

# A pass says little if the rows would also let through an ECE as large as this,
_WIDE_ECE = 0.05
# or a rate of mistakes, or of the rarest of a few classes, that is off by this factor.
_WIDE_RATIO, _FEW_CLASSES = 1.5, 10
FEW_GROUPS = 20


@dataclass(frozen=True)
class Verdict:
    status: str
    pvalue: float
    headline: str
    findings: tuple[str, ...]  # the faults that the tests found, or why a pass says little
    subgroups: tuple[tuple[Model, "Verdict"], ...] = ()
    only_subgroups: bool = False  # the rows as a whole pass

    @property
    def rejected(self) -> bool:
        return self.pvalue <= LEVEL


def judge(model: Model) -> Verdict:
    """Judge the rows as a whole and each subgroup, which share the level half and half."""
    by, ece = model.data.by, model.ece
    size = (
        f"The typical gap between its confidence and its accuracy (the ECE) is {ece.ece:.1%}, "
        f"where chance alone would give about {ece.floor:.1%}."
    )
    tests = [(c.pvalue, describe(c, model)) for c in model.class_counts or model.top_counts]
    tests.insert(2 if model.positive else 0, (ece.pvalue, size))
    z = 0.0
    if test := model.true_model:
        z, side = test.statistic * (test.pvalue <= LEVEL), "more" if test.statistic < 0 else "less"
        tests.append((test.pvalue, f"Its small probabilities come true {side} often than it says."))
    whole = _judge(model, tests, 1 if by is None else 2, z)
    if by is None:
        return whole

    with warnings.catch_warnings(action="ignore"):  # too few groups make a subgroup inconclusive
        parts = tuple(_judge_subgroup(model, by, i) for i in np.unique(by.index))
    ranked = sorted(parts, key=lambda pair: pair[1].pvalue)
    failed = [f"Subgroup {part.name!r}: {v.findings[0]}" for part, v in ranked if v.rejected]
    pvalue = min(whole.pvalue, ranked[0][1].pvalue)
    share = f"{len(failed) or 'none'} of the {len(parts)} subgroups of {by.column!r}"
    if failed and not whole.rejected:
        headline = f"Not calibrated in {share}."
        return Verdict("miscalibrated", pvalue, headline, tuple(failed[:2]), parts, True)
    unsure = sum(v.status == "inconclusive" for _, v in parts)
    more = f"It fails in {share}" + (f", but {unsure} are too small to judge." if unsure else ".")
    findings = (*whole.findings, more, *failed[:1])
    return replace(whole, pvalue=pvalue, findings=findings, subgroups=parts)


def _judge_subgroup(model: Model, by: Subgroups, i: int) -> tuple[Model, Verdict]:
    """By counts alone, since simulated p-values never get small enough for many subgroups."""
    part = model.subset(np.flatnonzero(by.index == i), by.names[i])
    counts = *(part.class_counts or ()), *part.top_counts
    tests = [(count.pvalue, describe(count, part)) for count in counts]
    return part, _judge(part, tests, 2 * len(by.names))


def _judge(model: Model, tests: list[tuple[float, str]], allowance: int, z: float = 0) -> Verdict:
    """Apply Bonferroni's rule to p-values, each with what to say if it is small.

    ``z`` is the true-model test's statistic, if that shows a direction.
    """
    allowance *= len(tests)
    pvalue = min([1.0, *(allowance * p for p, _ in tests if not math.isnan(p))])
    if pvalue <= LEVEL:
        status, fault = _fault(model, allowance, z)
        findings = tuple(dict.fromkeys(text for p, text in tests if allowance * p <= LEVEL))
        findings = findings[:2] if model.positive else findings  # the counts say it best
        return Verdict(status, pvalue, f"Not calibrated{fault and ': '}{fault}.", findings)
    if doubt := _doubt(model):
        lacking = "groups" if (model.n_groups or FEW_GROUPS) < FEW_GROUPS else doubt[0]
        headline = f"No sign of miscalibration, but too few {lacking} to be sure."
        found = f"No test finds a fault, but {doubt[1]}"
        return Verdict("inconclusive", pvalue, headline, (found,))
    found = f"No test finds a fault, and the true ECE is probably below {model.ece.high:.1%}."
    return Verdict("consistent", pvalue, "Consistent with being calibrated.", (found,))


def _doubt(model: Model) -> tuple[str, str] | None:
    """What there is too little of to rule out a large error, and that error."""
    rates = [("mistakes", "rate of mistakes", ~model.correct, 1 - model.reliability.confidence)]
    if not model.is_top and len(model.classes) <= _FEW_CLASSES:
        shares = model.probs.mean(axis=0, dtype=np.float64)
        i = int(np.where(shares > 0, shares, 2).argmin())
        rates.insert(0, ("events", f"rate of {model.classes[i]!r}", model.labels == i, shares[i]))
    for what, rate, happened, predicted in rates:
        seen = proportion(happened, model.groups)
        if not predicted / _WIDE_RATIO <= seen.low <= seen.high <= predicted * _WIDE_RATIO:
            return what if predicted < 0.1 else "rows", (
                f"the true {rate} could be anything from {percent(seen.low)} to "
                f"{percent(seen.high)}, where it predicts {percent(predicted)}."
            )
    if not model.ece.high <= _WIDE_ECE:
        return "rows", f"the true ECE could be as high as {np.fmin(model.ece.high, 1):.1%}."
    return None


def _fault(model: Model, allowance: int, z: float) -> tuple[str, str]:
    """The status of a model that has failed, and the name of its main fault if it has one."""
    gap = model.overconfidence()
    if model.class_counts and not model.is_top:
        total = model.class_counts[0]
        excess = (total.expected - total.observed) / model.n
        # With two classes, a wrong rate moves the confidence as much, and is the cause.
        is_main = model.is_rare or abs(excess) > abs(gap.value) / (2 if model.positive else 1)
        if is_main and total.pvalue * (1 if model.is_rare else allowance) <= LEVEL:
            side = "many" if excess > 0 else "few"
            return "miscalibrated", f"it predicts too {side} of class {total.name!r}"
    if model.is_rare or abs(gap.value) < model.ece.low / 2:  # the error cancels between the bins
        return "miscalibrated", ""
    over, under = gap.low > 0 or z < 0, gap.high < 0 or z > 0
    status = "overconfident" if over else "underconfident"
    return ("miscalibrated", "") if over == under else (status, status)


def describe(count: Count, model: Model) -> str:
    if count.rows == model.n and count.name is not None and not model.is_top:
        return (
            f"It expects {amount(count.expected)} rows of class {count.name!r}, and there are "
            f"{count.observed:,}."
        )
    what = f"predicts {count.name!r} with" if model.is_top else f"gives class {count.name!r}"
    what = "gives its prediction" if count.name is None else what
    span = " to ".join(dict.fromkeys([percent(count.low), percent(count.high)]))
    seen, said = percent(count.observed / count.rows), percent(count.expected / count.rows)
    return f"Where it {what} {span} ({count.rows:,} rows), it expects {said} and gets {seen}."


def percent(share: float) -> str:
    """With enough digits to tell a small risk from 0, and a large one from 1."""
    return f"{round(100 * share, 4):.{4 if share > 0.99 else 3}g}%"


def amount(count: float) -> str:
    return f"{count:,.{1 if count < 20 else 0}f}"
