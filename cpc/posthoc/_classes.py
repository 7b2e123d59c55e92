"""Class terms: each class gets an offset, a slope, and a weight on every other class."""

import numpy as np

from cpc._arrays import Floats, Integers, row_chunks
from cpc.posthoc._softmax import exp, log_softmax, minimise

_FLOOR = -7
_MOST_MIXED = 200  # with more classes, the C² weights on other classes are left out


def _features(logits: Floats) -> Floats:
    floored = np.maximum(log_softmax(logits), _FLOOR)
    return np.asarray(floored - floored.mean(axis=1, keepdims=True))


def _precision(usual: float, gradient: Floats, curvature: Floats) -> float:
    """The prior precision near the usual one under which these gradients are most likely."""
    moves = np.linspace(-6, 3, 19)
    tried = usual * np.exp(moves[:, None])
    evidence = (gradient**2 / (curvature + tried) - np.log1p(curvature / tried)).sum(axis=1)
    return float(tried[np.argmax(evidence - moves**2), 0])


def fit(logits: Floats, labels: Integers, weights: Floats) -> Floats:
    """A row of offsets, and below it the matrix of weights or its diagonal alone."""
    n = logits.shape[1]
    mixed = 2 < n <= _MOST_MIXED
    column = weights.astype(logits.dtype)[:, None]
    chunks = [
        (logits[r], _features(logits[r]), labels[r], column[r]) for r in row_chunks(*logits.shape)
    ]
    # 0 for an offset, 1 for a class's own slope, 2 for its weight on another class.
    kinds = np.vstack([np.zeros(n), 2 - np.eye(n) if mixed else np.ones(n)])

    def sums(features: Floats, values: Floats) -> Floats:
        products = features.T @ values if mixed else np.einsum("nc,nc->c", features, values)
        return np.vstack([values.sum(axis=0), products])

    first, second = np.zeros((2, *kinds.shape))
    for chunk, features, _, weight in chunks:
        variance = weight * ((probs := exp(log_softmax(chunk))) * (1 - probs) + 1e-9)
        first += sums(features, variance)
        second += sums(features**2, variance)
    # Measuring each feature from its weighted mean makes the weights independent of the offsets.
    means = first / first[0] * (kinds > 0)
    curvature = np.maximum(second - first * means, 0)

    def terms(x: Floats) -> Floats:
        """The last parameter is a slope that all classes share."""
        table: Floats = x[:-1].reshape(kinds.shape) + x[-1] * (kinds == 1)
        table[0] -= (table * means).sum(axis=0)
        return table

    def loss(x: Floats) -> tuple[float, Floats]:
        value, gradient, table = 0.0, np.zeros(kinds.shape), terms(x).astype(logits.dtype)
        for chunk, features, own, weight in chunks:
            log_probs = log_softmax(chunk + _shift(features, table))
            at_label, residual = (np.arange(len(own)), own), exp(log_probs)
            residual[at_label] -= 1
            residual *= weight
            value -= (weight[:, 0] * log_probs[at_label]).sum(dtype=np.float64)
            gradient += sums(features, residual)
        gradient -= means * gradient[0]
        return value, np.append(gradient, gradient[kinds == 1].sum())

    start = loss(np.zeros(kinds.size + 1))[1][:-1].reshape(kinds.shape)
    precision = np.zeros(kinds.shape)
    for kind, usual in enumerate([2 * n, 2 * n, 2 * n * (n - 1)]):
        precision[kinds == kind] = _precision(usual, start[kinds == kind], curvature[kinds == kind])
    # A shifted prior can make the temperature flatten the logits, which the shared slope undoes.
    shared = curvature[kinds == 1].sum()
    loose = np.clip(shared / first[0].sum(), 1e-4, 1)
    return terms(minimise(loss, np.append(precision, loose), np.append(curvature, shared)))


def _shift(features: Floats, terms: Floats) -> Floats:
    return np.asarray(terms[0] + (features * terms[1] if len(terms) == 2 else features @ terms[1:]))


def apply(logits: Floats, terms: Floats) -> Floats:
    return logits + _shift(_features(logits), terms)


def is_valid(terms: Floats, n_classes: int) -> bool:
    return terms.shape == (n_classes + 1 if 2 < n_classes <= _MOST_MIXED else 2, n_classes)
