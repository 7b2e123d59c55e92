"""Choosing a repair by cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Floats, Integers, check_groups, check_weights, row_chunks
from cpc._labels import check_same_rows, class_names, match_labels
from cpc._sampling import draw_folds, standard_error
from cpc.posthoc._calibrator import METHODS, Calibrator
from cpc.posthoc._copies import find_cases, refuse_oversampling
from cpc.posthoc._fit import fit_each
from cpc.posthoc._scores import read_scores
from cpc.posthoc._softmax import exp, log_softmax


def fit_calibrator(
    logits: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    classes: Sequence[Any] | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    probs: ArrayLike | None = None,
    method: str = "auto",
    groups: ArrayLike | None = None,
    seed: int = 0,
    masked: bool | None = None,
) -> Calibrator:
    """Fit a repair of a model's probabilities, on rows that the model was not trained on.

    Parameters
    ----------
    logits : array, tensor or DataFrame, shape (N, C)
        Logits, or the logarithms of probabilities. Probabilities are refused.
    labels : array or tensor, shape (N,)
        True classes: their names, or their columns from 0 to C - 1.
    classes : sequence, optional
        The class of each column. A DataFrame's columns give it by default.
    sample_weight : array, shape (N,), optional
        Sampling weights: how much of the population each row stands for, on any scale.
    probs : array, tensor or DataFrame, shape (N, C)
        Probabilities, in place of ``logits``.
    method : str
        ``"temperature"``, ``"gaps"``, ``"classes"`` (with two, Platt scaling), ``"gaps+classes"``,
        ``"isotonic"`` (two classes) or ``"none"``. ``"auto"`` cross-validates them all, and takes
        the simplest whose NLL is close to the best. Rows that cannot support a method get a
        simpler one, and the result's ``limited_by`` says why.
    groups : array, shape (N,), optional
        Rows that belong together, such as one patient's. A fold holds whole groups.
    seed : int
        Draws the folds.
    masked : bool, optional
        Whether -inf marks a class that cannot occur, and so keeps a probability of 0. By default
        it does, unless a label has it or the rows are probabilities or their logarithms. Then it
        is a zero that may come true, and gets a small probability.

    Examples
    --------
    >>> probs, labels = [[0.8, 0.2]] * 1000, ["legit"] * 900 + ["fraud"] * 100
    >>> fit = fit_calibrator(probs=probs, labels=labels, classes=["legit", "fraud"])
    >>> fit.classes, fit.apply(probs=[[0.8, 0.2]]).round(1)
    (('legit', 'fraud'), array([[0.9, 0.1]]))
    """
    given, matrix = read_scores(logits, probs)
    if labels is None:
        raise TypeError("labels is missing; pass the true class of each row")
    named = {"probs" if logits is None else "logits": given}
    check_same_rows(**named, labels=labels, sample_weight=sample_weight, groups=groups)
    return Fitting(
        matrix,
        match_labels(labels, given, classes=classes),
        groups=None if groups is None else check_groups(groups, len(matrix)),
        weights=check_weights(sample_weight, len(matrix)),
        masked=masked,
        classes=class_names(given, classes, labels),
        seed=seed,
    ).fit(method)


class Fitting:
    """Checked rows, with their folds. ``counted`` says that equal rows are separate cases."""

    def __init__(
        self,
        logits: Floats,
        labels: Integers,
        *,
        groups: Integers | None = None,
        weights: Floats | None = None,
        counted: bool = False,
        masked: bool | None = None,
        classes: Sequence[str] | None = None,
        seed: int = 0,
    ) -> None:
        self._given, self._classes = logits, None if classes is None else tuple(classes)
        used = np.arange(len(labels)) if weights is None else np.flatnonzero(weights)
        came_true = used[np.isneginf(logits[used, labels[used]])]
        if masked and came_true.size:
            raise ValueError(
                f"the label of row {came_true[0]} is a masked class; drop that row, or pass "
                "masked=False if -inf is the logarithm of an estimate of 0"
            )
        if len(used) < len(labels):
            logits, labels = logits[used], labels[used]
        groups = None if groups is None else np.unique(groups[used], return_inverse=True)[1]
        cases = np.arange(len(used)) if counted else find_cases(logits, labels, groups)
        if weights is None:
            refuse_oversampling(cases, labels)
        # Copies become one row, with the weight of them all.
        first = np.unique(cases, return_index=True)[1]
        each = np.ones(len(used)) if weights is None else weights[used] / weights.max()
        totals = np.bincount(cases, each).astype(float)
        self._logits = logits if len(first) == len(logits) else logits[first]
        self._labels = labels[first]
        self._weights = _as_evidence(totals, self._logits, self._labels)
        self._groups = np.arange(len(first)) if groups is None else groups[first]
        # Not stratified: folds that share their class counts would flatter the class terms.
        self._folds = draw_folds(self._groups, seed)
        self.folds = np.zeros(len(self._given), np.int64)
        self.folds[used] = self._folds[cases]
        self._came_true = bool(came_true.size)
        if masked is None:
            masked = not self._came_true and not _are_log_probs(logits)
        self._zero = 0.0 if masked else 0.5 / (max(self._weights.sum(), 1) * logits.shape[1])

    def fit(self, method: str = "auto") -> Calibrator:
        """Fit the method to all the rows."""
        n_classes = self._logits.shape[1]
        methods = [name for name in METHODS if name != "isotonic" or n_classes == 2]
        if method not in (allowed := ["auto", *methods]):
            raise ValueError(
                f"with {n_classes} classes, method must be one of {allowed}, got {method!r}"
            )
        scores: dict[str, float] = {}
        if method == "auto":
            method, scores = self._choose(methods[1:] if self._came_true else methods)
        return replace(next(self._fit([method], slice(None))), scores=scores, classes=self._classes)

    def out_of_fold(self, method: str) -> Floats:
        """Each row's probabilities after the method, fitted to the other folds."""
        probs = np.empty_like(self._given)
        for fold in np.unique(self.folds):
            fit = next(self._fit([method], self._folds != fold))
            probs[self.folds == fold] = fit._probs(self._given[self.folds == fold])
        return probs

    def _fit(self, methods: list[str], rows: Any) -> Iterator[Calibrator]:
        logits, labels, weights = self._logits[rows], self._labels[rows], self._weights[rows]
        return fit_each(methods, logits, labels, weights, float(self._zero))

    def _choose(self, methods: list[str]) -> tuple[str, dict[str, float]]:
        """The simplest method that comes close to the best, and every method's score."""
        logits, labels, groups, folds = self._logits, self._labels, self._groups, self._folds
        if (n_groups := groups.max() + 1) == 1:
            raise ValueError("one row, or one group, cannot be cross-validated; pass more")
        used = [0] if logits.size > 5e6 and n_groups >= 10_000 else np.unique(folds)
        losses = np.zeros((len(methods), len(labels)))
        for held in (folds == fold for fold in used):
            for i, fit in enumerate(self._fit(methods, ~held)):
                own = fit._probs(logits[held])[np.arange(held.sum()), labels[held]]
                losses[i, held] = 0.0 - np.log(own, dtype=np.float64)
        scored = np.isin(folds, used)
        losses, weights = losses[:, scored], self._weights[scored]
        means = losses @ weights / weights.sum()
        excess = losses - losses[means.argmin()]
        # Close is within a standard error, and within 2 in the NLL summed over one row a group.
        errors = [standard_error(rows, groups[scored], weights)[0] for rows in excess]
        margins = np.minimum(np.multiply(errors, weights.mean()), 2 * len(labels) / n_groups)
        close = excess @ weights <= margins
        return methods[close.argmax()], dict(zip(methods, means.tolist(), strict=True))


def _as_evidence(weights: Floats, logits: Floats, labels: Integers) -> Floats:
    """The weights, scaled so that the weighted loss holds as much evidence as the rows do.

    On this scale a fit's sandwich variance is about the variance that its loss implies. It is
    Kish's effective size, except that a row counts by its squared residual. So heavy rows whose
    labels the model or the class shares foretell, such as a study's controls, cost little.
    """
    if np.ptp(weights) == 0:
        return np.ones(len(weights))
    shares = np.bincount(labels, weights) / weights.sum()
    own = [
        exp(log_softmax(logits[rows]))[np.arange(len(labels[rows])), labels[rows]]
        for rows in row_chunks(*logits.shape)
    ]
    squares = (1 - np.maximum(np.concatenate(own), shares[labels])) ** 2 + 1e-15
    return np.asarray(weights * (weights @ squares) / (weights**2 @ squares))


def _are_log_probs(logits: Floats) -> bool:
    """Whether every row's exponentials sum to 1, as nearly as rounded probabilities do."""
    sums = (np.exp(logits[rows].clip(None, 1)).sum(axis=1) for rows in row_chunks(*logits.shape))
    return all((abs(total - 1) < 0.1).all() for total in sums)
