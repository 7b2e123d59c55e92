"""Runs on CIFAR-100 that an earlier release recorded, trained again from nothing."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cpc
from cpc.lab._results._records import Store
from cpc.lab._training._built_in import METHODS, NETWORKS
from cpc.lab._training._job import Job

RECORDED = Store(Path(__file__).parents[1] / "fixtures" / "cifar-runs")


@pytest.fixture(scope="module")
def cifar100(test_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cifar")
    subprocess.run([sys.executable, test_data / "unpack.py", folder], check=True)
    return cpc.datasets.load(folder / "cifar100.npz")


@pytest.mark.parametrize("method", ["cross-entropy", "self-tuning"])
def test_a_recorded_run_gives_its_numbers_again(cifar100, tmp_path, method):
    seeds = [record for record in RECORDED.records() if record.run.method == method]
    recorded = seeds[0]
    assert cifar100.digest == recorded.run.digest
    Job(recorded.run, METHODS[method], NETWORKS["small-vgg"], cifar100, Store(tmp_path))("cpu")
    again = Store(tmp_path).record(recorded.run)

    # Another processor rounds differently, which is as good as another seed.
    for score in ("accuracy", "ece", "nll"):
        values = [record.scores["test"]["raw"][score] for record in seeds]
        difference = again.scores["test"]["raw"][score] - np.mean(values)
        assert abs(difference) < 4 * np.std(values, ddof=1) + 0.005, score
