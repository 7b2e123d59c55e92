"""The README repeats the headline results, so they must be the recorded ones."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
import torch

import cpc

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "notebooks" / "results"


def assert_readme_has_row(name, errors):
    cells = [name, *(f"{100 * error:.1f}" for error in errors)]
    row = f"| {' | '.join(cells)} |"
    assert row in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("data", "name"), [("cifar10", "CIFAR-10"), ("cifar100", "CIFAR-100")])
def test_the_cifar_rows(data, name):
    study = cpc.lab.load_study("shift", scale="long", data=data, out=RESULTS / "cifar")
    ece = study.scores.pivot_table("ece", "method", "scaled")
    methods = ["cross-entropy", "cpc", "self-tuning", "label-smoothing", "scaled-cross-entropy"]
    assert_readme_has_row(name, [*ece[False][methods], ece[True]["cross-entropy"]])


def long_scores(data, method, strength, kind):
    """The clean test scores of the first three seeds."""
    records = (json.loads(path.read_text()) for path in RESULTS.glob(f"cifar/records/{method}-*"))
    wanted = {"data": data, "network": "six-layer", "strength": strength, "n_train": 10_000}
    found = {
        tuple(record["run"]["seeds"]): record["scores"]["test"][kind]
        for record in records
        if wanted.items() <= record["run"].items()
    }
    return pd.DataFrame([found[seed,] for seed in range(3)])


@pytest.mark.parametrize("kind", ["scaled", "repaired"])
@pytest.mark.parametrize("data", ["cifar10", "cifar100"])
def test_the_recommended_recipe_beats_tuned_cross_entropy(data, kind):
    recipe = long_scores(data, "mixup", 0.8, "repaired")
    rival = long_scores(data, "scaled-cross-entropy", 2, kind)
    assert (recipe.accuracy > rival.accuracy).all()
    assert (recipe[["nll", "brier"]] < rival[["nll", "brier"]]).all(axis=None)
    if data == "cifar100":  # the figures that the README quotes
        assert round(100 * (recipe.accuracy - rival.accuracy).mean()) == 5
        assert recipe.ece.mean() > rival.ece.mean()
    table = (ROOT / "benchmarks" / "results" / f"recipe-{data}.md").read_text()
    for scores in (recipe, rival):
        assert ", ".join(f"{nll:.3f}" for nll in scores.nll) in table


@pytest.mark.parametrize("page", ["README.md", "book/welcome.md"])
def test_the_first_snippet_runs_as_copied_and_ends_calibrated(page):
    names = {}
    torch.manual_seed(0)
    exec(re.search(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)[1], names)
    labels = names["data"].test_y
    assert cpc.metrics.accuracy(names["probs"], labels) > 0.65
    assert cpc.metrics.ece(names["probs"], labels) < 0.05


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
