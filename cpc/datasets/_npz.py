"""Reading a data set from a NumPy archive."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from cpc._npz import stored_arrays
from cpc.datasets._dataset import Dataset, hold_out_test_rows

_LAYOUTS = (
    ("train_x", "train_y", "test_x", "test_y"),
    ("x_train", "y_train", "x_test", "y_test"),
    ("train_images", "train_labels", "test_images", "test_labels"),
    ("x", "y"),
    ("train_tokens", "train_y", "test_tokens", "test_y"),
    ("tokens", "y"),
)


def read_npz(path: Path) -> Dataset:
    try:
        with path.open("rb") as file:
            arrays, classes = _read_arrays(file)
        inputs, labels = list(arrays.values())[::2], dict(list(arrays.items())[1::2])
        numbered, names = _number_labels(labels, classes)
        tokens = next(iter(arrays)).endswith("tokens")
        if len(inputs) == 1:
            return hold_out_test_rows(path.stem, inputs[0], numbered[0], names, tokens)
        return Dataset(
            path.stem, inputs[0], numbered[0], inputs[1], numbered[1], names, tokens=tokens
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None


def _read_arrays(file: BinaryIO) -> tuple[dict[str, NDArray[Any]], NDArray[Any] | None]:
    """The inputs and labels, in the order of their layout, and the class names if any."""
    stored = {name.lower(): array for name, array in stored_arrays(file).items()}
    for layout in _LAYOUTS:
        if stored.keys() >= set(layout):
            classes = stored["classes"].load() if "classes" in stored else None
            return {key: stored[key].load() for key in layout}, classes
    raise ValueError(
        f"found the arrays {sorted(array.name for array in stored.values())}; name them train_x, "
        "train_y, test_x and test_y, or x and y"
    )


def _number_labels(
    labels: dict[str, NDArray[Any]], classes: NDArray[Any] | None
) -> tuple[list[NDArray[Any]], tuple[str, ...]]:
    """Labels as positions in the list of class names, and that list."""
    labels = {key: _label_column(y, key) for key, y in labels.items()}
    is_text = {y.dtype.kind == "U" for y in labels.values()}
    if len(is_text) > 1:
        raise ValueError(f"one of {' and '.join(labels)} holds text, the other numbers; use one")
    if classes is None:
        values = np.unique(np.concatenate(list(labels.values())))
        return [np.searchsorted(values, y) for y in labels.values()], tuple(map(str, values))

    if classes.ndim != 1:
        raise ValueError(f"classes has shape {classes.shape}; give one name for each class")
    names = tuple(map(str, _as_text(classes)))
    if is_text == {False}:
        return list(labels.values()), names
    position = {name: i for i, name in enumerate(names)}
    for key, y in labels.items():
        unknown = ~np.isin(y, names)
        if unknown.any():
            row = unknown.argmax()
            raise ValueError(f"{key} holds {str(y[row])!r} in row {row}; add it to classes")
    return [np.array([position[name] for name in y]) for y in labels.values()], names


def _label_column(y: NDArray[Any], name: str) -> NDArray[Any]:
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim != 1:
        raise ValueError(
            f"{name} has shape {y.shape}; give one label a row (for one-hot rows, .argmax(axis=1))"
        )
    if y.dtype.kind in "SU":
        return _as_text(y)
    if y.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold whole numbers or text, not {y.dtype}")
    if y.dtype.kind == "f":
        broken = ~np.isfinite(y) | (y != np.round(y))
        if broken.any():
            row = broken.argmax()
            raise ValueError(f"{name} holds {y[row]} in row {row}; give whole numbers or text")
    return y.astype(np.int64)


def _as_text(values: NDArray[Any]) -> NDArray[np.str_]:
    return np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values.astype(str)
