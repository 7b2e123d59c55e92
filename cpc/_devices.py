"""Choosing a device that works, and the settings and random numbers to use on it."""

import os
import random
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import nn

from cpc._arrays import check_count
from cpc._hardware import cpu_name

_OLD_BUILD = "the CUDA 12.6 build of PyTorch 2.14 from pytorch.org"
_NEW_BUILD = "a CUDA 13 build of PyTorch from pytorch.org, with NVIDIA's driver 580 or newer"


def pick_device(device: str | torch.device | None = None) -> torch.device:
    """The device asked for, or else the first of CUDA, MPS and the CPU that works."""
    others = ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if device is None:
        if cards := usable_cards():
            return torch.device("cuda" if cards[0] == "cuda:0" else cards[0])
        if torch.cuda.is_available():
            warnings.warn(f"using the CPU: {cuda_problem()}", RuntimeWarning, stacklevel=3)
        return torch.device(others[0])
    if not re.fullmatch(rf"(cuda|{'|'.join(others)})(:(0|[1-9]\d?))?", str(device)):
        choices = usable_cards() + others
        raise ValueError(f"device {str(device)!r} is not available; choose from {choices}")
    chosen = torch.device(device)
    if chosen.type == "cuda" and (problem := cuda_problem(chosen.index or 0)):
        raise ValueError(f"device {str(device)!r} is not available: {problem}")
    return chosen


def worker_devices(device: str | None, workers: int | None) -> list[str]:
    """The device of each worker. By default there is one worker a GPU, or else one a core."""
    chosen = pick_device(device)
    if chosen.type == "cuda" and device in (None, "cuda"):
        devices = usable_cards()
    elif chosen.type == "cpu":
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        devices = ["cpu"] * (cores or 1)
    else:
        devices = [str(chosen)]
    count = len(devices) if workers is None else check_count(workers, "workers")
    return [devices[index % len(devices)] for index in range(count)]


def usable_cards() -> list[str]:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [f"cuda:{index}" for index in range(count) if not cuda_problem(index)]


def cuda_problem(index: int = 0) -> str | None:
    """Why a card cannot be used, with the remedy; None if it can."""
    if not torch.cuda.is_available():
        if torch.version.cuda is None:
            return (
                "this PyTorch is built without CUDA, as pip's is on Windows. For an NVIDIA card, "
                f"install {_NEW_BUILD}; for one from before the RTX 20, {_OLD_BUILD}"
            )
        return (
            f"there is no NVIDIA card, or its driver is too old for CUDA {torch.version.cuda}. "
            f"Update the driver; a card from before the RTX 50 can instead use {_OLD_BUILD}"
        )
    if index >= torch.cuda.device_count():
        return f"the last GPU is 'cuda:{torch.cuda.device_count() - 1}'"
    if torch.version.hip:
        return None
    major, minor = torch.cuda.get_device_capability(index)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code runs on later cards of its own generation, and PTX ("compute") on any later one.
    older = [(kind, int(a)) for kind, a, b in built if (int(a), int(b)) <= (major, minor)]
    if not built or any(kind == "compute" or generation == major for kind, generation in older):
        return None
    age, build = ("new", _NEW_BUILD) if older else ("old", _OLD_BUILD)
    return f"{torch.cuda.get_device_name(index)} is too {age} for this PyTorch; install {build}"


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return cpu_name() if device.type == "cpu" else f"{cpu_name()} (MPS)"


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """The settings of a study's run, which are put back afterwards."""
    threads, benchmark = torch.get_num_threads(), torch.backends.cudnn.benchmark
    torch.set_num_threads(1)  # sums round differently with each number of threads
    torch.backends.cudnn.benchmark = True  # every training batch has the same shape
    try:
        # Unlike set_device, this takes no memory on the first card when it goes back there.
        with torch.cuda.device(device if device.type == "cuda" and device.index else -1):
            yield
    except torch.OutOfMemoryError as error:
        raise OSError(
            f"{device} ran out of memory; use fewer workers, a smaller batch_size, a smaller "
            "network or smaller images. Finished runs are kept"
        ) from error
    finally:
        torch.set_num_threads(threads)
        torch.backends.cudnn.benchmark = benchmark


def memory_format(model: nn.Module, device: torch.device) -> torch.memory_format:
    """Channels-last, which is faster, for a network made only of layers known to take it.

    Other code may call ``view``. On MPS, batch norm mishandles it (PyTorch issue 175189).
    """
    is_safe = device.type != "mps" and all(
        type(layer).__module__.startswith(("torch.nn.", "torchvision.models.resnet", "cpc."))
        and (isinstance(layer, nn.Linear) or not (layer._forward_hooks or layer._forward_pre_hooks))
        for layer in model.modules()
    )
    return torch.channels_last if is_safe else torch.contiguous_format


def compute_dtype(model: nn.Module, device: torch.device, mixed: bool) -> torch.dtype:
    """The type that autocast runs the network in: half precision wherever it is faster."""
    if not mixed:
        return torch.float32
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.get_device_capability(device)[0] >= 8
        return torch.bfloat16 if has_bfloat16 else torch.float16
    if device.type == "mps":
        return torch.float16
    # On a CPU only convolutions gain, and only with bfloat16 instructions.
    has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    convolves = any(isinstance(layer, nn.Conv2d) for layer in model.modules())
    return torch.bfloat16 if has_bfloat16 and convolves else torch.float32


@contextmanager
def seeded(device: torch.device, *keys: int) -> Iterator[None]:
    """Seed torch, NumPy and Python from ``keys`` for a block, and then put them back."""
    seed = int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type), ExitStack() as stack:
        torch.default_generator.manual_seed(seed)
        if devices:  # torch.manual_seed would reseed every other GPU as well
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        yield
