"""Run the CUDA tests and the loss and training benchmarks on one card, and record each.

It works offline from a checkout, and needs only the package's dependencies and pytest.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import torch

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))  # the checkout need not be installed

from _timing import save_table  # noqa: E402

from cpc._devices import device_name, pick_device  # noqa: E402


def run_python(*arguments):
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": paths}
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment).returncode


def files_with_cuda_tests():
    """Only these are collected, since other tests import the book's tools and rival libraries.

    The loss's fixture `route` gives a test a CUDA case.
    """
    marked = re.compile(r'mark\.cuda|\(route\b|usefixtures\("route"')
    return [
        path
        for path in sorted(ROOT.glob("tests/**/test_*.py"))
        if "integration" not in path.relative_to(ROOT).parts
        and marked.search(path.read_text(encoding="utf-8"))
    ]


def run_tests():
    """The exit status of pytest, and how many tests ended in each way."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "tests.xml"
        options = ["-m", "cuda", "--continue-on-collection-errors", f"--junitxml={report}"]
        status = run_python("-m", "pytest", *options, *files_with_cuda_tests())
        if not report.exists():  # pytest is missing, or crashed
            return status, f"failed with status {status}"
        cases = ElementTree.parse(report).iter("testcase")
        ends = Counter(next((child.tag for child in case), "passed") for case in cases)
    return status, ", ".join(f"{end}: {count}" for end, count in ends.items())


def run_benchmark(script):
    status = run_python(ROOT / "benchmarks" / script, "--device", "cuda")
    return status, f"failed with status {status}" if status else "recorded"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    try:
        card = device_name(pick_device("cuda"))
    except ValueError as error:
        parser.exit(2, f"Error: {error}.\n")
    steps = {
        "CUDA tests": run_tests,
        "Loss benchmark": lambda: run_benchmark("loss.py"),
        "Training benchmark": lambda: run_benchmark("training.py"),
    }
    rows, statuses = [], []
    for name, step in steps.items():  # a card is rare, so one failure does not stop the rest
        started = time.monotonic()
        status, outcome = step()
        statuses.append(status)
        seconds = f"{time.monotonic() - started:.0f}"
        rows.append({"Step": name, "Outcome": outcome, "Seconds": seconds})
        setting = f"torch {torch.__version__}, CUDA {torch.version.cuda}"
        save_table("checks-cuda", rows, setting=setting, hardware=card)
    sys.exit(int(any(statuses)))


if __name__ == "__main__":
    main()
