"""Compiling the CPU's kernel: once, with a message, and wherever the package is installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cpc

CALL = """
import torch, cpc
logits = torch.linspace(-3, 4, 600).repeat(3, 1)
for x in (logits, logits[:, ::30]):
    y = torch.arange(3)
    torch.testing.assert_close(cpc.cpc_loss(x, y), sum(cpc.losses.reference_terms(x, y)).mean())
"""


@pytest.fixture
def compiles(tmp_path):
    """Calls the loss from a fresh copy of the package, and tells whether it had to compile."""
    unwanted = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(cpc.__file__).parent, tmp_path / "cpc", ignore=unwanted)
    environment = os.environ | {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        environment.pop(name, None)

    def call(**variables):
        command, variables = [sys.executable, "-c", CALL], environment | variables
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (0, ""), done.stderr
        return "compiling the loss" in done.stderr

    return call


def forbid(folder):
    """A file in a folder's place stops root too, as permissions would not."""
    folder.touch()


def test_a_read_only_install_compiles_once_and_again_after_a_change(compiles, tmp_path):
    forbid(tmp_path / "cpc/losses/_fast/__pycache__")
    assert compiles()
    assert not compiles()
    with (tmp_path / "cpc/losses/_fast/_tile.py").open("a") as source:
        source.write("# an upgrade\n")
    assert compiles()


def test_with_nowhere_to_write_and_the_narrowest_vectors(compiles, tmp_path):
    forbid(tmp_path / "cpc/losses/_fast/__pycache__")
    forbid(tmp_path / "home")
    assert compiles(ATEN_CPU_CAPABILITY="default")
