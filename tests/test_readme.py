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


SETTINGS = ["letter-520", "letter-2080", "letter-14000", "omniglot-1210", "omniglot-2904"]
SETTINGS += ["clinc150-750", "clinc150-3750", "clinc150-15000", "cifar10", "cifar100"]


def recorded(setting):
    """The rows a class, the baseline's name, and the runs with their chosen strengths."""
    if setting.startswith("cifar"):
        study = cpc.lab.load_study("shift", scale="long", data=setting, out=RESULTS / "cifar")
        runs = study.repaired_scores.rename(columns={"nll": "repaired_nll"})
        runs["raw_accuracy"] = study.scores.query("~scaled").accuracy.to_numpy()
        return runs.n_train[0] / runs.n_classes[0], "scaled-cross-entropy", runs
    summary = json.loads((RESULTS / f"choosing/summaries/{setting}.json").read_text())
    runs = pd.DataFrame(summary["runs"]).query("rule == 'repaired-nll'")
    return summary["n_train"] / summary["n_classes"], summary["baseline"], runs


def test_the_table_of_results():
    table = (ROOT / "README.md").read_text("utf-8").partition("| Task |")[2].split("\n\n")[0]
    for line, setting in zip(table.splitlines()[2:], SETTINGS, strict=True):
        each, baseline, runs = recorded(setting)
        nll = runs.pivot(index="seed", columns="method", values="repaired_nll")
        gains = 100 * nll.rsub(nll[baseline], axis=0) / nll[baseline].mean()
        expected = [f"{each:,.0f}", f"{runs[runs.method == baseline].raw_accuracy.mean():.0%}"]
        expected += [
            f"{gains[name].mean():+.1f} ± {gains[name].std():.1f}" if name in gains else ""
            for name in ("cpc", "label-smoothing", "mixup")
        ]
        task, *cells = (cell.strip() for cell in line.split("|")[1:-1])
        assert (task.lower().replace("-", ""), cells) == (setting.split("-")[0], expected)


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
