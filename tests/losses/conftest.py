import os
from types import SimpleNamespace

import pytest
import torch

from cpc.losses import _loss
from cpc.losses._fast import _devices

# Triton reads this as it is imported, so test_triton.py starts a process for its interpreter.
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
ROUTES = ["numba", "all pairs", pytest.param("card", marks=pytest.mark.cuda)]


@pytest.fixture(scope="session")
def quick_interpreter():
    """The interpreter rewires Triton's language at every call of a helper; once is enough."""
    from triton.runtime import interpreter

    rewire, done = interpreter._patch_lang, set()

    def once(function):
        if function.__module__ not in done:
            done.add(function.__module__)
            rewire(function)
        return SimpleNamespace(restore=lambda: None)

    interpreter._patch_lang = once


@pytest.fixture(params=["interpreted"] if INTERPRETED else ROUTES)
def route(request, monkeypatch):
    """Runs a test of CPU tensors through each way of computing the loss."""
    if request.param == "all pairs":
        monkeypatch.setattr(_loss, "_takes_all_pairs", lambda logits: True)
    elif request.param in ("card", "interpreted"):
        pytest.importorskip("triton")
        from cpc.losses._fast import _cuda

        def on_the_card(*arguments):
            moved = (a.cuda() if isinstance(a, torch.Tensor) else a for a in arguments)
            return tuple(result.cpu() for result in _cuda.evaluate(*moved))

        if INTERPRETED:  # its time goes on the number of operations, whatever their size
            request.getfixturevalue("quick_interpreter")
            if "as_shipped" not in request.node.name:
                monkeypatch.setattr(_cuda, "TERMS", _cuda.tl.constexpr(128))
        kernel = _cuda if INTERPRETED else SimpleNamespace(evaluate=on_the_card)
        monkeypatch.setattr(_devices, "_kernel", lambda device: kernel)
    return request.param
