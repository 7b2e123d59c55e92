"""From a run's logits to the scores in its record: raw, with a temperature, and repaired."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from cpc import metrics, posthoc
from cpc.datasets import Dataset, Split
from cpc.datasets._shift import Shift, condition_name
from cpc.lab._results._records import Logits, Record

Metrics = Mapping[str, Callable[[NDArray[Any], NDArray[np.int64]], float]]

_TRAINING_ROWS_SCORED = 2000
_METRICS: Metrics = {
    "nll": metrics.nll,
    "brier": metrics.brier,
    "adaptive_ece": lambda probs, labels: metrics.ece(probs, labels, binning="mass"),
    "classwise_ece": metrics.classwise_ece,
    "aurc": metrics.aurc,
}


def clean_rows(split: Split) -> dict[str, tuple[NDArray[Any], NDArray[np.int64]]]:
    return {
        "train": (split.train_x[:_TRAINING_ROWS_SCORED], split.train_y[:_TRAINING_ROWS_SCORED]),
        "validation": (split.val_x, split.val_y),
        "test": (split.test_x, split.test_y),
    }


def refuse_collapse(logits: NDArray[Any], x: NDArray[Any], labels: NDArray[np.int64]) -> None:
    """A step that is too large can switch off every unit, and leave one answer for all inputs.

    Such a network has a finite loss and an ECE near zero, so it would pass for well calibrated.
    """
    outputs, counts = np.unique(logits, axis=0, return_counts=True)
    same = (logits == outputs[counts.argmax()]).all(axis=1)
    lost = [same[labels == label].mean() > 0.5 for label in np.unique(labels)]
    if sum(lost) > max(len(lost) / 2, 1) and (x[same] != x[same][0]).any():
        raise FloatingPointError(
            f"training collapsed: the network gives {same.mean():.0%} of its training rows the "
            "same logits; lower learning_rate"
        )


def scored(record: Record, logits: Logits, dataset: Dataset, shift: Shift | None) -> Record:
    """The record with its scores. Both repairs are fitted on the clean validation rows."""
    split = record.run.split(dataset)
    fits = _fit(logits, split, "auto")

    def scores(name: str, labels: NDArray[np.int64]) -> dict[str, dict[str, float | None]]:
        return {k: _scores(p, labels) for k, p in _kinds(logits[name], fits).items()}

    labelled = shift.labelled(dataset) if shift else {}
    rows = [
        {"corruption": condition[0], "severity": condition[1]} | scores(name, labelled[name])
        for condition in (shift.conditions if shift else [])
        if (name := condition_name(condition)) in logits
    ]
    test = _kinds(logits["test"], fits)
    if repair := fits.get("repaired"):
        held_out = {name: rounded(nll) for name, nll in repair.scores.items()}
        record = replace(record, repair={"method": repair.method, "held_out_nll": held_out})
    return replace(
        record,
        temperature=fits["scaled"].temperature,
        scores={name: scores(name, y) for name, (_, y) in clean_rows(split).items()},
        reliability={
            kind: metrics.Reliability().update(values, split.test_y).to_dict()
            for kind, values in test.items()
        },
        pairs=metrics.pairwise_histograms(test["raw"], split.test_y).to_dict(),
        shift={"images": asdict(shift), "scores": rows} if shift else None,
    )


def own_scores(
    own: Metrics, record: Record, logits: Logits, dataset: Dataset, shift: Shift | None
) -> dict[str, Any]:
    """The user's scores of each kind, on the test rows and under each corruption."""
    split = record.run.split(dataset)
    with warnings.catch_warnings(action="ignore"):  # the record's notes already hold them
        fits = _fit(logits, split, record.repair["method"] if record.repair else "none")
    return {
        rows: {
            kind: {name: rounded(metric(probs.copy(), y.copy())) for name, metric in own.items()}
            for kind, probs in _kinds(logits[rows], fits).items()
        }
        for rows, y in ({"test": split.test_y} | (shift.labelled(dataset) if shift else {})).items()
        if rows in logits
    }


def rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{float(value):.6g}")


def _fit(logits: Logits, split: Split, method: str) -> dict[str, Any]:
    rows = logits["validation"], split.val_y
    fits: dict[str, Any] = {"scaled": posthoc.fit_temperature(*rows)}
    try:
        fits["repaired"] = posthoc.fit_calibrator(*rows, method=method)
    except ValueError as error:  # rows that cannot support a repair must not end the study
        warnings.warn(f"no repair was fitted to the validation rows: {error}", stacklevel=2)
    return fits


def _kinds(logits: NDArray[Any], fits: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    z = logits.astype(float)
    return {"raw": softmax(z, axis=1)} | {kind: fit.apply(z) for kind, fit in fits.items()}


def _scores(probs: NDArray[Any], labels: NDArray[np.int64]) -> dict[str, float | None]:
    sums = metrics.Reliability().update(probs, labels)
    values = {n: getattr(sums, n) for n in ("accuracy", "confidence", "ece", "ace", "floor")}
    values |= {name: metric(probs, labels) for name, metric in _METRICS.items()}
    return {name: rounded(value) for name, value in values.items()}
