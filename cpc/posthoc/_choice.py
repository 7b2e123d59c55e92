"""Fitting a repair, and choosing one by cross-validation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import (
    Floats,
    Integers,
    check_groups,
    check_labels,
    check_logits,
    row_chunks,
    warn_of_probs,
)
from cpc._sampling import draw_folds, standard_error
from cpc.metrics._scores import nll_rows
from cpc.posthoc._calibrator import METHODS, STEPS, Calibrator, run_steps, step_names


def fit_calibrator(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    method: str = "auto",
    groups: ArrayLike | None = None,
    seed: int = 0,
    masked: bool | None = None,
) -> Calibrator:
    """Fit a repair of a model's probabilities, on rows that the model was not trained on.

    Parameters
    ----------
    logits : array or tensor, shape (N, C)
        Logits, or the logarithms of probabilities.
    labels : array or tensor, shape (N,)
        True classes, from 0 to C - 1.
    method : str
        ``"temperature"``, ``"gaps"``, ``"classes"`` (with two, Platt scaling), ``"gaps+classes"``,
        ``"isotonic"`` (two classes) or ``"none"``. ``"auto"`` cross-validates them all, and takes
        the simplest whose NLL is close to the best.
    groups : array, shape (N,), optional
        Rows that belong together, such as one patient's. A fold holds whole groups.
    seed : int
        Draws the folds.
    masked : bool, optional
        Whether -inf marks a class that cannot occur, and so keeps a probability of 0. By default
        it does, unless a label has it or the rows are the logarithms of probabilities. Then it
        is a zero that may come true, and gets a small probability.

    Examples
    --------
    >>> logits, labels = [[0.0, 0.0]] * 1000, [0] * 900 + [1] * 100
    >>> fit = fit_calibrator(logits, labels)
    >>> fit.method, fit.apply([[0.0, 0.0]]).round(1)
    ('classes', array([[0.9, 0.1]]))
    """
    matrix = check_logits(logits)
    n_rows, n_classes = matrix.shape
    targets = check_labels(labels, n_rows, n_classes)
    codes = np.arange(n_rows) if groups is None else check_groups(groups, n_rows)
    warn_of_probs(matrix)
    methods = [name for name in METHODS if name != "isotonic" or n_classes == 2]
    if method not in ["auto", *methods]:
        raise ValueError(
            f"with {n_classes} classes, method must be one of {['auto', *methods]}, got {method!r}"
        )
    came_true = np.isneginf(matrix[np.arange(n_rows), targets])
    if masked and came_true.any():
        raise ValueError(
            f"the label of row {came_true.argmax()} is a masked class; drop that row, or pass "
            "masked=False if -inf is the logarithm of an estimate of 0"
        )
    if masked is None:
        masked = not came_true.any() and not _are_log_probs(matrix)
    scores: dict[str, float] = {}
    if method == "auto":
        tried = methods[1:] if came_true.any() else methods
        method, scores = _choose(tried, matrix, targets, codes, masked, seed)
    fit = next(_fit_each([method], matrix, targets, masked))
    return replace(fit, scores=scores, _caution=_caution(fit, matrix, targets))


def _caution(fit: Calibrator, logits: Floats, labels: Integers) -> str:
    """A fault of the fitting rows that every fold shares, so that no score can show it."""
    if fit.method != "none" and (logits.argmax(axis=1) == labels).all():
        return "every row was right, so it may be too bold; fit on more rows, unseen in training"
    unseen = np.setdiff1d(np.arange(fit.n_classes), labels)
    if fit.can_change_predictions and unseen.size:
        return f"class {unseen[0]} was never the label, so it is taken to be rare; check the rows"
    return ""


def _are_log_probs(logits: Floats) -> bool:
    """Whether every row's exponentials sum to 1, as nearly as rounded probabilities do."""
    sums = (np.exp(logits[rows].clip(None, 1)).sum(axis=1) for rows in row_chunks(*logits.shape))
    return all((abs(total - 1) < 0.1).all() for total in sums)


def _fit_each(
    methods: list[str], logits: Floats, labels: Integers, masked: bool
) -> Iterator[Calibrator]:
    """Fit each method. Steps with which several begin are fitted once."""
    fitted: dict[tuple[str, ...], Floats | None] = {}
    for method in methods:
        steps: dict[str, Floats] = {}
        for name in step_names(method, logits.shape[1]):
            if (chain := (*steps, name)) not in fitted:
                inputs = _after(steps, logits) if steps else logits
                fitted[chain] = STEPS[name].fit(inputs, labels)
            if (parameters := fitted[chain]) is not None:
                steps[name] = parameters
        yield Calibrator(method, logits.shape[1], steps, 0.0 if masked else 0.5 / logits.size)


def _after(steps: dict[str, Floats], logits: Floats) -> Floats:
    result = np.empty(logits.shape, np.float32)
    for rows in row_chunks(*logits.shape):
        result[rows] = run_steps(steps, logits[rows])
    return result


def _choose(
    methods: list[str], logits: Floats, labels: Integers, groups: Integers, masked: bool, seed: int
) -> tuple[str, dict[str, float]]:
    """The simplest method that comes close to the best, and every method's score."""
    if (n_groups := groups.max() + 1) == 1:
        raise ValueError("logits has one row, which cannot be cross-validated; pass more")
    # Not stratified: folds that share their class counts would flatter the class terms.
    folds = draw_folds(groups, seed)
    used = [0] if logits.size > 5e6 and n_groups >= 10_000 else np.unique(folds)
    losses = np.zeros((len(methods), len(labels)))
    for held in (folds == fold for fold in used):
        for i, fit in enumerate(_fit_each(methods, logits[~held], labels[~held], masked)):
            losses[i, held] = nll_rows(fit._probs(logits[held]), labels[held])
    scored = np.isin(folds, used)
    means = losses[:, scored].mean(axis=1)
    excess = (losses - losses[means.argmin()])[:, scored]
    # Close is within a standard error, and within 2 in the NLL summed over one row a group.
    errors = [standard_error(rows, groups[scored])[0] for rows in excess]
    close = excess.sum(axis=1) <= np.minimum(errors, 2 * len(labels) / n_groups)
    return methods[close.argmax()], dict(zip(methods, means.tolist(), strict=True))
