"""A user's run is reused exactly when nothing has changed."""

import importlib
import linecache
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from torch import nn

from cpc.lab import Method, Network, Recipe, load_study, plan_study

FIXTURES = Path(__file__).parents[1] / "fixtures"

HELPER = """
S, POWER, LATE = 0.1, 2, 100
def penalty(logits):
    return logits.square().mean()
"""
OTHER = "def penalty(logits):\n    return logits.abs().mean()\n"
OWN = '''
import os, pathlib
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from cpc.lab import Method, Network
from helper import penalty

layers, SLOPE, DROP, MOMENTUM, FROZEN, RATE, UPSTREAM = 2, 0.01, 0.1, 0.1, False, 0.05, 1.0
WEIGHTS, CALLS = torch.tensor([1.0, 1.0, 1.0, 1.0, 1.5]), []
ACT = nn.ReLU

class Net(nn.Module):
    def __init__(self, n_classes):
        super().__init__()
        self.layers, self.norm = nn.ModuleList(), nn.BatchNorm1d(5, momentum=MOMENTUM)
        for _ in range(layers):
            self.layers.append(nn.Linear(5, 5))
        self.act = ACT()
        self.layers[0].requires_grad_(not FROZEN)
        self.head, self.gain = nn.Linear(5, n_classes), 1 + np.random.rand()

    def forward(self, x):
        for layer in self.layers:
            x = F.leaky_relu(layer(x), SLOPE)
        x = UPSTREAM * x + (1 - UPSTREAM) * x.detach()
        return self.head(F.dropout(self.gain * self.act(self.norm(x)), DROP, self.training))

class Mine(nn.Module):
    steps = 0

    def __init__(self, strength):
        super().__init__()
        self.strength = strength * float(os.environ.get("OWN_FACTOR", "1"))

    def forward(self, logits, target):
        """The loss."""
        from helper import S
        CALLS.append(1)
        self.steps += 1
        share = float(pathlib.Path(__file__).with_name("share.txt").read_text())
        value = F.cross_entropy(logits, target, WEIGHTS, label_smoothing=share)
        return value + S * self.strength * penalty(logits) * (1 if self.steps < 500 else 2)

def recipe(usual, strength):
    return type(usual)(epochs=1, learning_rate=RATE)

mine = Method("mine", lambda s: Mine(s), [0.5], label="A", recipe=recipe, version=1)
network = Network("net", lambda shape, n_classes: Net(n_classes))
'''
FILES = {"helper.py": HELPER, "other.py": OTHER, "own.py": OWN, "share.txt": "0.125"}


@pytest.fixture
def trains(run, table, trained, tmp_path, monkeypatch):
    """Edits the user's files, runs their study, and counts the networks that it trains."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def count(old="", new=""):
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (tmp_path / name).write_text(text.replace(old, new))
            monkeypatch.delitem(sys.modules, Path(name).stem, raising=False)
        importlib.invalidate_caches()
        linecache.clearcache()
        trained.clear()
        run("quickstart", table, seeds=1, methods=["own:mine"], network="own:network")
        return len(trained)

    assert count() == 1
    return count


CHANGES = [
    ("UPSTREAM = 2,", "UPSTREAM = 8,"),
    ("2, 0.01,", "2, 0.02,"),
    ("0.01, 0.1,", "0.01, 0.11,"),
    ("0.1, False", "0.2, False"),
    ("False, 0.05", "True, 0.05"),
    ("0.05, 1.0", "0.051, 1.0"),
    ("0.05, 1.0", "0.05, 0.5"),  # only the gradients differ
    ("1.0, 1.5]", "1.0, 1.51]"),
    ("LATE = 0.1,", "LATE = 0.1001,"),
    ("0.125", "0.126"),
    ("from helper import penalty", "from other import penalty"),
    ("< 500", "< 600"),  # only the source differs
    ("x.detach()", "x.detach().clamp(max=99)"),  # likewise, in a layer
    ("ACT = nn.ReLU", "ACT = nn.ReLU6"),  # they differ only once the weights have grown
    ("version=1", "version=2"),
]


def test_any_change_trains_again_and_undoing_it_does_not(trains):
    assert {change: trains(*change) for change in CHANGES} == dict.fromkeys(CHANGES, 1)
    assert trains() == trains(*CHANGES[0]) == 0


def test_comments_layout_labels_and_other_candidates_train_nothing_again(trains):
    edits = [
        ("class Mine", "# A comment.\n\n\nclass Mine"),
        ("The loss.", "Another docstring."),
        ("lambda s: Mine(s)", "lambda s: Mine(\n    s,\n)"),
        ('label="A"', 'label="B"'),
        ("2, 100", "3, 200"),
    ]
    assert {edit: trains(*edit) for edit in edits} == dict.fromkeys(edits, 0)
    assert trains("[0.5]", "[0.5, 1.0]") == 1


def test_rounding_is_no_change_but_a_setting_in_the_environment_is(trains, tmp_path, monkeypatch):
    shutil.rmtree(tmp_path / "cache")
    monkeypatch.setenv("OWN_FACTOR", "1.000001")
    assert trains() == 0
    monkeypatch.setenv("OWN_FACTOR", "1.01")
    assert trains() == 1


def test_another_process_with_other_vector_instructions_trains_nothing(trains, table, tmp_path):
    code = """if True:
        import cpc, own
        options = {"methods": [own.mine], "network": own.network}
        print(len(cpc.lab.load_study("quickstart", data="table", out=".", **options).records))"""
    plain = {"ATEN_CPU_CAPABILITY": "default", "MKL_ENABLE_INSTRUCTIONS": "SSE4_2"}
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | plain
    )
    assert printed.strip() == b"1"


def test_an_interrupted_run_is_not_resumed_with_another_loss(run, table):
    settings, epochs = {"share": 0.1}, []
    mine = Method("mine", lambda: nn.CrossEntropyLoss(label_smoothing=settings["share"]))

    def stop(run, number, epoch):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("quickstart", table, seeds=1, methods=[mine], callback=stop)
    for settings["share"] in (0.2, 0.1):
        run(
            "quickstart", table, seeds=1, methods=[mine], callback=lambda _, n, __: epochs.append(n)
        )
    assert epochs == [1, 2, 2]


def test_a_setting_that_changes_during_a_study_is_never_recorded_as_the_old_one(
    run, table, tmp_path
):
    settings = {"share": 0.1}
    mine = Method("mine", lambda: nn.CrossEntropyLoss(label_smoothing=settings["share"]))
    with pytest.raises(ValueError, match="when the study began"):
        run("quickstart", table, methods=[mine], callback=lambda *_: settings.update(share=0.2))
    assert len(list(tmp_path.glob("records/*"))) == 1


def test_a_changed_network_is_refused_when_the_study_is_opened(run, table):
    width = [4]
    network = Network("n", lambda _, n: nn.Sequential(nn.Linear(5, *width), nn.Linear(*width, n)))
    study = run("quickstart", table, seeds=1, network=network)
    assert load_study("quickstart", data="table", network=network, out=study.out) == study
    width[0] = 6
    with pytest.raises(ValueError, match="has changed"):
        load_study("quickstart", data="table", network=network, out=study.out)


def test_a_users_study_of_version_2_opens_by_name_and_with_its_code():
    mine = Method("smoothed", lambda s: nn.CrossEntropyLoss(label_smoothing=s), (0.1, 0.2))
    linear = Network("linear", lambda shape, n_classes: nn.Linear(shape[0], n_classes))
    in_full = {"methods": ["cross-entropy", mine], "network": linear, "recipe": Recipe(epochs=2)}
    for given in ({}, {"methods": ["smoothed", "cross-entropy"], "network": "linear"}, in_full):
        study = load_study("quickstart", out=FIXTURES / "study-v2-own", **given)
        assert study.table()["NLL repaired"].to_dict() == {
            "Cross-entropy": "2.93",
            "My smoothing": "2.93",
        }
        assert len(study.search) == 2


def test_a_users_study_of_version_3_counts_as_finished_on_this_processor_and_python():
    mine = Method("smoothed", lambda s: nn.CrossEntropyLoss(label_smoothing=s), (0.1, 0.2))
    linear = Network("linear", lambda shape, n_classes: nn.Linear(shape[0], n_classes))
    options = {"methods": [mine], "network": linear, "recipe": Recipe(epochs=2)}
    options["out"] = FIXTURES / "study-v3-own"
    assert plan_study("quickstart", seeds=1, **options).done.all()
    scores = load_study("quickstart", **options).scores
    assert scores.hits.tolist() == scores.accuracy.tolist()
