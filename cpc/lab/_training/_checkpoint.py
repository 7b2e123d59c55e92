"""Saving a run's state between epochs, and picking it up again."""

import hashlib
import io
import pickle
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from cpc._files import atomic_writer
from cpc._npz import _reporting_damage
from cpc.datasets import Split
from cpc.lab._results._records import set_aside
from cpc.lab._run import Recipe, identity_of

_VERSION = 2


def describe_run(
    model: nn.Module, loss: object, split: Split, recipe: Recipe, seed: int
) -> dict[str, Any]:
    """What must be the same for a checkpoint to belong to this run."""
    rows = hashlib.sha256()
    for array in (split.train_x, split.train_y, split.val_x, split.val_y):
        rows.update(np.ascontiguousarray(array).tobytes())
    options = vars(loss) if isinstance(loss, nn.Module) and not hasattr(loss, "update") else {}
    return {
        "network": [list(tensor.shape) for tensor in model.state_dict().values()],
        "loss": getattr(loss, "__name__", type(loss).__name__),
        "loss options": {name: value for name, value in options.items() if type(value) is float},
        "data": rows.hexdigest(),
        "recipe": identity_of(recipe),
        "seed": seed,
    }


def save_checkpoint(path: Path, run: dict[str, Any], state: dict[str, Any]) -> None:
    # torch.save would turn a full disk into an error that does not name it.
    buffer = io.BytesIO()
    torch.save({"version": _VERSION, "run": run, **state}, buffer)
    with atomic_writer(path) as file:
        file.write(buffer.getbuffer())


def load_checkpoint(path: Path, run: dict[str, Any]) -> dict[str, Any] | None:
    """The saved state, or None if there is none that can be read."""
    if not path.exists():
        return None
    state, content = None, path.read_bytes()
    try:
        with _reporting_damage(), zipfile.ZipFile(io.BytesIO(content)) as archive:
            if archive.testzip() or not (names := archive.namelist()):  # torch.load misses these
                raise ValueError
        if any(name.endswith("data.pkl") for name in names):
            with suppress(pickle.UnpicklingError):
                state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except (EOFError, RuntimeError, ValueError):
        set_aside(path, "checkpoint")
        return None
    if not isinstance(state, dict) or "run" not in state:
        raise ValueError(f"{path} is not a checkpoint of cpc.lab.train; choose another path")
    if state.get("version") not in (1, _VERSION):
        raise ValueError(f"{path} has checkpoint format {state.get('version')}; upgrade cpc")
    if changed := [name for name in run if state["run"].get(name) != run[name]]:
        raise ValueError(
            f"the checkpoint {path} belongs to a run with another {' and '.join(changed)}; "
            "choose another path, or delete it to start again"
        )
    return state
