"""Choosing a device's kernel. Each is imported at its first use, since compilers load slowly."""

import logging
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor


def evaluate(logits: Tensor, *arguments: Any) -> Any:
    """The results of `row_terms`, and the gradient ``(N, C)`` of each row's loss."""
    if kernel := _kernel(logits.device):
        return kernel.evaluate(logits, *arguments)
    moved = (a.cpu() if isinstance(a, Tensor) else a for a in (logits, *arguments))
    return tuple(result.to(logits.device) for result in evaluate(*moved))


@cache
def _kernel(device: torch.device) -> ModuleType | None:
    if device.type == "cpu":
        return import_module("cpc.losses._fast._cpu")
    if (
        device.type != "cuda"
        or torch.version.hip
        or torch.cuda.get_device_capability(device) < (7, 5)
    ):
        return None
    try:  # Triton is missing on Windows, and elsewhere it needs a C compiler to start
        import_module("triton").runtime.driver.active.get_current_target()
    except Exception as error:
        text = "cpc: large batches of the loss will go through the CPU, as Triton cannot start: %s"
        logging.getLogger("cpc").warning(text, error)
        return None
    return import_module("cpc.losses._fast._cuda")
