import os
import subprocess
import sys

import pytest

import cpc
from cpc.report import _files


def python(*args, **options):
    return subprocess.run([sys.executable, *map(str, args)], capture_output=True, **options)


def test_version(cpc_command):
    assert cpc_command("--version").out == f"cpc {cpc.__version__}\n"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["report", "absent.csv"], "absent.csv: No such file"),
        (["report", "."], "Is a directory"),
        (["report"], "Missing argument"),
        (["report", "a.csv", "--colour"], "No such option"),
        (["report", "a.csv", "--bins", "0"], "--bins"),
        (["report", "a.csv", "--bins", "1000000000"], "--bins"),
        (["report", "a.csv", "--logits", "--percent"], "contradict"),
        (["report", "a.csv", "--against-probs"], "Add --against"),
        (["report", "a.csv", "--weight", "w", "--count", "n"], "contradict"),
        (["report", "a.csv", "--bands", "3"], "Add --by"),
        (["report", "a.csv", "--repair-method", "platt"], "isotonic"),
        (["summarise"], "No such command"),
    ],
)
def test_a_mistake_ends_with_one_message_and_status_2(cpc_command, args, message):
    result = cpc_command(*args)
    assert (result.status, result.out) == (2, "")
    assert result.err.count("Error:") == 1
    assert message in result.err


def test_ctrl_c_ends_quietly(cpc_command, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(_files, "read_files", interrupt)
    result = cpc_command("report", "a.csv")
    assert (result.status, result.out, result.err) == (130, "", "")


def test_a_report_imports_nothing_slow(simulate, save_csv):
    model = simulate(300)
    path = save_csv("a.csv", model.probs, model.labels)
    result = python("-X", "importtime", "-m", "cpc", "report", path, "--against", path, text=True)
    assert result.returncode == 0
    imported = {line.rsplit("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "matplotlib", "scipy.stats"}


@pytest.mark.skipif(os.name == "nt", reason="there is no /dev/stdin")
def test_a_pipe_is_read_and_an_ascii_terminal_is_no_obstacle():
    table = "é,猫,label\n0.9,0.1,é\n0.3,0.7,猫\n0.6,0.4,猫\n".encode()
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    result = python("-m", "cpc", "report", "/dev/stdin", input=table, env=environment)
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"3 rows, 2 classes" in result.stdout
