"""Bringing a user's arrays and options into the one form that the rest of the package expects."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cpc._arrays import as_numpy, check_count


def random_stream(seed: int, purpose: int) -> np.random.RandomState:
    """Independent random numbers for each purpose.

    NumPy promises that ``RandomState`` gives the same numbers in every release, which it does
    not for ``Generator``, and recorded runs must find their rows again.
    """
    return np.random.RandomState(np.random.MT19937([purpose, check_count(seed, "seed", least=0)]))


def as_inputs(x: Any, name: str, tokens: bool = False) -> NDArray[Any]:
    """A float32 table N x D, uint8 images N x H x W x channels, or int64 token ids N x L."""
    x = as_numpy(x, name)
    if x.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold numbers, not {x.dtype}; encode text columns first")
    if tokens and x.size:
        if x.dtype.kind not in "iu" or x.ndim != 2 or x.min() < 0:
            raise ValueError(
                f"{name} holds {x.dtype} of shape {x.shape}, from {x.min()}; token ids are "
                "integers from 0, padded to one length as (N, L)"
            )
        return np.ascontiguousarray(x, dtype=np.int64)
    if x.ndim not in (2, 3, 4) or x.size == 0:
        raise ValueError(
            f"{name} has shape {x.shape}; give a table (N, D) or images (N, H, W) or "
            "(N, H, W, channels), with at least one row"
        )
    return _as_table(x, name) if x.ndim == 2 else _as_images(x, name)


def _as_table(x: NDArray[Any], name: str) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        table = np.ascontiguousarray(x, dtype=np.float32)
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise ValueError(
            f"{name} holds {x[row, column]} in row {row}, column {column}, which is not a finite "
            "float32; fill it in or drop the row"
        )
    return table


def _as_images(x: NDArray[Any], name: str) -> NDArray[np.uint8]:
    if x.ndim == 3:
        x = x[..., None]
    if x.shape[3] not in (1, 3):
        if x.shape[1] not in (1, 3):
            raise ValueError(
                f"{name} has shape {x.shape}; images need 1 or 3 channels, so convert them to "
                "grey or RGB"
            )
        x = x.transpose(0, 2, 3, 1)
    if x.dtype != np.uint8:
        white = 255 if x.dtype.kind in "iu" else 1
        outside = ~((x >= 0) & (x <= white))
        if outside.any():
            where = np.unravel_index(outside.argmax(), x.shape)
            raise ValueError(
                f"{name} holds {x[where]} in image {where[0]}; pixels must be integers from 0 to "
                "255 or floats from 0 to 1, so undo any normalisation"
            )
        if white == 1:
            x = np.rint(x * np.float32(255))
    return np.ascontiguousarray(x, dtype=np.uint8)
