"""The README repeats the headline results, so they must be the recorded ones."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import cpc

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "notebooks" / "results"


def assert_readme_has_row(name, errors):
    cells = [name, *("" if error is None else f"{100 * error:.1f}" for error in errors)]
    row = f"| {' | '.join(cells)} |".replace("  ", " ")
    assert row in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("data", "scale", "name"), [("cifar10", "long", "CIFAR-10"), ("cifar100", "cpu", "CIFAR-100")]
)
def test_the_cifar_rows(data, scale, name):
    study = cpc.lab.load_study("shift", scale=scale, data=data, out=RESULTS / "cifar")
    ece = study.scores.pivot_table("ece", "method", "scaled")
    raw = ece[False][["cross-entropy", "cpc", "self-tuning", "label-smoothing"]]
    assert_readme_has_row(
        name, [*raw, ece[False].get("scaled-cross-entropy"), ece[True]["cross-entropy"]]
    )


@pytest.mark.parametrize("page", ["README.md", "book/welcome.md"])
def test_the_first_snippet_runs_as_copied(page):
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)[1], names)
    assert names["model"].weight.grad.abs().sum() > 0


def test_the_letter_row():
    record = json.loads((RESULTS / "self-tuning" / "letter.json").read_text())
    runs = pd.DataFrame(record["runs"]).query("n_train == 500")
    means = runs[(runs.method != "fixed") | runs.chosen.eq(True)].groupby("method")
    raw = means.ece.mean()[["cross-entropy", "fixed", "self-tuning"]]
    controls = json.loads((RESULTS / "self-tuning" / "controls.json").read_text())["runs"]
    chosen = pd.DataFrame(controls).query("chosen").groupby("method")
    rivals = chosen.ece.mean()[["label-smoothing", "weight-decay"]]
    assert_readme_has_row(
        "Letter, 500 rows", [*raw, *rivals, means.scaled_ece.mean()["cross-entropy"]]
    )
