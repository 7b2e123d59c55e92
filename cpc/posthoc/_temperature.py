"""Temperature scaling: one number divides every logit."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Floats, Integers, check_weights, row_chunks
from cpc._labels import check_same_rows, match_labels
from cpc._printing import Printable
from cpc.posthoc._scores import read_scores

_PILOT_ROWS = 2_000
_MAX_STEPS = 200


@dataclass(frozen=True)
class TemperatureFit(Printable):
    """The result of :func:`fit_temperature`."""

    #: The positive number to divide the logits by; 1 if there is no optimum.
    temperature: float
    #: Whether the temperature minimises the negative log-likelihood.
    converged: bool
    #: Why there is no optimum; empty if there is one.
    reason: str = ""

    def apply(self, logits: ArrayLike | None = None, *, probs: ArrayLike | None = None) -> Floats:
        """Return softmax(logits / temperature), shape (N, C): float64 if they are, else float32."""
        matrix = read_scores(logits, probs)[1]
        scaled = np.empty(matrix.shape, matrix.dtype)
        for rows in row_chunks(*matrix.shape):
            chunk = matrix[rows].astype(np.float64)
            with np.errstate(over="ignore"):
                weights = np.exp((chunk - chunk.max(axis=1, keepdims=True)) / self.temperature)
            scaled[rows] = weights / weights.sum(axis=1, keepdims=True)
        return scaled

    def __str__(self) -> str:
        if self.converged:
            return f"Temperature {self.temperature:.4g}"
        return f"No best temperature, so it stays at {self.temperature:g}: {self.reason}"


def fit_temperature(
    logits: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    *,
    probs: ArrayLike | None = None,
    classes: Sequence[Any] | None = None,
    sample_weight: ArrayLike | None = None,
) -> TemperatureFit:
    """Find the T > 0 for which softmax(logits / T) has the least negative log-likelihood.

    This is the temperature scaling of Guo et al. (2017). Fit it on rows that the model was not
    trained on. The loss is convex in 1 / T, so Newton's method inside a bracket finds the
    optimum, to about five digits and at any scale of the logits. Where none exists, the result
    has ``converged=False``, a temperature of 1 and the ``reason``, which is also given as a
    ``RuntimeWarning``.

    The arguments are those of :func:`fit_calibrator`, but a class whose logit is -inf is always
    treated as absent. That function's ``method="temperature"`` finds the same T, except that it
    holds back on rows with few mistakes or missing classes.

    Examples
    --------
    >>> logits = [[2 * math.log(4), 0, 0]] * 6
    >>> fit = fit_temperature(logits, [0, 0, 0, 0, 1, 2])
    >>> print(fit)
    Temperature 2
    >>> fit.apply(logits)[0].round(3)
    array([0.667, 0.167, 0.167])
    """
    given, matrix = read_scores(logits, probs)
    if labels is None:
        raise TypeError("labels is missing; pass the true class of each row")
    named = {"probs" if logits is None else "logits": given}
    check_same_rows(**named, labels=labels, sample_weight=sample_weight)
    targets = match_labels(labels, given, classes=classes)
    weights = check_weights(sample_weight, len(matrix))
    loss = _Loss(matrix, targets, np.ones(len(matrix)) if weights is None else weights)
    if reason := loss.why_no_optimum():
        warnings.warn(f"no best temperature: {reason}", RuntimeWarning, stacklevel=2)
        return TemperatureFit(1.0, False, reason)
    return TemperatureFit(1 / loss.minimise(), True)


class _Loss:
    """The negative log-likelihood as a function of the inverse temperature b."""

    def __init__(self, logits: Floats, labels: Integers, weights: Floats) -> None:
        self.logits, self.labels, self.top = logits, labels, logits.max(axis=1)
        self.shares = weights / weights.sum()
        #: How far each label's logit lies below the top of its row.
        self.deficit = self.top.astype(np.float64) - logits[np.arange(len(labels)), labels]
        self.deficit[weights == 0] = 0

    def why_no_optimum(self) -> str:
        """The slope rises with b, so there is an optimum exactly if it changes sign."""
        if np.isinf(self.deficit).any():
            return (
                f"the label of row {np.argmax(self.deficit)} has a logit of -inf, so the loss is "
                "infinite at every temperature; drop that row or unmask its class"
            )
        spread = self._spread()
        if not spread:
            return "each row's logits are equal, so the temperature changes nothing"
        if not self.deficit.any():
            return (
                "every row is classified correctly, so the loss keeps falling as the temperature "
                "goes to 0; fit on more rows that the model was not trained on"
            )
        if self.shares @ self.deficit >= spread * (1 - 8 * np.finfo(self.logits.dtype).eps):
            return (
                "the labels' logits are no higher than the average logit, so the loss keeps "
                "falling as the temperature grows; check that the labels match the rows and columns"
            )
        return ""

    def _spread(self) -> float:
        """The mean distance from the top of a row to the average of its finite logits."""
        total = 0.0
        ones = np.ones(self.logits.shape[1], self.logits.dtype)
        for rows in row_chunks(*self.logits.shape):
            with np.errstate(over="ignore"):
                below = self.top[rows, None] - self.logits[rows]
                means = below @ ones / len(ones)
                if not np.isfinite(means).all():
                    means = below.mean(axis=1, dtype=np.float64, where=np.isfinite(below))
                total += float(self.shares[rows] @ means)
        return total

    def _mean_and_variance(self, b: float) -> tuple[float, float]:
        """The moments of b (top - logit) under softmax(b logits), averaged over the rows."""
        mean, variance = 0.0, 0.0
        dtype = self.logits.dtype
        ones = np.ones(self.logits.shape[1], dtype)
        # The floor hides -inf, and keeps exp clear of subnormal numbers, which are very slow.
        floor = 0.8 * math.log(np.finfo(dtype).tiny)
        for rows in row_chunks(*self.logits.shape, size=2**15):
            with np.errstate(over="ignore"):
                scaled = self.logits[rows] - self.top[rows, None]
                scaled *= min(b, float(np.finfo(dtype).max))
            if scaled.min() < floor:
                np.maximum(scaled, floor, out=scaled)
            weights = np.exp(scaled)
            total = (weights @ ones).astype(np.float64)
            weights *= scaled
            first = weights @ ones / total
            weights *= scaled
            mean -= self.shares[rows] @ first
            variance += self.shares[rows] @ (weights @ ones / total - first**2)
        return mean, variance

    def _first_guess(self) -> float:
        if (step := len(self.logits) // _PILOT_ROWS) > 2 and self.shares[::step].any():
            pilot = _Loss(self.logits[::step], self.labels[::step], self.shares[::step])
            if not pilot.why_no_optimum():
                return pilot.minimise()
        return float(1 / self.deficit[self.deficit > 0].mean())

    def minimise(self) -> float:
        """Solve E[top - logit] = mean deficit, the condition for zero slope, for ln b."""
        target = float(self.shares @ self.deficit)
        low, high, reach = -math.inf, math.inf, 1.0
        point = math.log(self._first_guess())
        for _ in range(_MAX_STEPS):
            b = math.exp(point)
            mean, variance = self._mean_and_variance(b)
            # In logarithms the equation is nearly linear, so Newton's steps go far.
            excess = math.log(max(mean, 1e-300)) - point - math.log(target)
            low, high = (point, high) if excess > 0 else (low, point)
            step = excess * mean / variance if variance > 0 else math.copysign(math.inf, excess)
            if abs(step) < 1e-4:  # convergence is quadratic: what remains is near its square
                return math.exp(point + step)
            if high - low < 1e-7:
                return b
            point += max(-reach, min(step, reach))
            reach = min(2 * reach, 16)
            if not low < point < high:
                point = (low + high) / 2
        raise ArithmeticError("the logits span too many orders of magnitude; rescale them")


def fit(logits: Floats, labels: Integers, weights: Floats) -> Floats:
    """The best temperature. Without one: 1 if no row is wrong, else one that flattens the rows."""
    loss = _Loss(logits, labels, weights)
    fallback = 10 * (loss.shares @ loss.deficit) or 1.0
    return np.array([fallback if loss.why_no_optimum() else 1 / loss.minimise()])


def apply(logits: Floats, temperature: Floats) -> Floats:
    """Scale, with each row's top at 0 and a finite bottom, which spares later steps from -inf."""
    with np.errstate(over="ignore"):
        scaled: Floats = (logits - logits.max(axis=1, keepdims=True)) / temperature
    return scaled.clip(-1e4, 0)


def is_valid(temperature: Floats, n_classes: int) -> bool:
    return temperature.shape == (1,) and temperature[0] > 0
