"""Smoothing, for a model whose zeros come true: add a constant to every probability."""

import numpy as np

from cpc._arrays import Floats, Integers
from cpc.posthoc import _temperature
from cpc.posthoc._softmax import log_softmax

_SUSPECT = 100  # a label this far below its row's top may be a zero in all but name
LEAST_GAIN = 4  # in the summed NLL; chance alone seldom gives as much


def fit(logits: Floats, labels: Integers, weights: Floats) -> Floats | None:
    """The logarithm of the constant that does best before a temperature, if it is needed."""
    from scipy.optimize import minimize_scalar

    deficit = logits.max(axis=1) - logits[np.arange(len(labels)), labels]
    if deficit.max() < _SUSPECT:
        return None
    rows = np.union1d(np.arange(0, len(labels), 1 + logits.size // 2**21), deficit.argmax())
    log_probs, labels, weights = log_softmax(logits[rows]), labels[rows], weights[rows]

    def loss(smooth: Floats) -> float:
        scaled = log_softmax(_temperature.apply(smooth, _temperature.fit(smooth, labels, weights)))
        return -float(scaled[np.arange(len(labels)), labels] @ weights)

    best = minimize_scalar(
        lambda depth: loss(np.logaddexp(log_probs, -float(np.exp(depth)))),
        bounds=(0, 6.5),
        options={"xatol": 0.03},
    )
    needed = deficit.max() > 1e30 or best.fun < loss(log_probs) - LEAST_GAIN
    return -np.exp([best.x]) if needed else None


def apply(logits: Floats, log_constant: Floats) -> Floats:
    return np.logaddexp(log_softmax(logits), log_constant)


def is_valid(log_constant: Floats, n_classes: int) -> bool:
    return log_constant.shape == (1,) and log_constant[0] < 0
