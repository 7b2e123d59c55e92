"""What choosing.py saves beside the records: out-of-scope scores, and a summary of each size."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from _tasks import Task
from numpy.typing import NDArray
from scipy.special import softmax
from scipy.stats import mannwhitneyu

from cpc import lab, posthoc
from cpc._files import write_text
from cpc._json import strict_json
from cpc.lab._results._tuning import tuning_stop

VERSION = 1
KINDS = ("raw", "scaled", "repaired")
SCORES = ("accuracy", "ece", "nll")


def save_out_of_scope(run: lab.Run, network: lab.Network, task: Task, out: Path) -> None:
    """Score a trained network on the inputs of no class, if the task has some."""
    if task.out_of_scope is None:
        return
    path = out_of_scope_path(run, out)
    if not (checkpoint := out / "cache" / f"{run.key}.pt").exists():
        raise ValueError(
            f"{path} is missing, and so is its network; delete {out / 'records' / path.name} "
            "to train that again"
        )
    split = run.split(task.data)
    model = network.build(split.train_x.shape[1:], run.n_classes)
    model.load_state_dict(torch.load(checkpoint, weights_only=True)["model"])
    val, inside = (lab.predict(model, x).astype(float) for x in (split.val_x, split.test_x))
    outside = lab.predict(model, task.out_of_scope).astype(float)
    to_probs = {
        "raw": lambda logits: softmax(logits, axis=1),
        "scaled": posthoc.fit_temperature(val, split.val_y).apply,
    }
    with suppress(ValueError):  # the run's record says why it has no repair
        to_probs["repaired"] = posthoc.fit_calibrator(val, split.val_y).apply
    found = {kind: auroc(f(inside).max(1), f(outside).max(1)) for kind, f in to_probs.items()}
    found["largest_logit"] = auroc(inside.max(1), outside.max(1))
    write_text(path, strict_json({"version": VERSION, "auroc": found}) + "\n")


def auroc(inside: NDArray[np.float64], outside: NDArray[np.float64]) -> float:
    """The chance that an input in scope scores above one out of scope; a tie counts half."""
    return round(float(mannwhitneyu(inside, outside).statistic) / len(inside) / len(outside), 6)


def save_summary(name: str, baseline: str, studies: Mapping[str, lab.Study], out: Path) -> None:
    """A row for each reported run, under the rule that chose its strength, and each candidate."""
    rows = [
        {"rule": rule} | _row(record, out)
        for rule, study in studies.items()
        for record in study.records
    ]
    rows += [{"rule": "candidate"} | _row(r, out) for r in studies["ece"].search_records]
    run = studies["repaired-nll"].records[0].run
    summary = {"version": VERSION, "data": run.data, "n_classes": run.n_classes}
    summary |= {"n_train": run.n_train, "n_val": run.n_val, "baseline": baseline, "runs": rows}
    write_text(summary_path(name, out), strict_json(summary, indent=1) + "\n")


def summary_path(name: str, out: Path) -> Path:
    return out / "summaries" / f"{name}.json"


def _row(record: lab.Record, out: Path) -> dict[str, Any]:
    run = record.run
    row = {"method": run.method, "strength": run.strength, "seed": run.seeds[0]}
    row |= {"record": run.key, "status": record.status}
    if record.status != "finished":
        return row
    val, test = record.scores["validation"]["raw"], record.scores["test"]
    gap = round(val["confidence"] - val["accuracy"], 6)
    row |= {"val_overconfidence": gap, "val_ece": val["ece"], "temperature": record.temperature}
    if record.repair:
        row |= {"repair": record.repair["method"], "val_repaired_nll": record.held_out_nll}
    row |= {f"{kind}_{s}": test[kind][s] for kind in KINDS if kind in test for s in SCORES}
    if run.method == "self-tuning":
        row["last_lambda_bec"] = record.history["lambda_bec"][-1]
        row["stopped"] = tuning_stop(record)
    if (path := out_of_scope_path(run, out)).exists():
        row |= {f"{k}_auroc": v for k, v in json.loads(path.read_bytes())["auroc"].items()}
    return row


def out_of_scope_path(run: lab.Run, out: Path) -> Path:
    return out / "out-of-scope" / f"{run.key}.json"
