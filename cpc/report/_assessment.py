"""All that the report says of one model, as the data behind the JSON, the text and the page."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, NamedTuple

from cpc._sampling import FOLDS, Interval
from cpc.report._metrics import METRICS
from cpc.report._model import Model
from cpc.report._repair import Repair, Scaling, try_temperature
from cpc.report._verdict import FEW_GROUPS, Verdict, amount, describe, judge, percent
from cpc.stats._counts import proportion

TEST_KEYS = ("statistic", "pvalue", "method", "symbol")
_MOST_SUBGROUPS = 100
_CHAPTERS = {12: "Checking your own model", 13: "Repairing a model", 14: "Decisions"}


class Options(NamedTuple):
    """How the user asks for more, which differs between the command and Python."""

    by: str
    group: str
    save: str  # empty if the repair is being saved already


class Assessment:
    def __init__(self, model: Model, options: Options) -> None:
        if (by := model.data.by) and len(by.names) > _MOST_SUBGROUPS:
            raise ValueError(
                f"{options.by} names {len(by.names):,} subgroups, and the limit is "
                f"{_MOST_SUBGROUPS}. Merge them or, for patients and the like, use {options.group}."
            )
        self.model, self.options, self.cautions = model, options, _zeros(model)
        with collecting(self.cautions):
            self.verdict = judge(model)
        with warnings.catch_warnings(action="ignore"):  # the tests before a repair said the same
            self.scaling = try_temperature(model)
            self.repair = Repair(model) if self.verdict.rejected else None
            self.data = self._data()

    def _data(self) -> dict[str, Any]:
        model, verdict, repair, scaling = self.model, self.verdict, self.repair, self.scaling
        values = {m.key: None if m.all_classes and model.is_top else m.of(model) for m in METRICS}
        intervals = {key: value for key, value in values.items() if isinstance(value, Interval)}
        reasons = dict.fromkeys(ends.reason for ends in intervals.values() if ends.reason)
        advice, alerts = repair.advice(scaling) if repair else "", self._alerts()
        totals, ranges = model.class_counts or model.top_counts
        return {
            "file": model.name,
            "n": model.n,
            "classes": len(model.classes) or None,
            "class_names": model.classes,
            "groups": model.n_groups,
            "top_only": model.is_top,
            **values | {key: interval.value for key, interval in intervals.items()},
            "intervals": {key: [ends.low, ends.high] for key, ends in intervals.items()},
            "positive_class": _rate(model),
            "tests": {
                "ece": {"pvalue": model.ece.pvalue},
                "true_model": fields(model.true_model, *TEST_KEYS),
                "class_totals": asdict(totals),
                "class_by_class": asdict(ranges),
            },
            "by": model.data.by and model.data.by.column,
            "subgroups": [_subgroup(*pair) for pair in verdict.subgroups],
            "temperature_scaling": _trial(scaling),
            "repair": repair and _trial(repair),
            "verdict": _verdict(verdict, self._summary(), advice, self._next_step()),
            "cautions": [
                *alerts,
                *self.cautions,
                *(f"A score has no interval: {r}." for r in reasons),
            ],
            "alerts": alerts,
            "reading": model.data.notes,
        }

    def _summary(self) -> str:
        model, findings = self.model, self.verdict.findings
        sure, right = map(percent, (model.reliability.confidence, model.reliability.accuracy))
        lead = f"On average it is {sure} sure, and it is right {right} of the time."
        if model.positive and model.class_counts:
            total = model.class_counts[0]
            findings = tuple(text for text in findings if text != describe(total, model))
            lead = (
                f"The predicted rate of class {total.name!r} is {percent(total.expected / model.n)}"
                f" and the observed rate {percent(total.observed / model.n)}: "
                f"{amount(total.expected)} events expected, {total.observed:,} observed."
            )
        return " ".join([lead, *findings])

    def _next_step(self) -> str:
        verdict, options = self.verdict, self.options
        repair = self.repair
        # One repair cannot mend subgroups that differ, and spoils those that were right.
        if repair and repair.helps and not any(v.only_subgroups for v in (verdict, repair.verdict)):
            step, chapter = f"save the repair with {options.save}, and check it on new rows", 13
            step = step if options.save else "check the saved repair on new rows"
        elif any(subgroup.rejected for _, subgroup in verdict.subgroups):
            step, chapter = "repair each subgroup by itself, or retrain with it as a feature", 14
        elif verdict.rejected:
            step, chapter = "distrust the probabilities; try a repair on more rows, or retrain", 13
        elif verdict.status == "inconclusive":
            step, chapter = "test on more independent rows before relying on the probabilities", 12
        else:
            step, chapter = "set thresholds from your costs; calibrated does not mean accurate", 14
            if not verdict.subgroups:
                step = f"check the subgroups that matter with {options.by}, and {step}"
        aside = " (for a language model, chapter 15)" if self.model.is_top else ""
        return f"Next: {step}. Read chapter {chapter}, {_CHAPTERS[chapter]}{aside}."

    def _alerts(self) -> list[str]:
        """Reasons to think that the wrong question is being answered."""
        model, options, alerts = self.model, self.options, list(self.model.data.cautions)
        # A count's square root has a standard error of at most a half.
        counts = model.correct.sum(), model.n / model.probs.shape[1], model.confidence.sum()
        right, guessed, claimed = map(math.sqrt, counts)
        if not model.is_top and right < min(guessed + 1.5, claimed - 1.5):
            alerts.append(
                f"The model is {'less' if right < guessed - 1.5 else 'no more'} accurate than a "
                "guess. Check that the rows of the labels and the scores match, and that the "
                "columns mean the same classes as the labels."
            )
        if model.n_groups and model.n_groups < FEW_GROUPS and not model.data.by:
            alerts.append(
                f"There are only {model.n_groups} groups. To judge each of them, use {options.by} "
                f"instead: {options.group} is for many small groups, such as each patient's rows."
            )
        return alerts


@contextmanager
def collecting(cautions: list[str]) -> Iterator[None]:
    """Move the library's warnings into the report, where they will be read."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    texts = (str(warning.message).rstrip(".") for warning in caught)
    cautions += dict.fromkeys(f"{text[0].upper()}{text[1:]}." for text in texts)


def wording(*paragraphs: str) -> dict[str, Any]:
    """A headline and what follows it."""
    kept = [text for text in paragraphs if text]
    return {"text": " ".join(kept), "paragraphs": kept}


def fields(result: object, *keys: str) -> dict[str, Any] | None:
    """Some attributes of a result; by default, those of an interval."""
    keys = keys or ("value", "low", "high")
    return None if result is None else {key: getattr(result, key) for key in keys}


def _zeros(model: Model) -> list[str]:
    if not model.impossible.size or model.is_top:
        return []
    place = model.data.place(int(model.impossible[0]))
    found = f"{model.impossible.size:,} label(s) have probability 0, first on {place}."
    if model.stand_in:
        return [
            f"{found} The values look rounded, so the NLL, the temperature and the tests count "
            f"every 0 as {model.stand_in:.2g}, the value up to {model.rounding:g} that best fits "
            "the labels. If the zeros are exact, the NLL is infinite."
        ]
    cause = "The model called them impossible" if model.logits is None else "That may be underflow"
    return [f"{found} {cause}, which alone fails the true-model test."]


def _rate(model: Model) -> dict[str, Any] | None:
    if not (event := model.positive):
        return None
    return {
        "name": event.name,
        "expected": float(event.chances.sum(dtype=float)),
        "observed": int(event.happened.sum()),
        "predicted_rate": float(event.chances.mean(dtype=float)),
        "observed_rate": fields(proportion(event.happened, model.groups)),
    }


def _verdict(verdict: Verdict, *paragraphs: str) -> dict[str, Any]:
    words = wording(verdict.headline, *paragraphs or verdict.findings)
    return {"status": verdict.status, "pvalue": verdict.pvalue, **words}


def _subgroup(part: Model, verdict: Verdict) -> dict[str, Any]:
    sums = {key: getattr(part.reliability, key) for key in ("n", "accuracy", "confidence", "ece")}
    return {"name": part.name, **sums, "positive_class": _rate(part), "verdict": _verdict(verdict)}


def _trial(trial: Scaling | Repair | str) -> dict[str, Any]:
    if isinstance(trial, str):
        return {"temperature": None, "reason": trial}
    ece = trial.after.ece
    errors = {"ece": ece.ece, "ece_floor": ece.floor, "ece_pvalue": ece.pvalue}
    found = {"folds": FOLDS, "n": trial.after.n, "nll_gain": fields(trial.gain), **errors}
    if isinstance(trial, Scaling):
        return {"temperature": trial.temperature, **found}
    chosen = {"method": trial.fit.method, "advised": trial.helps}
    return {**chosen, **found, "verdict": _verdict(trial.verdict)}
