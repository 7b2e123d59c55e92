"""Run the CUDA tests and the loss and training benchmarks on one card, and record each."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import torch
from _timing import save_table

from cpc._devices import device_name, pick_device

ROOT = Path(__file__).parents[1]


def run_tests():
    """The exit status of pytest, and how many tests ended in each way."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "tests.xml"
        command = [sys.executable, "-m", "pytest", "-m", "cuda", f"--junitxml={report}"]
        status = subprocess.run(command, cwd=ROOT).returncode
        cases = ElementTree.parse(report).iter("testcase")
        ends = Counter(next((child.tag for child in case), "passed") for case in cases)
    return status, ", ".join(f"{end}: {count}" for end, count in ends.items())


def run_benchmark(script):
    command = [sys.executable, ROOT / "benchmarks" / script, "--device", "cuda"]
    status = subprocess.run(command, cwd=ROOT).returncode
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
