import os
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
import torch
from scipy.special import softmax

matplotlib.use("Agg")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA card")


@pytest.fixture(scope="session")
def test_data():
    """The folder of CIFAR images and published predictions, which we may not redistribute."""
    folder = os.environ.get("CPC_TEST_DATA")
    if not folder:
        pytest.skip("CPC_TEST_DATA does not name a folder of CIFAR data and published predictions")
    return Path(folder)


@pytest.fixture
def simulate():
    """Logits that are the true ones times ``sharpness``, and labels drawn from the truth."""

    def draw(rows=2000, classes=3, *, sharpness=1.0, spread=1.5, seed=0):
        rng = np.random.default_rng(seed)
        truth = spread * rng.normal(size=(rows, classes))
        labels = (truth + rng.gumbel(size=truth.shape)).argmax(axis=1)
        logits = sharpness * truth
        return SimpleNamespace(logits=logits, probs=softmax(logits, axis=1), labels=labels)

    return draw
