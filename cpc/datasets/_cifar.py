"""CIFAR-10 and CIFAR-100, and their official corrupted test sets."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cpc._arrays import check_count, check_labels
from cpc.datasets._dataset import Dataset
from cpc.datasets._download import data_root, fetch
from cpc.datasets._npz import read_npz

# Cheng and Vasconcelos (2022) use 16 corruptions without listing them. These are the 16 that
# CIFAR-C shares with the list in the code of Ovadia et al. (2019).
CIFAR_C_CORRUPTIONS = (
    "brightness",
    "contrast",
    "defocus_blur",
    "elastic_transform",
    "fog",
    "frost",
    "gaussian_blur",
    "gaussian_noise",
    "glass_blur",
    "impulse_noise",
    "pixelate",
    "saturate",
    "shot_noise",
    "spatter",
    "speckle_noise",
    "zoom_blur",
)
_ALL_CORRUPTIONS = sorted((*CIFAR_C_CORRUPTIONS, "jpeg_compression", "motion_blur", "snow"))

CIFAR_FOLDERS = {"cifar-10-batches-py": "cifar10", "cifar-100-python": "cifar100"}
N_CLASSES = {"cifar10": 10, "cifar100": 100}
_CIFAR_C_ARCHIVES = {
    "cifar10": (
        "https://zenodo.org/record/2535967/files/CIFAR-10-C.tar",
        "56bf5dcef84df0e2308c6dcbcbbd8499",
    ),
    "cifar100": (
        "https://zenodo.org/record/3555552/files/CIFAR-100-C.tar",
        "11f0ed0f1191edbf9fa23466ae6021d3",
    ),
}


def load_cifar(name: str, root: str | os.PathLike[str] | None) -> Dataset:
    """Read ``name.npz`` from the root, or else torchvision's folder, fetching it if need be."""
    root = data_root(root)
    if (root / f"{name}.npz").is_file():
        return read_npz(root / f"{name}.npz")
    source = _torchvision_class(name)
    folder = root / source.base_folder
    files = [file for file, _ in source.train_list + source.test_list] + [source.meta["filename"]]
    if not all((folder / file).is_file() for file in files):
        fetch(source.url, source.tgz_md5, folder, files)
    return read_cifar_batches(name, root)


def read_cifar_batches(name: str, root: Path) -> Dataset:
    """The batches are pickles; torchvision checks each one's MD5 before it opens it."""
    source = _torchvision_class(name)
    try:
        train, test = source(root, train=True), source(root, train=False)
    except RuntimeError:
        raise ValueError(
            f"{root / source.base_folder} is damaged or incomplete: its files do not match their "
            f"checksums. Delete the folder and load {name!r} again"
        ) from None
    return Dataset(name, train.data, train.targets, test.data, test.targets, train.classes)


def cifar_c(
    name: str, corruption: str, severity: int, *, root: str | os.PathLike[str] | None = None
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """One corrupted test set of CIFAR-10-C or CIFAR-100-C (Hendrycks and Dietterich, 2019).

    The first call downloads 2.9 GB, unless the archive or its unpacked folder is in ``root``.

    Parameters
    ----------
    name
        ``"cifar10"`` or ``"cifar100"``.
    corruption
        One of the 16 ``CIFAR_C_CORRUPTIONS``, or of the archive's other three:
        ``"jpeg_compression"``, ``"motion_blur"`` and ``"snow"``.
    severity
        From 1 (mild) to 5.
    root
        As for `load`.

    Returns
    -------
    images : numpy.ndarray
        uint8 (10000, 32, 32, 3), memory-mapped. Changing them does not change the file.
    labels : numpy.ndarray
        int64 (10000,).

    Examples
    --------
    >>> images, labels = cifar_c("cifar10", "fog", 3)  # doctest: +SKIP
    """
    if name not in N_CLASSES:
        raise ValueError(
            f"name must be 'cifar10' or 'cifar100', not {name!r}; for other images use corrupt()"
        )
    if corruption not in _ALL_CORRUPTIONS:
        raise ValueError(
            f"corruption is {corruption!r}; choose one of {', '.join(_ALL_CORRUPTIONS)}"
        )
    check_count(severity, "severity", most=5)

    folder = data_root(root) / f"CIFAR-{N_CLASSES[name]}-C"
    image_file, label_file = folder / f"{corruption}.npy", folder / "labels.npy"
    if not (image_file.is_file() and label_file.is_file()):
        files = [f"{stem}.npy" for stem in (*_ALL_CORRUPTIONS, "labels")]
        fetch(*_CIFAR_C_ARCHIVES[name], folder, files)
    images, labels = _map(image_file), _map(label_file)
    n = labels.size // 5
    if images.dtype != np.uint8 or images.shape != (5 * n, 32, 32, 3):
        raise ValueError(
            f"{image_file} holds {images.dtype} of shape {images.shape}, not five severities of "
            f"{n:,} uint8 images; delete it, and it will be unpacked again"
        )
    labels = check_labels(labels, 5 * n, N_CLASSES[name], str(label_file))
    rows = slice((severity - 1) * n, severity * n)
    return images[rows], np.array(labels[rows])


def _map(path: Path) -> NDArray[Any]:
    try:
        # Copy-on-write, because torch warns about read-only arrays.
        array: NDArray[Any] = np.load(path, mmap_mode="c", allow_pickle=False)
    except (ValueError, EOFError):
        raise ValueError(
            f"{path} is damaged or incomplete; delete it, and it will be unpacked again"
        ) from None
    return array


def _torchvision_class(name: str) -> Any:
    from torchvision.datasets import CIFAR10, CIFAR100

    return CIFAR10 if name == "cifar10" else CIFAR100
