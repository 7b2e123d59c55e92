"""One model's predictions, and what is measured on them. Nothing is computed until it is used."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_softmax

from cpc import metrics, stats
from cpc._arrays import Floats, Integers, row_chunks
from cpc._sampling import Interval, mean_interval
from cpc.metrics._bins import top_label
from cpc.metrics._scores import brier_table, mean_score
from cpc.report._reader import Predictions, TopPredictions
from cpc.stats._counts import Count, Event, least_likely

_RARE = 0.2  # the share of rows under which one of two classes is called rare


class Model:
    """A top-1 file is held as a model of two outcomes, a wrong and a right prediction."""

    def __init__(self, name: str, data: Predictions | TopPredictions, bins: int, seed: int) -> None:
        self.name, self.data, self.bins, self.seed = name, data, bins, seed
        self.groups, self.classes = data.groups, data.classes
        self.is_top = isinstance(data, TopPredictions)
        self.logits, self.rounding = None, 0.0
        if isinstance(data, TopPredictions):
            self.confidence, self.correct = data.confidence, data.correct
            self.probs: Floats = np.column_stack([1 - data.confidence, data.confidence])
            self.labels = data.correct.astype(np.int64)
        else:
            self.probs, self.labels = data.probs, data.labels
            self.logits, self.rounding = data.logits, data.rounding
            self.confidence, self.correct = top_label(data.probs, data.labels)
        self.top, self.n = (self.confidence, self.correct), len(self.labels)
        # Of two classes, the report speaks of the second, unless the first is rare.
        self.of_interest = int(self.labels.mean() <= 1 - _RARE)
        self.n_groups = None if self.groups is None else int(self.groups.max()) + 1
        self.n_draws = min(max(50_000_000 // self.n, 999), 9_999)  # a draw costs a pass of the rows

    def subset(self, rows: Integers, name: str) -> "Model":
        arrays = (item for item in vars(self.data).items() if isinstance(item[1], np.ndarray))
        changes: dict[str, Any] = {key: array[rows] for key, array in arrays}
        if self.groups is not None:
            changes["groups"] = np.unique(self.groups[rows], return_inverse=True)[1]
        by = self.data.by and replace(self.data.by, index=self.data.by.index[rows])
        part = Model(name, replace(self.data, by=by, **changes), self.bins, self.seed)
        part.of_interest = self.of_interest
        return part

    def with_probs(self, probs: Floats, logits: Floats | None = None) -> "Model":
        """The same rows after a repair."""
        changes: dict[str, Any] = {"probs": probs, "logits": logits, "rounding": 0.0}
        changes = {"confidence": probs[:, 1]} if self.is_top else changes
        return Model(self.name, replace(self.data, **changes), self.bins, self.seed)

    @cached_property
    def impossible(self) -> Integers:
        """The rows whose label has probability 0."""
        return np.flatnonzero(self.probs[np.arange(self.n), self.labels] == 0)

    @cached_property
    def stand_in(self) -> float:
        """What a probability printed as 0.00 counts as, so that it alone condemns no model."""
        if not (self.rounding and self.impossible.size):
            return 0.0
        return min(self.rounding, self.impossible.size / int(np.count_nonzero(self.probs == 0)))

    @cached_property
    def scored(self) -> Floats:
        """The probabilities that the log scores and the tests use."""
        if not self.stand_in:
            return self.probs
        lifted = np.where(self.probs == 0, self.stand_in, self.probs)
        return np.asarray(lifted / lifted.sum(axis=1, keepdims=True))

    def log(self, probs: Floats) -> Floats:
        """The model's own logits if it has them, since softmax can underflow."""
        with np.errstate(divide="ignore"):
            return np.log(probs) if self.logits is None else self.logits

    def nll(self, minus: "Model | None" = None) -> Interval:
        mine, other = self.log(self.scored), minus.log(minus.scored) if minus else None
        return mean_score(lambda z: -log_softmax(z, 1), mine, self.labels, self.groups, minus=other)

    def brier(self, minus: "Model | None" = None) -> Interval:
        other = minus.probs if minus else None
        return mean_score(brier_table, self.probs, self.labels, self.groups, minus=other)

    @cached_property
    def reliability(self) -> metrics.Reliability:
        return metrics.Reliability(self.bins).update_top(*self.top)

    @cached_property
    def ece(self) -> metrics.ECEUncertainty:
        if self.n_groups == 1:  # a subgroup can lie inside one group
            return metrics.ECEUncertainty(self.reliability.ece, *[math.nan] * 4)
        return metrics.top_uncertainty(
            *self.top, bins=self.bins, groups=self.groups, seed=self.seed
        )

    def overconfidence(self) -> Interval:
        sure = self.confidence.astype(np.float64)
        return mean_interval(sure - self.correct, self.groups, lowest=sure - 1, highest=sure)

    @cached_property
    def true_model(self) -> stats.HypothesisTest | None:
        if self.is_top:
            return None
        return stats.true_model_test(
            self.scored, self.labels, groups=self.groups, n_draws=self.n_draws, seed=self.seed
        )

    @cached_property
    def positive(self) -> Event | None:
        if self.is_top or len(self.classes) > 2:
            return None
        i = self.of_interest
        return Event(self.classes[i], self.scored[:, i], self.labels == i, self.groups)

    @property
    def is_rare(self) -> bool:
        return self.positive is not None and self.positive.happened.mean() < _RARE

    def _class_events(self) -> Iterator[Event]:
        for columns in row_chunks(len(self.classes), self.n, size=2**21):
            block = self.scored[:, columns].copy().T.copy()  # a lone column is slow to gather
            for i, chances in enumerate(block, columns.start):
                yield Event(self.classes[i], chances, self.labels == i, self.groups)

    @cached_property
    def class_counts(self) -> tuple[Count, Count] | None:
        """The worst class total, and the worst range of a class's probabilities."""
        if isinstance(self.data, Predictions):
            if self.positive:  # the other class would say the same
                return least_likely([self.positive], 1)
            return least_likely(self._class_events(), len(self.classes))
        if self.data.predicted is None:
            return None
        events = []
        for i in np.unique(self.data.predicted):
            rows = np.flatnonzero(self.data.predicted == i)
            groups = None if self.groups is None else self.groups[rows]
            events.append(Event(self.classes[i], self.confidence[rows], self.correct[rows], groups))
        return least_likely(events, len(events))

    @cached_property
    def top_counts(self) -> tuple[Count, Count]:
        return least_likely([Event(None, *self.top, self.groups)], 1)
