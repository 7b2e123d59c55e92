"""Runs the recipes in the manual for tests, metrics and repairs, exactly as they are shown."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cpc import choice, metrics, stats

REFERENCE = Path(__file__).parents[2] / "book" / "reference"


def run_recipe(page, heading, **names):
    text = (REFERENCE / page).read_text("utf-8")
    exec(re.search(rf"^## {heading}.*?^```python\n(.*?)^```", text, re.S | re.M)[1], names)
    return names


@pytest.fixture(scope="module")
def fit():
    return choice.fit_logit(choice.swissmetro("time-cost"))


@pytest.fixture
def long(fit):
    """Shuffled, with situations counted within each person, and no line for a missing car."""
    rows, columns = np.nonzero(fit.data.available)
    table = {
        "person": fit.data.groups[rows],
        "situation": rows % 9,
        "alternative": np.array(fit.data.alternatives)[columns],
        "chosen": 1 * (fit.data.labels[rows] == columns),
        "p": fit.predict()[rows, columns],
    }
    return pd.DataFrame(table).sample(frac=1, random_state=0)


@pytest.mark.parametrize("kind", [int, bool])
def test_long_data_gives_the_result_of_the_wide_form(fit, long, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    long.astype({"chosen": kind}).to_csv("predictions.csv", index=False)
    made = run_recipe("stats.md", "Long data")
    found = stats.true_model_test(made["probs"], made["labels"], groups=made["people"])
    expected = stats.true_model_test(fit.predict(), fit.data.labels, groups=fit.data.groups)
    assert (found.observed, found.std) == pytest.approx((-5331.252007, expected.std))


def test_long_data_without_a_choice_is_refused(long, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    long.drop(long["chosen"].idxmax()).to_csv("predictions.csv", index=False)
    with pytest.raises(AssertionError, match="exactly one choice"):
        run_recipe("stats.md", "Long data")


@pytest.mark.parametrize("function", [stats.true_model_test, metrics.ece])
@pytest.mark.parametrize("dtype", ["float64", "Float64"])
def test_unavailable_alternatives_are_to_be_filled_and_not_dropped(long, function, dtype):
    probs = long.pivot(index=["person", "situation"], columns="alternative", values="p")
    with pytest.raises((ValueError, TypeError), match=r"fill .* with 0") as caught:
        function(probs.astype(dtype), np.ones(len(probs), int))
    assert "drop" not in str(caught.value)


def test_streaming_gives_the_result_of_all_the_rows(random_pair, capsys):
    _, probs, labels = random_pair(0)
    groups = np.arange(300) // 6
    batches = zip(*(np.array_split(each, 7) for each in (probs, labels, groups)), strict=True)
    run_recipe("metrics.md", "Streamed", batches=batches)
    assert capsys.readouterr().out == f"{metrics.ece_uncertainty(probs, labels, groups=groups)}\n"


def test_the_recipes_for_weights_and_for_risks(random_pair):
    probs, _, labels = random_pair(0, n_classes=2)
    weights = run_recipe("metrics.md", "Sampling weights", probs=probs, labels=labels)["weights"]
    assert weights[labels == 0].min() == 20 * weights[labels == 1].max()
    made = run_recipe("metrics.md", "Risk models", risk=probs[:, 1], outcome=labels)
    assert made["summary"].brier == pytest.approx(metrics.brier(probs, labels) / 2)


def test_codes_of_alternatives_match_the_columns_named_after_them(fit):
    probs = pd.DataFrame(fit.predict()).set_axis([1, 2, 3], axis=1)
    found = stats.true_model_test(probs, pd.Series(fit.data.labels + 1))
    assert found.observed == pytest.approx(-5331.252007)


def test_a_saved_repair_matches_new_columns_by_name(random_pair, tmp_path, monkeypatch):
    probs, _, labels = random_pair(0, n_classes=2)
    table = pd.DataFrame(probs / 10 + [0.9, 0], columns=["legit", "fraud"])
    rows = {"val_probs": table, "val_labels": table.columns[labels]}
    monkeypatch.chdir(tmp_path)
    made = run_recipe("posthoc.md", "Saving", **rows, new_probs=table[["fraud", "legit"]])
    assert made["probs"][:, 0].mean() == pytest.approx(labels.mean(), abs=0.05)


def test_the_recipes_for_scikit_learn(capsys):
    digits = run_recipe("sklearn.md", "Repairing a classifier")
    before, after = map(float, capsys.readouterr().out.split())
    assert 0 < after < before / 2
    rows = {"x": digits["x"][digits["y"] < 2][:, 10:14], "y": digits["y"][digits["y"] < 2]}
    made = run_recipe("sklearn.md", "A grouped search", **rows, patients=np.arange(360) // 6)
    assert made["search"].best_score_ > -np.log(2)
