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


def readme_column(heading):
    """The filled cells of one column of the table of results, by method."""
    lines = (ROOT / "README.md").read_text("utf-8").partition("| Method |")[2].split("\n\n")[0]
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in f"||{lines}".splitlines()
    )
    return {row[0]: cell for row in rows if (cell := row[header.index(heading)])}


def spread(errors):
    return f"{100 * errors.mean():.1f} ± {100 * errors.std():.1f}"


@pytest.mark.parametrize(("data", "name"), [("cifar10", "CIFAR-10"), ("cifar100", "CIFAR-100")])
def test_the_cifar_columns(data, name):
    study = cpc.lab.load_study("shift", scale="long", data=data, out=RESULTS / "cifar")
    ece = study.scores.groupby(["scaled", "method"]).ece.agg(spread)
    methods = ["cross-entropy", "scaled-cross-entropy", "cpc", "self-tuning", "label-smoothing"]
    expected = {study.labels[method]: ece[False, method] for method in methods}
    expected["Cross-entropy + temperature"] = ece[True, "cross-entropy"]
    assert readme_column(name) == expected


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
def test_the_recommended_recipe_beats_the_control(data, kind):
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


def test_the_letter_column():
    record = json.loads((RESULTS / "self-tuning" / "letter.json").read_text())
    runs = pd.DataFrame(record["runs"]).query("n_train == 500")
    ours = runs[(runs.method != "fixed") | runs.chosen.eq(True)].groupby("method")
    controls = json.loads((RESULTS / "self-tuning" / "controls.json").read_text())["runs"]
    rivals = pd.DataFrame(controls).query("chosen").groupby("method").ece.agg(spread)
    raw = ours.ece.agg(spread)
    assert readme_column("Letter, 500 rows") == {
        "Cross-entropy": raw["cross-entropy"],
        "Cross-entropy, searched weight decay": rivals["weight-decay"],
        "CPC": raw["fixed"],
        "Self-tuning CPC": raw["self-tuning"],
        "Label smoothing": rivals["label-smoothing"],
        "Cross-entropy + temperature": ours.scaled_ece.agg(spread)["cross-entropy"],
    }
