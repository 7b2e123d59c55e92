"""Fitting repairs to one set of rows, and no further than those rows can be trusted."""

from collections.abc import Iterator

import numpy as np

from cpc._arrays import Floats, Integers, row_chunks
from cpc.posthoc._calibrator import STEPS, Calibrator, run_steps, step_names
from cpc.posthoc._smoothing import LEAST_GAIN
from cpc.posthoc._softmax import exp, log_softmax

ENOUGH_MISTAKES = 10


def fit_each(
    methods: list[str], logits: Floats, labels: Integers, weights: Floats, zero_probability: float
) -> Iterator[Calibrator]:
    """Fit each method, or as much of it as is safe. Steps that several share are fitted once."""
    n_classes = logits.shape[1]
    counts = np.bincount(labels, minlength=n_classes)
    wrong = logits.argmax(axis=1) != labels
    mistakes = min(wrong.sum(), weights[wrong].sum())
    left_out = np.zeros(n_classes, bool)
    limit = "one class" if np.count_nonzero(counts) < 2 else "" if mistakes else "no mistakes"
    if limit:
        methods = ["none"] * len(methods)
    else:
        if _lacks_classes(logits, counts):
            limit, left_out = "missing classes", counts == 0
            methods = [name if name == "none" else "temperature" for name in methods]
        if mistakes < ENOUGH_MISTAKES:
            limit = limit or "few mistakes"
            logits, labels, weights = _with_own_forecasts(logits, labels, weights, mistakes)
            kept = ~left_out[labels] & (weights > 0)
            logits, labels, weights = logits[kept], labels[kept], weights[kept]
    fitted: dict[tuple[str, ...], Floats | None] = {}
    for method in methods:
        steps: dict[str, Floats] = {}
        for name in step_names(method, n_classes):
            if (chain := (*steps, name)) not in fitted:
                inputs = _after(steps, logits) if steps else logits
                if name == "temperature" and left_out.any():
                    inputs = np.where(left_out, -np.inf, inputs)  # they could not be the label
                fitted[chain] = STEPS[name].fit(inputs, labels, weights)
            if (parameters := fitted[chain]) is not None:
                steps[name] = parameters
        yield Calibrator(method, n_classes, steps, zero_probability, limited_by=limit)


def _lacks_classes(logits: Floats, counts: Integers) -> bool:
    """Whether the model expects more rows of the unseen classes than chance would leave out.

    In a random sample the unseen classes are due about as many rows as there are classes seen
    just once (Good, 1953). So a thousand classes on a thousand rows lack nothing.
    """
    if counts.all():
        return False
    chunks = (exp(log_softmax(logits[rows])) for rows in row_chunks(*logits.shape))
    expected, once = sum(probs[:, counts == 0].sum() for probs in chunks), (counts == 1).sum()
    return bool(expected > once + 3 * np.sqrt(once + 1))


def _with_own_forecasts(
    logits: Floats, labels: Integers, weights: Floats, mistakes: float
) -> tuple[Floats, Integers, Floats]:
    """Give part of each row's weight to what the model itself expects, which pulls towards it.

    That adds two rows: one whose label is the top class, and one with a label drawn from the rest.
    """
    top, log_probs = logits.argmax(axis=1), _softened(logits, labels, weights)
    log_probs[np.arange(len(top)), top] = -np.inf
    other = (log_probs + np.random.default_rng(0).gumbel(size=logits.shape)).argmax(axis=1)
    doubt = np.exp(log_probs).sum(axis=1)
    expected = max(mistakes, doubt.sum())
    pull = max((ENOUGH_MISTAKES - mistakes) / expected, ENOUGH_MISTAKES / 2 / mistakes - 1)
    shares = np.array([np.ones(len(top)), pull * (1 - doubt), pull * doubt]) / (1 + pull)
    shares[2, doubt < 1e-12] = 0  # a label so far down would pass for a zero that came true
    return np.tile(logits, (3, 1)), np.concatenate([labels, top, other]), (weights * shares).ravel()


def _softened(logits: Floats, labels: Integers, weights: Floats) -> Floats:
    """The log-probabilities, after a temperature above 1 if even these few mistakes demand one."""
    raw, at_label = log_softmax(logits), (np.arange(len(labels)), labels)
    if raw[at_label].min() < -1e30:
        return raw  # no temperature lifts a zero
    soft = log_softmax(raw / STEPS["temperature"].fit(raw, labels, weights).clip(1))
    return soft if (soft[at_label] - raw[at_label]) @ weights > LEAST_GAIN else raw


def _after(steps: dict[str, Floats], logits: Floats) -> Floats:
    result = np.empty(logits.shape, np.float32)
    for rows in row_chunks(*logits.shape):
        result[rows] = run_steps(steps, logits[rows])
    return result
