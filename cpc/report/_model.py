"""A model's predictions, of either kind, and what is measured on them when it is first used."""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np
from scipy.special import entr, log_softmax

from cpc import metrics, stats
from cpc._arrays import Floats, Integers, row_chunks
from cpc._sampling import Interval, mean_interval, weighted_mean, weighted_rows
from cpc.metrics._bins import top_label
from cpc.metrics._scores import brier_table, mean_score
from cpc.report._reader import Predictions, TopPredictions
from cpc.stats._counts import Count, Event, least_likely, proportion
from cpc.stats._inputs import label_probs

TOP_CLASSES = ("wrong", "right")  # of the repair of a top-1 file
_RARE = 0.2  # the share of rows under which one of two classes is called rare
Data = TypeVar("Data", Predictions, TopPredictions)


def rate_of(event: Event) -> Interval:
    return proportion(event.happened, event.groups, event.weights, chances=event.chances)


class Confidence:
    """How sure each prediction is and whether it is right, which every kind of file says."""

    def __init__(self, event: Event, bins: int, seed: int) -> None:
        self.event, self.bins, self.seed = event, bins, seed
        self.pair = self.confidence, self.correct = event.chances, event.happened
        self.sums = metrics.Reliability(bins).update_top(*self.pair, sample_weight=event.weights)

    @cached_property
    def ece(self) -> metrics.ECEUncertainty:
        groups, weights = self.event.groups, self.event.weights
        if groups is not None and not groups.any():  # a subgroup can lie inside one group
            return metrics.ECEUncertainty(self.sums.ece, *[math.nan] * 4)
        return metrics.top_uncertainty(
            *self.pair, bins=self.bins, groups=groups, seed=self.seed, sample_weight=weights
        )

    @cached_property
    def counts(self) -> tuple[Count, Count]:
        return least_likely([self.event], 1)

    def overconfidence(self) -> Interval:
        sure, groups, weights = self.confidence.astype(float), self.event.groups, self.event.weights
        gaps = sure - self.correct
        return mean_interval(gaps, groups, lowest=sure - 1, highest=sure, weights=weights)


@dataclass(frozen=True, eq=False)
class _Sample(Generic[Data]):
    """Some of a file's rows. Weights are positive and average 1, or are None."""

    name: str
    data: Data
    bins: int
    seed: int
    origin: Integers  # each row's position in the file

    @property
    def n(self) -> int:
        return len(self.origin)

    @property
    def n_groups(self) -> int | None:
        return None if self.data.groups is None else int(self.data.groups.max()) + 1

    def mean(self, values: Any) -> float:
        return weighted_mean(values.astype(np.float64), self.data.weights)

    def subset(self, rows: Integers, name: str | None = None) -> Self:
        """These rows or, given the ``name`` of a subgroup, the model of that subgroup."""
        data, origin = self.data.take(rows), self.origin[rows]
        by, weights = None if name else data.by, weighted_rows(data.weights, None)[0]
        data = replace(data, by=by, weights=weights, lines=self.data.lines)  # found by origin
        return replace(self, name=name or self.name, data=data, origin=origin)

    def _nll(self, logits: Floats, labels: Integers, minus: Floats | None) -> Interval:
        design: dict[str, Any] = {"groups": self.data.groups, "weights": self.data.weights}
        return mean_score(lambda z: -log_softmax(z, 1), logits, labels, minus=minus, **design)


@dataclass(frozen=True, eq=False)
class TopModel(_Sample[TopPredictions]):
    """A model of which only the predicted class and its confidence are known."""

    positive, is_rare = None, False

    @cached_property
    def top(self) -> Confidence:
        data = self.data
        event = Event(None, data.confidence, data.correct, data.groups, data.weights)
        return Confidence(event, self.bins, self.seed)

    def events(self, names: Container[str | None]) -> Iterator[Event]:
        """Whether the prediction is right, on the rows of each of these predicted classes."""
        data = self.data
        for i in () if data.predicted is None else np.unique(data.predicted):
            if data.classes[i] in names:
                rows = np.flatnonzero(data.predicted == i)
                design: Any = (x if x is None else x[rows] for x in (data.groups, data.weights))
                yield Event(data.classes[i], data.confidence[rows], data.correct[rows], *design)

    @cached_property
    def class_counts(self) -> tuple[Count, Count] | None:
        events = list(self.events(set(self.data.classes)))
        return least_likely(events, len(events)) if events else None

    def to_repair(self) -> tuple[Floats, Integers, tuple[str, ...]]:
        """The logits, labels and classes from which a repair of the confidence learns."""
        with np.errstate(divide="ignore"):
            logits = np.log(np.column_stack([1 - self.data.confidence, self.data.confidence]))
        return logits, self.data.correct.astype(np.int64), TOP_CLASSES

    def repaired(self, probs: Floats) -> Self:
        return replace(self, data=replace(self.data, confidence=probs[:, 1]))

    def nll(self, minus: Self | None = None) -> Interval:
        """That of being right or wrong, by which a repair of the confidence is judged."""
        return self._nll(*self.to_repair()[:2], minus.to_repair()[0] if minus else None)


@dataclass(frozen=True, eq=False)
class FullModel(_Sample[Predictions]):
    """A model that gives every class a probability."""

    of_interest: int  # of two classes, the one that the report speaks of

    @cached_property
    def top(self) -> Confidence:
        data = self.data
        event = Event(None, *top_label(data.probs, data.labels), data.groups, data.weights)
        return Confidence(event, self.bins, self.seed)

    @cached_property
    def impossible(self) -> Integers:
        """The rows whose label has probability 0."""
        return np.flatnonzero(label_probs(self.data.probs, self.data.labels) == 0)

    @cached_property
    def stand_in(self) -> float:
        """What a probability printed as 0.00 counts as, so that it alone condemns no model."""
        if not (self.data.rounding and self.impossible.size):
            return 0.0
        came_true = self.mean(np.bincount(self.impossible, minlength=self.n))
        return min(self.data.rounding, came_true / self.mean((self.data.probs == 0).sum(axis=1)))

    @cached_property
    def scored(self) -> Floats:
        """The probabilities that the log scores and the tests use."""
        if not self.stand_in:
            return self.data.probs
        lifted = np.where(self.data.probs == 0, self.stand_in, self.data.probs)
        return np.asarray(lifted / lifted.sum(axis=1, keepdims=True))

    def log(self, probs: Floats) -> Floats:
        """The model's own logits if it has them, since softmax can underflow."""
        with np.errstate(divide="ignore"):
            return np.log(probs) if self.data.logits is None else self.data.logits

    def nll(self, minus: Self | None = None) -> Interval:
        other = minus.log(minus.scored) if minus else None
        return self._nll(self.log(self.scored), self.data.labels, other)

    def expected_nll(self) -> float:
        """The NLL that the model would have if it were calibrated."""
        chunks = row_chunks(*self.scored.shape)
        return self.mean(np.concatenate([entr(self.scored[n]).sum(axis=1) for n in chunks]))

    def brier(self, minus: Self | None = None) -> Interval:
        data, other = self.data, minus.data.probs if minus else None
        return mean_score(
            brier_table, data.probs, data.labels, data.groups, minus=other, weights=data.weights
        )

    @property
    def n_draws(self) -> int:
        return min(max(50_000_000 // self.n, 999), 9_999)  # a draw costs a pass of the rows

    @cached_property
    def true_model(self) -> stats.HypothesisTest | None:
        if (data := self.data).weights is not None:  # the test draws the labels again
            return None
        return stats.true_model_test(
            self.scored, data.labels, groups=data.groups, n_draws=self.n_draws, seed=self.seed
        )

    @cached_property
    def positive(self) -> Event | None:
        """The class of interest, if there are two."""
        classes = self.data.classes
        return next(self.events([classes[self.of_interest]])) if len(classes) == 2 else None

    @property
    def is_rare(self) -> bool:
        return self.positive is not None and self.mean(self.positive.happened) < _RARE

    def events(self, names: Container[str | None]) -> Iterator[Event]:
        """Whether each of these classes is the label."""
        data = self.data
        wanted = np.flatnonzero([name in names for name in data.classes])
        for chunk in row_chunks(len(wanted), self.n, size=2**21):
            block = self.scored.take(wanted[chunk], 1).T.copy()  # a lone column is slow to gather
            for i, chances in zip(wanted[chunk], block, strict=True):
                yield Event(data.classes[i], chances, data.labels == i, data.groups, data.weights)

    @cached_property
    def class_counts(self) -> tuple[Count, Count]:
        """The worst class total, and the worst range of a class's probabilities."""
        if self.positive:  # the other class would say the same
            return least_likely([self.positive], 1)
        return least_likely(self.events(set(self.data.classes)), len(self.data.classes))

    def to_repair(self) -> tuple[Floats, Integers, tuple[str, ...]]:
        return self.log(self.data.probs), self.data.labels, self.data.classes

    def repaired(self, probs: Floats, logits: Floats | None = None) -> Self:
        return replace(self, data=replace(self.data, probs=probs, logits=logits, rounding=0.0))


Model = FullModel | TopModel


def model_of(name: str, data: Predictions | TopPredictions, bins: int, seed: int) -> Model:
    """The model of a file's rows, without those of weight 0."""
    if isinstance(data, TopPredictions):
        model: Model = TopModel(name, data, bins, seed, np.arange(len(data.correct)))
    else:  # the second class is of interest, unless the first is rare
        second = weighted_mean(data.labels, data.weights) <= 1 - _RARE
        model = FullModel(name, data, bins, seed, np.arange(len(data.labels)), int(second))
    return model if data.weights is None else model.subset(np.flatnonzero(data.weights))
