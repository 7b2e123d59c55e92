"""benchmarks/choosing.py and its loaders, on small files in the layout of the originals."""

import importlib
import io
import itertools
import json
import shutil
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from torch import nn

from cpc import lab, posthoc
from cpc.datasets import Dataset

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(BENCHMARKS)
    choosing, tasks = map(importlib.import_module, ["choosing", "_tasks"])


@pytest.fixture(autouse=True)
def downloads(tmp_path, monkeypatch):
    """The folder that downloads go to. Nothing can be downloaded."""

    def offline(url, timeout):
        raise OSError("offline")

    monkeypatch.setattr(tasks, "urlopen", offline)
    monkeypatch.setenv("CPC_DATA", str(tmp_path))
    (tmp_path / "tasks").mkdir()
    return tmp_path / "tasks"


def drawing(character, drawer):
    return Image.fromarray(
        np.random.default_rng([*character.encode(), drawer]).random((105, 105)) > 0.2
    )


def write_omniglot(folder, drawers=range(20, 0, -1)):
    for number, alphabets in [(1, ["Latin", "Greek"]), (2, ["Japanese_(katakana)", "Greek"])]:
        root = f"images_background_small{number}"
        with zipfile.ZipFile(folder / f"{root}.zip", "w") as archive:
            for character in (f"{alphabet}/character01" for alphabet in alphabets):
                archive.writestr(f"__MACOSX/{root}/{character}/._0394_01.png", "no image")
                for drawer in drawers:
                    drawing(character, drawer).save(png := io.BytesIO(), "PNG")
                    archive.writestr(f"{root}/{character}/0394_{drawer:02}.png", png.getvalue())


def test_omniglot_is_the_union_split_by_drawer(downloads):
    write_omniglot(downloads)
    data = tasks.load("omniglot", None).data
    assert [name[:5] for name in data.classes] == ["Greek", "Japan", "Latin"]
    assert data.train_y.tolist() == [0] * 15 + [1] * 15 + [2] * 15
    assert data.test_y.tolist() == [0] * 5 + [1] * 5 + [2] * 5
    for image, drawer in [(data.train_x[30], 1), (data.train_x[44], 15), (data.test_x[10], 16)]:
        ink = ImageOps.invert(drawing("Latin/character01", drawer).convert("L"))
        np.testing.assert_array_equal(image[..., 0], ink.resize((32, 32), Image.LANCZOS))


def test_omniglot_is_prepared_in_the_order_that_gives_the_recorded_copy(downloads, monkeypatch):
    write_omniglot(downloads)
    usual = tasks.load("omniglot", None).data
    small = [
        [drawing(name, n).convert("L").resize((32, 32), Image.LANCZOS) for n in range(1, 21)]
        for name in usual.classes
    ]
    train_x, test_x = (x.reshape(-1, 32, 32) for x in np.split(255 - np.array(small), [15], 1))
    other = replace(usual, train_x=train_x, test_x=test_x).digest
    assert other != usual.digest
    monkeypatch.setitem(tasks.DIGESTS, "omniglot", other)
    assert tasks.load("omniglot", None).data.digest == other


def test_a_missing_or_damaged_file_is_named(downloads):
    with pytest.raises(OSError, match=r"small1\.zip \(offline\).*put it at"):
        tasks.load("omniglot", None)
    write_omniglot(downloads, drawers=[1, 3])
    with pytest.raises(ValueError, match="Greek/character01 by drawer 2"):
        tasks.load("omniglot", None)
    for name, file in [
        ("omniglot", "images_background_small2.zip"),
        ("clinc150", "data_full.json"),
    ]:
        (downloads / file).write_text("<html>")
        with pytest.raises(ValueError, match=file):
            tasks.load(name, None)


def test_clinc_is_the_same_downloaded_or_prepared(downloads, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "tokenise", lambda texts: np.array([[int(t), 0] for t in texts]))
    parts = {"val": [["3", "time"]], "train": [["1", "time"], ["2", "date"]]}
    parts |= {"test": [["4", "date"]], "oos_test": [["5", "oos"]], "oos_train": [["6", "oos"]]}
    for path in (downloads / "data_full.json", tmp_path / "clinc150.json"):
        path.write_text(json.dumps(parts))
    task = tasks.load("clinc150", None)
    assert task.data.digest == tasks.load("clinc150", tmp_path).data.digest
    assert task.data.classes == ("date", "time")
    assert (task.data.train_x[:, 0].tolist(), task.data.train_y.tolist()) == ([1, 2, 3], [1, 0, 1])
    assert (task.data.test_x.tolist(), task.out_of_scope.tolist()) == ([[4, 0]], [[5, 0]])


def test_the_prepared_omniglot_is_the_recorded_one(test_data):
    assert tasks.load("omniglot", test_data / "tasks").data.digest == tasks.DIGESTS["omniglot"]


def test_the_script_refuses_to_mix_other_data_into_the_records(downloads, monkeypatch, capsys):
    write_omniglot(downloads)
    monkeypatch.delenv("CPC_TEST_DATA", raising=False)
    monkeypatch.setattr(sys, "argv", ["choosing.py", "omniglot-1210"])
    with pytest.raises(SystemExit, match="2"):
        choosing.main()
    assert "--out" in capsys.readouterr().err


def test_every_search_is_as_large_as_the_baselines():
    assert {len(grid) for grid in choosing.GRIDS.values() if grid} == {len(choosing.FACTORS)}


@pytest.fixture
def small_setting(monkeypatch):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 3
    x = rng.integers(1, 6, (300, 4)) + 2 * y[:, None]
    data = Dataset("clinc150", x[:240], y[:240], x[240:], y[240:], "abc", tokens=True)
    task = tasks.Task(data, rng.integers(1, 10, (40, 4)))
    network = lab.Network("bag", lambda shape, n: nn.EmbeddingBag(10, n))
    monkeypatch.setitem(choosing.NETWORKS, "clinc150", network)
    monkeypatch.setattr(choosing, "GRIDS", {"cpc": (0.1, 3.0), "self-tuning": ()})
    monkeypatch.setattr(choosing, "FACTORS", (1.0,))
    monkeypatch.setattr(choosing, "SEEDS", 1)
    return choosing.Setting("clinc150", 90, lab.Recipe(epochs=2, optimiser="adamw")), task


def test_a_setting_keeps_its_results_without_its_networks(small_setting, tmp_path, monkeypatch):
    setting, task = small_setting
    data, network = task.data, choosing.NETWORKS["clinc150"]
    choosing.run_setting(setting, task, tmp_path)

    path = tmp_path / "summaries/clinc150-90.json"
    rows = json.loads(summary := path.read_text())["runs"]
    by_rule = {row["rule"]: row for row in rows if row["method"] == "cpc"}
    candidates = [row for row in rows if row["rule"] == "candidate"]
    best = min(candidates, key=lambda row: row["val_repaired_nll"])
    assert by_rule["repaired-nll"]["strength"] == best["strength"]
    assert by_rule["default"]["strength"] == 1
    assert {row["method"] for row in rows if "stopped" in row} == {"self-tuning"}

    weights = torch.load(tmp_path / "cache" / f"{best['record']}.pt")["model"]["weight"]
    logits = weights.double().numpy()[np.concatenate([data.test_x, task.out_of_scope])].mean(1)
    expected = roc_auc_score([1] * 60 + [0] * 40, softmax(logits, axis=1).max(1))
    assert best["raw_auroc"] == pytest.approx(expected, abs=2e-3)

    shutil.rmtree(tmp_path / "cache")
    path.unlink()
    choosing.run_setting(setting, task, tmp_path)
    assert path.read_text() == summary
    assert not list(tmp_path.glob("cache/*.pt"))

    monkeypatch.setitem(choosing.NETWORKS, "clinc150", replace(network, version=2))
    with pytest.raises(ValueError, match="not the network of the records"):
        choosing.run_setting(setting, task, tmp_path)


def test_in_fine_tuning_cpc_is_searched_again_at_the_baselines_rate(
    small_setting, tmp_path, monkeypatch
):
    setting, task = small_setting
    monkeypatch.setattr(choosing, "FACTORS", (0.5,))
    choosing.run_setting(setting, task, tmp_path)
    rates = {}
    for row in json.loads((tmp_path / "summaries/clinc150-90.json").read_text())["runs"]:
        if row["method"] == "cpc":
            record = json.loads((tmp_path / f"records/{row['record']}.json").read_text())
            rates[row["rule"]] = record["run"]["recipe"]["learning_rate"]
    assert rates["tuned-rate"] == rates["repaired-nll"] / 2 == setting.recipe.learning_rate / 2


def test_a_candidate_without_a_repair_is_passed_over(tmp_path, monkeypatch):
    fit, calls = posthoc.fit_calibrator, itertools.count()

    def refuse_the_first(*rows, **options):
        if next(calls) == 0:
            raise ValueError("collapsed")
        return fit(*rows, **options)

    monkeypatch.setattr(posthoc, "fit_calibrator", refuse_the_first)
    monkeypatch.setattr(choosing, "GRIDS", {})
    monkeypatch.setattr(choosing, "FACTORS", (1.0, 0.5))
    monkeypatch.setattr(choosing, "SEEDS", 1)
    x, y = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 3
    task = tasks.Task(Dataset("letter", x[:150], y[:150], x[150:], y[150:], "abc"))
    choosing.run_setting(choosing.Setting("letter", 30, lab.Recipe(epochs=1)), task, tmp_path)
    rows = json.loads((tmp_path / "summaries/letter-30.json").read_text())["runs"]
    assert [row["strength"] for row in rows if row["rule"] == "repaired-nll"] == [0.5]
    assert [row["strength"] for row in rows if row["rule"] == "candidate"] == [1.0, 0.5]
