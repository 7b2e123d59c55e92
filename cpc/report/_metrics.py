"""The report's metrics. A line here puts one into the text, the page and the JSON."""

from collections.abc import Callable
from typing import NamedTuple

from cpc._sampling import Interval
from cpc.metrics import classwise_ece, pairwise_ece
from cpc.metrics._smooth import smooth_top
from cpc.report._model import Model
from cpc.stats._counts import proportion


class Metric(NamedTuple):
    key: str
    label: str
    of: Callable[[Model], Interval | float]
    remark: str = ""  # what it measures, for the table of other errors
    format: str = ".2%"
    all_classes: bool = False  # it needs every class's probability, which a top-1 file lacks


METRICS = (
    Metric("accuracy", "Accuracy", lambda m: proportion(m.correct, m.groups)),
    Metric("overconfidence", "Confidence minus accuracy", Model.overconfidence, format="+z.2%"),
    Metric("ece", "ECE ({bins} bins)", lambda m: Interval(m.ece.ece, m.ece.low, m.ece.high)),
    Metric("ece_floor", "Noise floor of the ECE", lambda m: m.ece.floor),
    Metric("nll", "NLL", Model.nll, format="z.3f", all_classes=True),
    Metric("brier", "Brier score", Model.brier, format="z.3f", all_classes=True),
    Metric("ace", "ACE", lambda m: m.reliability.ace, "the mean gap over the bins"),
    Metric("mce", "MCE", lambda m: m.reliability.mce, "the largest gap in a bin"),
    Metric("smooth_ece", "Smooth ECE", lambda m: smooth_top(*m.top), "the ECE without bins"),
    Metric(
        "classwise_ece",
        "Class-wise ECE",
        lambda m: classwise_ece(m.probs, m.labels, bins=m.bins),
        "every class, not only the top one",
        all_classes=True,
    ),
    Metric(
        "pairwise_ece",
        "Pairwise ECE",
        lambda m: pairwise_ece(m.probs, m.labels, bins=m.bins),
        "each class against each other",
        all_classes=True,
    ),
)
