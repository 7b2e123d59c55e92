"""The repair as a scikit-learn classifier, and our metrics as scorers."""

from collections.abc import Callable, Iterable
from hashlib import blake2b
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import PredefinedSplit, check_cv
from sklearn.utils import check_array, get_tags, indexable
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter

from cpc import metrics
from cpc._arrays import Floats, Integers, check_count, check_groups, check_logits, check_weights
from cpc._labels import check_same_rows
from cpc.posthoc._choice import Fitting
from cpc.posthoc._copies import refuse_oversampling

__all__ = ["RepairedClassifier", "scorer"]

_ERRORS = ["ece", "ace", "mce", "smooth_ece", "classwise_ece", "pairwise_ece"]
_METRICS = [*_ERRORS, "nll", "brier", "aurc", "accuracy"]


class RepairedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose probabilities are repaired by :func:`cpc.posthoc.fit_calibrator`.

    The repair is fitted to out-of-fold predictions, and the estimator then to all the rows.

    Parameters
    ----------
    estimator : classifier
        It needs ``predict_proba`` or ``decision_function``. One in a ``FrozenEstimator`` is not
        fitted again, so the rows given to ``fit`` must be new to it.
    method : str
        As for ``fit_calibrator``.
    cv : int, splitter or list of splits
        The folds of the out-of-fold predictions. A number gives stratified folds or, with
        ``groups``, folds of whole groups.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator.
    calibrator_ : cpc.posthoc.Calibrator
        The repair, which can be saved and applied without scikit-learn.
    classes_ : array, shape (C,)
        The class of each column.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> x, y = load_breast_cancer(return_X_y=True)
    >>> model = RepairedClassifier(GaussianNB(), method="temperature").fit(x[::2], y[::2])
    >>> nll = scorer("nll")
    >>> nll(model, x[1::2], y[1::2]) > nll(model.estimator_, x[1::2], y[1::2])
    True
    """

    # With metadata routing on, a search hands these over without being asked.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    def __init__(self, estimator: Any, method: str = "auto", cv: Any = 5) -> None:
        self.estimator, self.method, self.cv = estimator, method, cv

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit both. The weights go to the repair, and to an estimator whose ``fit`` takes them."""
        check_same_rows(X=X, y=y, sample_weight=sample_weight, groups=groups)
        target = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None)
        check_classification_targets(target)
        X, target = indexable(X, target)
        weights = check_weights(sample_weight, len(target))
        copies = _find_copies(X, target)
        codes = copies if groups is None else check_groups(groups, len(target))
        self.estimator_ = self._fitted(X, target, weights)
        self.classes_ = np.asarray(self.estimator_.classes_)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class; pass rows of at least two")
        _check_decisions(self.estimator_, X)
        labels = _columns(target, self.classes_)
        if copies is not None and weights is None:
            refuse_oversampling(copies, labels)
        if isinstance(self.estimator, FrozenEstimator):
            rows, logits = np.arange(len(labels)), _logits(self.estimator_, X)
        else:
            splits = _splits(self.cv, X, labels, groups, codes)
            rows, logits = self._out_of_fold(X, target, weights, splits)
        # Copies with equal predictions become one row, with the weight of them all.
        cases = rows if copies is None else copies[rows]
        keys = np.column_stack([cases, labels[rows], logits.round(6)])
        _, first, merged = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        self.calibrator_ = Fitting(
            logits[first],
            labels[rows[first]],
            groups=rows[first] if codes is None else codes[rows[first]],
            weights=np.bincount(merged.ravel(), None if weights is None else weights[rows]) * 1.0,
            counted=True,
            masked=False,
            classes=list(map(str, self.classes_)),
        ).fit(self.method)
        return self

    @property
    def n_features_in_(self) -> Any:
        """That of the fitted estimator."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """Those of the fitted estimator."""
        return self.estimator_.feature_names_in_

    def predict_proba(self, X: Any) -> Floats:
        """Return the repaired probabilities, with a column for each of ``classes_``."""
        check_is_fitted(self, "calibrator_")
        return self.calibrator_._probs(_logits(self.estimator_, X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class after the repair."""
        columns = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[columns])

    def _fitted(self, X: Any, y: NDArray[Any], weights: Floats | None) -> Any:
        if isinstance(self.estimator, FrozenEstimator):
            return self.estimator
        weighted = weights is not None and has_fit_parameter(self.estimator, "sample_weight")
        return clone(self.estimator).fit(X, y, **({"sample_weight": weights} if weighted else {}))

    def _out_of_fold(
        self, X: Any, y: NDArray[Any], weights: Floats | None, splits: Iterable[Any]
    ) -> tuple[Integers, Floats]:
        """The held-out rows, and their logits from a model that did not see them."""
        rows, parts = [], []
        for train, test in splits:
            part = None if weights is None else weights[train]
            model = self._fitted(_safe_split(self.estimator, X, y, train)[0], y[train], part)
            # The final model will know every class, so a row of one that this lacks shows nothing.
            if (test := np.asarray(test)[np.isin(y[test], model.classes_)]).size:
                logits = np.full((len(test), len(self.classes_)), -np.inf)
                known = _columns(model.classes_, self.classes_)
                logits[:, known] = _logits(model, _safe_split(model, X, y, test, train)[0])
                rows.append(test)
                parts.append(logits)
        if not rows:
            raise ValueError("no class occurs in two folds; pass more rows, or another cv")
        return np.concatenate(rows), np.concatenate(parts)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags, tags.non_deterministic = inner.input_tags, inner.non_deterministic
        tags.classifier_tags.poor_score = getattr(inner.classifier_tags, "poor_score", False)
        return tags


def _splits(cv: Any, X: Any, labels: Integers, groups: Any, units: Integers | None) -> Any:
    """A splitter gets the user's ``groups``. Our own folds keep each of ``units`` whole."""
    if isinstance(cv, Integral):
        n_folds = check_count(int(cv), "cv", least=2)
        if units is not None:  # deal them to the folds, class by class
            first = np.unique(units, return_index=True)[1]
            turn = np.argsort(np.argsort(labels[first], kind="stable"))
            return PredefinedSplit(turn[units] % n_folds).split()
        cv = min(n_folds, max(2, np.bincount(labels).max()))
    return check_cv(cv, labels, classifier=True).split(X, labels, groups)


def _logits(model: Any, X: Any) -> Floats:
    if hasattr(model, "predict_proba"):
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(model.predict_proba(X), dtype=float))
    if not hasattr(model, "decision_function"):
        raise TypeError(f"{model!r} has neither predict_proba nor decision_function")
    scores = np.asarray(model.decision_function(X), float)
    return check_logits(np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores)


def _check_decisions(model: Any, X: Any) -> None:
    """Scores for pairs of classes would pass for logits: three classes have three pairs."""
    if hasattr(model, "predict_proba"):
        return
    top = _logits(model, X).argmax(axis=1)
    if np.mean(top == _columns(model.predict(X), model.classes_)) < 0.75:
        raise ValueError(
            "the estimator's decision_function does not give one score for each class; "
            "for a support vector machine, set decision_function_shape='ovr'"
        )


def _columns(y: NDArray[Any], classes: NDArray[Any]) -> Integers:
    column = {name: i for i, name in enumerate(classes.tolist())}
    try:
        return np.array([column[name] for name in y.tolist()], np.int64)
    except KeyError as error:
        raise ValueError(
            f"y holds {error}, which is not among the estimator's classes_; drop those rows"
        ) from None


def _find_copies(X: Any, y: NDArray[Any]) -> Integers | None:
    """Number the distinct rows, if some are copies, whose labels a model could simply recall.

    Equal inputs are not copies if there are few distinct ones, or if their labels often differ.
    """
    if issparse(X):
        rows = (row.indices.tobytes() + row.data.tobytes() for row in X)
    elif (table := np.asarray(X, object if isinstance(X, list) else None)).dtype.kind == "O":
        rows = (repr(row).encode() for row in table.tolist())
    else:
        rows = (row.tobytes() for row in table)
    keys = [blake2b(row, digest_size=16).digest() for row in rows]
    _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
    repeats, differing = len(y) - len(first), (y != y[first[copies]]).sum()
    return None if len(first) < max(10, len(y) / 50) or differing >= repeats / 100 else copies


def scorer(name: str, **options: Any) -> Callable[..., float]:
    """Return a metric of :mod:`cpc.metrics` as a ``scoring`` for searches and ``cross_val_score``.

    ``name`` is one of ``"ece"``, ``"ace"``, ``"mce"``, ``"smooth_ece"``, ``"classwise_ece"``,
    ``"pairwise_ece"``, ``"nll"``, ``"brier"``, ``"aurc"`` and ``"accuracy"``, and ``options`` go
    to it. Higher is better for scikit-learn, so all but the accuracy are negated.
    """
    if name not in _METRICS:
        raise ValueError(f"name must be one of {_METRICS}, got {name!r}")
    return _Scorer(name, options)


class _Scorer(BaseEstimator):  # type: ignore[misc]
    """``make_scorer`` would hide the estimator's classes, some of which a fold may lack."""

    __metadata_request__score: ClassVar = {"estimator": UNUSED, "sample_weight": True}

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.name, self.options = name, options

    def score(
        self, estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        target, classes = column_or_1d(y), np.asarray(estimator.classes_)
        unknown = np.setdiff1d(target, classes)  # these have a probability of 0
        probs = np.pad(estimator.predict_proba(X), [(0, 0), (0, len(unknown))])
        labels = _columns(target, np.concatenate([classes, unknown]))
        metric = getattr(metrics, self.name)
        value = float(metric(probs, labels, sample_weight=sample_weight, **self.options))
        return value if self.name == "accuracy" else -value

    __call__ = score

    def _accept_sample_weight(self) -> bool:
        """A search with several scorers asks this of each."""
        return True
