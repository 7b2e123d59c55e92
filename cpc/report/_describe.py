"""Findings as the plain data of the JSON, from which the text and the page are laid out too."""

from dataclasses import asdict
from typing import Any

from cpc._sampling import FOLDS, Interval, few_groups
from cpc.metrics import RiskSummary
from cpc.report._assessment import Assessment
from cpc.report._comparison import Comparison
from cpc.report._model import FullModel, Model, rate_of
from cpc.report._repair import Repair, Scaling, Untried
from cpc.report._verdict import Verdict
from cpc.report._words import Usage, say

_TEST_KEYS = ("statistic", "pvalue", "method", "symbol")
_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)


def describe(found: Assessment, usage: Usage) -> dict[str, Any]:
    model, data, scaling = found.model, found.model.data, found.scaling
    full = model if isinstance(model, FullModel) else None
    intervals = {key: x for key, x in found.measures.items() if isinstance(x, Interval)}
    totals, ranges = model.class_counts or model.top.counts
    rate, alerts = _rate(model), say("alerts", found, usage)
    return {
        "file": model.name,
        "n": model.n,
        "classes": len(data.classes) or None,
        "class_names": data.classes,
        "groups": model.n_groups,
        "weighted": data.weights is not None,
        "top_only": not full,
        **found.measures | {key: interval.value for key, interval in intervals.items()},
        "intervals": {key: [ends.low, ends.high] for key, ends in intervals.items()},
        "positive_class": rate,
        "risk": found.risk and _risk(found.risk),
        "tests": {
            "ece": {"pvalue": model.top.ece.pvalue},
            "true_model": _fields(full and full.true_model, *_TEST_KEYS),
            "class_totals": asdict(totals),
            "class_by_class": asdict(ranges),
        },
        "by": data.by and data.by.column,
        "subgroups": [_subgroup(part, found) for part in found.verdict.subgroups],
        "temperature_scaling": {"temperature": None, "reason": say("no_scaling", scaling)[0]}
        if isinstance(scaling, Untried)
        else {"temperature": scaling.temperature, **_out_of_fold(scaling)},
        "repair": found.repair and _repair(found.repair, found.step == "repair"),
        "verdict": _verdict(found.verdict, say("advice", found, rate, usage))
        | {"next": found.step},
        "cautions": alerts + say("cautions", found, intervals.values(), few_groups(data.groups)),
        "alerts": alerts,
        "reading": data.notes,
    }


def describe_comparison(found: Comparison) -> dict[str, Any]:
    given, repaired = found.given, found.repaired
    differences = {"accuracy": found.accuracy, "ece": found.ece}
    scores = {"nll": given and given.nll, "brier": given and given.brier}
    after_repair = repaired and {
        "nll": dict(zip(found.sides, repaired.nlls, strict=True)),
        "differences": {"nll": _fields(repaired.nll), "brier": _fields(repaired.brier)},
        "better": repaired.better,
    }
    winner = {"better": given and given.better, "score": given and given.score}
    return {
        "differences": {key: _fields(value) for key, value in (differences | scores).items()},
        "tests": {
            "paired": _fields(given and given.paired, *_TEST_KEYS),
            "convex_second_adds": _fields(found.convex.get("second"), *_TEST_KEYS, "weight"),
            "convex_first_adds": _fields(found.convex.get("first"), *_TEST_KEYS, "weight"),
        },
        "after_repair": after_repair,
        "verdict": winner | _wording(say("comparison", found)),
        "cautions": say("comparison_cautions", found),
    }


def _wording(paragraphs: list[str]) -> dict[str, Any]:
    return {"text": " ".join(paragraphs), "paragraphs": paragraphs}


def _fields(result: object, *keys: str) -> dict[str, Any] | None:
    """Some attributes of a result; by default, those of an interval."""
    keys = keys or ("value", "low", "high")
    return None if result is None else {key: getattr(result, key) for key in keys}


def _verdict(verdict: Verdict, paragraphs: list[str] | None = None) -> dict[str, Any]:
    found = {"status": verdict.status, "pvalue": verdict.pvalue, "size": verdict.size}
    return found | _wording(paragraphs or say("verdict", verdict))


def _rate(model: Model) -> dict[str, Any] | None:
    if not (event := model.positive):
        return None
    predicted, observed = model.mean(event.chances), rate_of(event)
    events = model.n * observed.value
    return {
        "name": event.name,
        "expected": model.n * predicted,
        "observed": round(events) if event.weights is None else events,
        "predicted_rate": predicted,
        "observed_rate": _fields(observed),
    }


def _risk(risk: RiskSummary) -> dict[str, Any]:
    above = sum(threshold < risk.observed for threshold in _THRESHOLDS)
    near = _THRESHOLDS[max(above - 2, 0) : above + 3]
    estimates = {"slope": risk.slope, "intercept": risk.intercept, "auc": risk.auc}
    parts = "brier", "miscalibration", "discrimination", "uncertainty"
    return {
        **{key: asdict(interval) for key, interval in estimates.items()},
        **{key: getattr(risk, key) for key in parts},
        "net_benefit": [
            {"threshold": t, "model": risk.net_benefit(t), "all": risk.net_benefit_of_all(t)}
            for t in near
        ],
    }


def _subgroup(part: Verdict, found: Assessment) -> dict[str, Any]:
    model, repair = part.model, found.subgroup_repairs.get(part.model.name)
    return {
        "name": model.name,
        **{key: getattr(model.top.sums, key) for key in ("n", "accuracy", "confidence", "ece")},
        "positive_class": _rate(model),
        "verdict": _verdict(part),
        "repair": repair and _repair(repair, model.name in found.advised_subgroups),
    }


def _out_of_fold(trial: Scaling | Repair) -> dict[str, Any]:
    ece = trial.after.top.ece
    errors = {"ece": ece.ece, "ece_floor": ece.floor, "ece_pvalue": ece.pvalue}
    return {"folds": FOLDS, "n": trial.after.n, "nll_gain": _fields(trial.gain), **errors}


def _repair(repair: Repair, advised: bool) -> dict[str, Any]:
    chosen = {"method": repair.fit.method, "helps": repair.helps, "advised": advised}
    threshold = {"threshold": repair.threshold and asdict(repair.threshold)}
    return chosen | _out_of_fold(repair) | threshold | {"verdict": _verdict(repair.verdict)}
