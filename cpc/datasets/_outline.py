"""What can be said of a data set without holding its rows."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cpc.datasets._checks import random_stream
from cpc.datasets._cifar import CIFAR_FOLDERS, N_CLASSES
from cpc.datasets._dataset import Dataset
from cpc.datasets._download import data_root
from cpc.datasets._load import NAMES, load

Data = str | os.PathLike[str] | Dataset


@dataclass(frozen=True)
class Inputs:
    """The shape of one row and, if it holds token ids, the lowest and the highest."""

    shape: tuple[int, ...]
    tokens: tuple[int, int] | None = None

    @classmethod
    def of(cls, dataset: Dataset) -> "Inputs":
        x = dataset.train_x
        return cls(x.shape[1:], (int(x.min()), int(x.max())) if dataset.tokens else None)

    def made_up(self, n_rows: int) -> NDArray[Any]:
        """Random rows of this kind, always the same."""
        random, shape = random_stream(0, 9), (n_rows, *self.shape)
        if self.tokens:
            ids = random.randint(self.tokens[0], self.tokens[1] + 1, shape, dtype=np.int64)
            ids[::2, (shape[1] + 1) // 2 :] = self.tokens[0]  # the lowest is usually the padding
            return ids
        if len(self.shape) == 3:
            return random.randint(256, size=shape, dtype=np.uint8)
        return random.standard_normal(shape).astype(np.float32)


@dataclass(frozen=True)
class Outline:
    """All that planning a study needs."""

    name: str
    digest: str
    #: The training rows of each class.
    counts: Sequence[int]
    n_test: int
    inputs: Inputs

    @classmethod
    def of(cls, dataset: Dataset) -> "Outline":
        counts = np.bincount(dataset.train_y, minlength=len(dataset.classes)).tolist()
        return cls(dataset.name, dataset.digest, counts, len(dataset.test_y), Inputs.of(dataset))


def outline_without_download(data: Data) -> Outline | None:
    """CIFAR's published sizes if it is not unpacked here, with no digest; otherwise None."""
    if not isinstance(data, str) or data not in N_CLASSES:
        return None
    folder = next(folder for folder, name in CIFAR_FOLDERS.items() if name == data)
    if any((data_root(None) / name).exists() for name in (f"{data}.npz", folder)):
        return None
    counts = [50_000 // N_CLASSES[data]] * N_CLASSES[data]
    return Outline(data, "", counts, 10_000, Inputs((32, 32, 3)))


def name_of(data: Data) -> str:
    """The name that `load` gives, found without reading the data."""
    if isinstance(data, Dataset):
        return data.name
    path = Path(data).expanduser()
    if path.name in CIFAR_FOLDERS:
        return CIFAR_FOLDERS[path.name]
    return path.resolve().name if path.is_dir() else path.name.removesuffix(".npz")


def may_have_digest(data: Data, digest: str, shape: Sequence[int] | None) -> bool:
    """False if the data are at hand, and are not those with this digest and shape of row."""
    if isinstance(data, Dataset):
        return data.digest == digest
    path = Path(data).expanduser()
    # A name alone, or a folder that was read at an unknown size.
    if data in NAMES or not path.exists() or (path.is_dir() and not shape):
        return True
    with warnings.catch_warnings(action="ignore"):
        if not shape or not path.is_dir() or path.name in CIFAR_FOLDERS:
            return load(data).digest == digest
        digests = []  # it stays empty for a folder without its images, which is a name alone
        with suppress(ValueError):  # images of several sizes can be read only at a given one
            for size in (shape[0], None):
                digests.append(load(data, size=size).digest)
                if digest in digests:
                    return True
    return not digests
