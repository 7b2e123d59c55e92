from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import cpc
from cpc.lab import Recipe
from cpc.lab._studies import _designs
from cpc.lab._training import _job


@pytest.fixture(scope="session")
def letter():
    return cpc.datasets.load("letter").split(n_train=200, n_val=200)


@pytest.fixture(scope="session")
def images():
    """A small, learnable set of 28 x 28 images, with class names that look like markup."""
    fashion = cpc.datasets.load("fashion").split(n_train=200, n_val=0, n_classes=4)
    names = ("$\\nonsense$", "<b>bold</b>", "_c", "d")
    test_x, test_y = fashion.test_x[:60], fashion.test_y[:60]
    return cpc.datasets.Dataset("a $set$", fashion.train_x, fashion.train_y, test_x, test_y, names)


@pytest.fixture(scope="session")
def table():
    random = np.random.default_rng(0)
    y = np.arange(700) % 5
    x = random.normal(size=(700, 5)) + 1.5 * np.eye(5)[y]
    return cpc.datasets.Dataset("table", x[:500], y[:500], x[500:], y[500:], tuple("abcde"))


@pytest.fixture
def tiny(monkeypatch):
    """Shrinks the quick scale to a few steps. Call it to change the recipe."""

    def shrink(**changes):
        recipe = Recipe(**{"epochs": 2, "epoch_steps": 4, "batch_size": 32} | changes)
        for scales in _designs.STUDIES.values():
            small = replace(scales["quick"], recipe=recipe, seeds=2, shift_images=20)
            monkeypatch.setitem(scales, "quick", small)

    shrink()
    return shrink


@pytest.fixture
def run(tmp_path, tiny):
    def run(study, data, **options):
        """On the CPU, even beside a card: only there does a run repeat bit for bit."""
        options = {"out": tmp_path, "device": "cpu"} | options
        return cpc.lab.run_study(study, data=data, progress=False, **options)

    yield run
    plt.close("all")


@pytest.fixture
def trained(monkeypatch):
    """The checkpoint name of every call to train."""
    names = []

    def spy(*args, **options):
        names.append(options["checkpoint"].stem)
        return cpc.lab.train(*args, **options)

    monkeypatch.setattr(_job, "train", spy)
    return names
