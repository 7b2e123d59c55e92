from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax

from cpc.report._reader import ReadOptions, read_files


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file of predictions."""

    def run(content, name="predictions", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_files([path], ReadOptions(**options), second_logits=False)[0]

    return run


@pytest.fixture
def simulate():
    """A calibrated model's logits and probabilities, and labels drawn from them."""

    def draw(rows=2000, classes=3, *, spread=1.5, seed=0):
        rng = np.random.default_rng(seed)
        logits = spread * rng.normal(size=(rows, classes))
        labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        return SimpleNamespace(logits=logits, probs=softmax(logits, axis=1), labels=labels)

    return draw
