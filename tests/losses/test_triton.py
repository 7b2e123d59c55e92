"""The kernel of NVIDIA's cards, without a card: Triton's interpreter, and its compiler."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

triton = pytest.importorskip("triton")


def test_every_input_under_the_interpreter():
    """Runs each test that takes the `route` fixture. Triton reads the variable on import."""
    options = ["-q", "-p", "no:cacheprovider", "-k", "interpreted and not every_input"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", Path(__file__).parent, *options],
        env=os.environ | {"TRITON_INTERPRET": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout  # with no test selected, it would be 5


@pytest.mark.parametrize(
    ("capability", "dtype", "work", "kind", "block"),
    [
        (75, "fp16", "fp32", "labels", 1024),
        (80, "bf16", "fp32", "probabilities", 128),
        (86, "fp32", "fp32", "weighted labels", 16),
        (89, "fp64", "fp64", "labels", 512),
        (90, "fp32", "fp64", "rows in doubt", 1024),
    ],
)
def test_it_compiles(capability, dtype, work, kind, block, tmp_path, monkeypatch):
    from triton.backends.compiler import GPUTarget

    from cpc.losses._fast._cuda import _kernel

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    floats = "*fp64" if dtype == "fp64" else "*fp32"
    types = dict.fromkeys(_kernel.arg_names, floats)
    types |= {"logits": f"*{dtype}", "labels": "*i64", "lambdas": "*fp64", "doubt": "*i32"}
    types |= dict.fromkeys(["N", "C", "ignore_index"], "i32")
    unused = {
        "labels": ["masses", "weights", "doubt", "remainder"],
        "weighted labels": ["masses", "doubt", "remainder"],
        "probabilities": ["weights", "remainder"],
        "rows in doubt": ["weights"],
    }
    constants = dict.fromkeys(unused[kind]) | {"WORK": triton.language.dtype(work)}
    constants |= {"MARGIN": 14.0, "CUT": 4.2, "ROWS": 1024 // block, "BLOCK": block}
    types |= dict.fromkeys(constants, "constexpr")
    compiled = triton.compile(
        triton.compiler.ASTSource(_kernel, types, constants),
        target=GPUTarget("cuda", capability, 32),
        options={"num_warps": 8},
    )
    assert compiled.asm["cubin"]
    assert compiled.metadata.shared <= 64 * 1024  # all that capability 7.5 has
    assert "sin.approx" not in compiled.asm["ptx"]  # it is too coarse for nearly tied logits
