"""Reading back the plain dictionaries that the accumulators save."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_weighted(data: Mapping[str, Any], what: str) -> bool:
    """Version 1 holds counts of rows, and version 2 sums of their weights."""
    remedy = f"pass what {what}.to_dict() returned"
    if not isinstance(data, Mapping):
        raise TypeError(f"data must be a dictionary, got {type(data).__name__}; {remedy}")
    if data.get("version") not in (1, 2):
        raise ValueError(
            f"data has version {data.get('version')!r}, but this release reads versions 1 and 2; "
            f"{remedy}, or upgrade"
        )
    return bool(data["version"] == 2)


def read_columns(
    data: Mapping[str, Any], what: str, columns: Mapping[str, type]
) -> list[NDArray[Any]]:
    """Return the named lists as equally long arrays of non-negative ``int`` or ``float``."""
    remedy = f"pass what {what}.to_dict() returned"
    arrays: list[NDArray[Any]] = []
    for key, kind in columns.items():
        values, limits = data.get(key), {int: 2**63} | ({float: np.inf} if kind is float else {})
        if not (
            isinstance(values, list)
            and values
            and all(type(value) in limits and 0 <= value < limits[type(value)] for value in values)
        ):
            raise ValueError(f"data[{key!r}] must list non-negative {kind.__name__}s; {remedy}")
        if arrays and len(values) != len(arrays[0]):
            raise ValueError(
                f"data[{key!r}] has {len(values)} bins, not {len(arrays[0])}; {remedy}"
            )
        arrays.append(np.array(values, dtype=np.int64 if kind is int else np.float64))
    return arrays
