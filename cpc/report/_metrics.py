"""The report's metrics. A line here puts one into the JSON, and one in sections.jinja shows it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from cpc._sampling import Interval
from cpc.metrics import classwise_ece, pairwise_ece
from cpc.metrics._smooth import smooth_top
from cpc.report._model import FullModel, Model, rate_of


class Metric(NamedTuple):
    key: str
    of: Callable[[Any], Interval | float]
    all_classes: bool = False  # it needs every class's probability, which a top-1 file lacks

    def measure(self, model: Model) -> Interval | float | None:
        return None if self.all_classes and not isinstance(model, FullModel) else self.of(model)


def _binned(metric: Callable[..., float]) -> Callable[[FullModel], float]:
    return lambda m: metric(m.data.probs, m.data.labels, bins=m.bins, sample_weight=m.data.weights)


METRICS = (
    Metric("accuracy", lambda m: rate_of(m.top.event)),
    Metric("overconfidence", lambda m: m.top.overconfidence()),
    Metric("ece", lambda m: Interval(m.top.ece.ece, m.top.ece.low, m.top.ece.high)),
    Metric("ece_floor", lambda m: m.top.ece.floor),
    Metric("nll", FullModel.nll, all_classes=True),
    Metric("brier", FullModel.brier, all_classes=True),
    Metric("ace", lambda m: m.top.sums.ace),
    Metric("mce", lambda m: m.top.sums.mce),
    Metric("smooth_ece", lambda m: smooth_top(m.top.confidence, m.top.correct, m.data.weights)),
    Metric("classwise_ece", _binned(classwise_ece), all_classes=True),
    Metric("pairwise_ece", _binned(pairwise_ece), all_classes=True),
)
