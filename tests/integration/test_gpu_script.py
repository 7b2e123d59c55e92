"""benchmarks/gpu.py as a GPU machine meets it: a checkout, the runtime dependencies and pytest."""

import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
import torch
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(
    sys.platform == "win32" or torch.cuda.is_available(), reason="needs links, and no card"
)

# Past its check for a card, the script's tests skip and its benchmarks fail.
WITHOUT_A_CARD = """
import pathlib, sys
sys.path.insert(0, {benchmarks!r})
import gpu, _timing
_timing.RESULTS = pathlib.Path.cwd()
gpu.pick_device, gpu.device_name = str, lambda device: "no card"
gpu.main()
"""


def needed(lines, extras=(), found=None):
    """The distributions that these requirements bring with them."""
    found = {} if found is None else found
    for wanted in map(Requirement, lines):
        marker, key = wanted.marker, (wanted.name, *sorted(wanted.extras))
        applies = not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if applies and key not in found:
            found[key] = distribution(wanted.name)
            needed(found[key].requires or [], wanted.extras, found)
    return found.values()


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """Runs an environment that has links to those packages alone, and not to cpc."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for package in needed([*project["dependencies"], "pytest"]):
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / name).is_symlink():
                (site / name).symlink_to(package.locate_file(name))
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}

    def run(*arguments, cwd=folder, **variables):
        command, variables = [folder / "bin/python", *arguments], environment | variables
        return subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)

    assert all(run("-c", f"import {name}").returncode for name in ("cpc", "hypothesis", "nbformat"))
    return run


def test_it_finds_every_cuda_test_and_needs_nothing_else(bare_python, tmp_path):
    script = WITHOUT_A_CARD.format(benchmarks=str(ROOT / "benchmarks"))
    done = bare_python("-c", script, cwd=tmp_path)
    assert "ModuleNotFoundError" not in done.stdout + done.stderr
    assert done.returncode == 1

    command = [sys.executable, "-m", "pytest", "-m", "cuda", "--collect-only", "-q"]
    everything = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    count = re.search(r"(\d+)/\d+ tests collected", everything)[1]
    table = (tmp_path / "checks-cuda.md").read_text()
    assert f"| CUDA tests | skipped: {count} |" in table
    assert "| Training benchmark | failed" in table


def test_it_carries_on_when_pytest_cannot_even_start(bare_python, tmp_path):
    script = WITHOUT_A_CARD.format(benchmarks=str(ROOT / "benchmarks"))
    script = script.replace("gpu.main()", "gpu.run_benchmark = lambda _: (0, 'ran'); gpu.main()")
    done = bare_python("-c", script, cwd=tmp_path, PYTEST_ADDOPTS="--no-such-option")
    table = (tmp_path / "checks-cuda.md").read_text()
    assert done.returncode == 1
    assert "| CUDA tests | failed with status 4 |" in table
    assert "| Training benchmark | ran |" in table
