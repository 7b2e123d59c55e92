import json
import shutil
import sys
from pathlib import Path

import pytest

from cpc.cli import main


@pytest.fixture
def cpc_command(capsys):
    def command(*args):
        with pytest.raises(SystemExit) as exit:
            main([str(arg) for arg in args])
        return exit.value.code, *capsys.readouterr()

    return command


def test_quickstart_prints_its_table_and_saves_what_report_reads(cpc_command, tmp_path):
    options = [
        "--seeds",
        1,
        "--workers",
        1,
        "--device",
        "cpu",
        "--save-predictions",
        "--out",
        tmp_path,
    ]
    status, out, err = cpc_command("run", "quickstart", *options)
    assert status == 0
    assert "100%" in err
    assert (tmp_path / "figures" / "quickstart-quick-letter.png").read_bytes()[1:4] == b"PNG"
    ece = {}
    for method in ("cross-entropy", "cpc"):
        (file,) = tmp_path.glob(f"predictions/{method}-0-*.npz")
        ece[method] = json.loads(cpc_command("report", file, "--json")[1])["ece"]
        assert f" {100 * ece[method]:.1f} " in out
    assert ece["cpc"] < ece["cross-entropy"] / 2


def test_records_made_from_a_renamed_copy_of_the_data_still_give_the_figure(cpc_command, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "study-v1", tmp_path / "runs")
    for path in tmp_path.glob("runs/records/*.json"):
        record = json.loads(path.read_text())
        record["run"]["data"] = "my-copy"
        path.write_text(json.dumps(record))
    options = ["--seeds", 1, "--workers", 1, "--device", "cpu", "--out", tmp_path / "runs"]
    assert cpc_command("run", "quickstart", *options)[0] == 0
    assert (tmp_path / "runs" / "figures" / "quickstart-quick-letter.png").exists()


def test_listing_runs_nothing(cpc_command, tmp_path):
    status, out, _ = cpc_command("run", "examples", "--list", "--out", tmp_path)
    assert status == 0
    assert "28 runs, 0 of them done" in out
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("study", ["classes", "shift"])
def test_listing_needs_no_data(cpc_command, tmp_path, monkeypatch, study):
    monkeypatch.setenv("CPC_DATA", str(tmp_path))
    monkeypatch.setattr("cpc.datasets._cifar.fetch", lambda *args: pytest.fail("a download"))
    status, out, _ = cpc_command("run", study, "--scale", "paper", "--list", "--out", tmp_path)
    assert status == 0
    assert "scaled-cross-entropy" in out
    assert " 45000 " in out
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["figure-9"], "no study 'figure-9'"),
        (["pairs", "--data", "missing.npz"], "missing.npz"),
        (["pairs", "--sbatch", "time=5"], "add --slurm"),
        (["pairs", "--device", "abacus"], "abacus"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(cpc_command, tmp_path, args, message):
    status, out, err = cpc_command("run", *args, "--out", tmp_path)
    assert (status, out) == (2, "")
    assert message in err
    assert len(err.splitlines()) == 1


OWN = """
from torch import nn
from cpc.lab import Method, Network, Recipe

mine = Method("mine", lambda s: nn.CrossEntropyLoss(label_smoothing=s[0]), [(0.1, 1), (0.2, 2)])
linear = Network("linear", lambda shape, n_classes: nn.Linear(shape[0], n_classes))
brief = Recipe(epochs=1)
"""


def test_own_parts_are_imported_from_the_current_folder(cpc_command, tmp_path, monkeypatch):
    (tmp_path / "own_parts.py").write_text(OWN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    options = ["--method", "cpc", "--method", "own_parts:mine", "--seeds", 1]
    options += ["--network", "own_parts:linear", "--recipe", "own_parts:brief"]
    status, out, _ = cpc_command("run", "quickstart", *options, "--estimate", "--slurm")
    assert status == 0
    assert "(0.2, 2)" in out
    assert "login node" in out
    status, out, _ = cpc_command("run", "quickstart", *options, "--workers", 1, "--device", "cpu")
    assert status == 0
    assert "letter, linear" in out
    assert len(list(tmp_path.glob("runs/figures/quickstart-quick-letter-linear-*.png"))) == 1
