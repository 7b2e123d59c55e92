"""Trying repairs on rows left out of their fit, and what to advise."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from cpc._arrays import Integers
from cpc._sampling import Interval, draw_folds
from cpc.posthoc import Calibrator, fit_calibrator, fit_temperature
from cpc.report._model import Model
from cpc.report._verdict import judge

_SAMPLE = 100_000  # over the root of the number of classes: the rows that take a few seconds
_NAMES = {
    "temperature": "Temperature scaling",
    "gaps": "Gap scaling",
    "classes": "Scaling with class terms",
    "gaps+classes": "Gap scaling with class terms",
    "isotonic": "Isotonic regression",
}


@dataclass(frozen=True, eq=False)
class Scaling:
    """The temperature for all rows, and what scaling does out of fold."""

    temperature: float
    after: Model
    gain: Interval


def try_temperature(model: Model) -> Scaling | str:
    """Or the reason why there is no temperature."""
    if model.is_top:
        return "it needs the probability of every class"
    if model.impossible.size and model.logits is None and not model.stand_in:
        return "no temperature can raise a label's probability of 0"
    if not (overall := fit_temperature(model.log(model.scored), model.labels)).converged:
        cause = "" if model.correct.all() else "the model is near chance or worse: "
        return cause + overall.reason
    model = _sample(model)
    logits, folds = model.log(model.scored), _folds(model)
    temperatures = np.empty((model.n, 1), logits.dtype)
    for held_out in (folds == fold for fold in np.unique(folds)):
        fit = fit_temperature(logits[~held_out], model.labels[~held_out])
        if not fit.converged and model.correct[~held_out].all():
            return "there are too few mistakes to cross-validate one"
        if not fit.converged:
            return "the model is so near chance that in some folds no finite temperature is best"
        temperatures[held_out] = fit.temperature
    scaled = (logits - logits.max(axis=1, keepdims=True)) / temperatures
    after = model.with_probs(softmax(scaled, axis=1), scaled)
    return Scaling(overall.temperature, after, model.nll(minus=after))


class Repair:
    """What ``fit_calibrator`` chooses, and the same rows before and after it, out of fold."""

    def __init__(self, model: Model) -> None:
        self.before = part = _sample(model)
        self.is_sample = part.n < model.n
        self.fit = fit_to(part, "auto")
        logits, folds = part.log(part.probs), _folds(part)
        method, masked = self.fit.method, not self.fit.zero_probability
        probs = np.empty_like(logits)
        for held_out in (folds == fold for fold in np.unique(folds)):
            rest = logits[~held_out], part.labels[~held_out]
            fit = fit_calibrator(*rest, method=method, masked=masked)
            probs[held_out] = fit.apply(logits[held_out])
        self.after = part.with_probs(probs)
        self.gain, self.verdict = part.nll(minus=self.after), judge(self.after)
        self.one_sided = bool(model.correct.all() or np.ptp(model.labels) == 0)
        gains = self.gain.low > 0 or self.gain.value == math.inf  # an infinite one has no interval
        self.helps = method != "none" and gains and not self.one_sided

    def advice(self, scaling: Scaling | str) -> str:
        before, after, fit = self.before, self.after, self.fit
        rows = f"a sample of {before.n:,} rows" if self.is_sample else "these rows"
        if self.one_sided:
            return (
                "No repair is advised: on rows with no mistake, or of one class, it would only "
                "learn to be certain. Check that the labels are the true classes of held-out rows."
            )
        if not self.helps:
            return f"Repairs were tried, and none brings a clear gain on {rows}."
        recipe = ", once the zeros are lifted" if "smoothing" in fit.steps else ""
        if list(fit.steps) == ["temperature"] and isinstance(scaling, Scaling):
            recipe = f": divide the logits by {scaling.temperature:.3g}"
            if before.logits is None:
                recipe = (
                    f": raise every class's probability to the power {1 / scaling.temperature:.3g}"
                    ", then divide each row by its sum"
                )
        changes = f"the ECE from {before.ece.ece:.1%} to {after.ece.ece:.1%}"
        if not before.is_top:
            nll = f"{before.nll().value:.3g} to {after.nll().value:.3g}".replace("inf", "infinity")
            changes = f"the NLL from {nll} and {changes}"
        name = "Rescaling the confidence" if before.is_top else _NAMES[fit.method]
        text = f"{name} helps{recipe}. Out of fold on {rows}, it takes {changes}."
        if after.ece.low > before.ece.ece or before.brier(minus=after).high < 0:
            text += " That is a trade-off: the ECE or the Brier score gets clearly worse."
        if fit.can_change_predictions and not before.is_top:
            old, new = before.correct.mean(), after.correct.mean()
            text += f" It can change predictions: accuracy goes from {old:.1%} to {new:.1%}."
        left = " ".join(self.verdict.findings[:2])
        if self.verdict.rejected:
            return f"{text} Afterwards it is still not calibrated. {left}"
        return f"{text} Afterwards {left[0].lower()}{left[1:]}"


def fit_to(model: Model, method: str) -> Calibrator:
    logits = model.log(model.probs)
    return fit_calibrator(logits, model.labels, method=method, groups=model.groups, seed=model.seed)


def _sample(model: Model) -> Model:
    """All the rows or a sample, in an order that their values fix, whatever the file's order."""
    logits, most = model.log(model.scored), int(_SAMPLE / math.sqrt(model.probs.shape[1]))
    rows = np.lexsort((model.labels, logits[np.arange(model.n), model.labels], logits.max(axis=1)))
    if model.n > most:
        rows = np.random.default_rng(model.seed).choice(rows, most, replace=False)
    return model.subset(rows, model.name)


def _folds(model: Model) -> Integers:
    return draw_folds(np.arange(model.n) if model.groups is None else model.groups, model.seed)
