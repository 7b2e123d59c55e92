"""Chapter 5 promises that the cell with its method can be copied and run alone."""

from pathlib import Path

import nbformat
import numpy as np
import pytest

CHAPTER = Path(__file__).parents[2] / "notebooks" / "05-any-number-of-classes.ipynb"


def test_the_method_runs_alone_and_agrees_with_every_pair():
    cells = nbformat.read(CHAPTER, as_version=4).cells
    (source,) = [cell.source for cell in cells if "def series_bec" in cell.source]
    namespace = {}
    exec(source, namespace)

    x = np.random.default_rng(0).normal(scale=5, size=50)
    value, gradient = namespace["series_bec"](x)
    gaps = x[:, None] - x
    assert value == pytest.approx(np.logaddexp(0, gaps[~np.eye(50, dtype=bool)]).mean())
    assert gradient == pytest.approx(np.tanh(gaps / 2).sum(axis=1) / (50 * 49), abs=2e-8)
