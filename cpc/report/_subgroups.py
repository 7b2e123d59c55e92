"""The subgroups of ``--by``: bands of a numeric column, and finding a subgroup's rows again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cpc._arrays import Booleans, Floats
from cpc.report._reader import Subgroups

MOST_SUBGROUPS, _BANDS = 100, 5
_MOST_VALUES = 20  # a column with more numbers is a quantity, unless they just count from 0 or 1
_AGES = range(51, 121)  # but a count that goes this far is more likely the age


@dataclass(frozen=True, eq=False)
class Bands(Subgroups):
    """``ends`` holds each band's least value and the next band's. The outer ends are infinite."""

    ends: dict[str, tuple[float, float]]

    def saved(self, name: str) -> dict[str, Any]:
        return {"column": self.column, "name": name, "band": self.ends.get(name)}


def rows_of(subgroup: Mapping[str, Any], cells: Sequence[str]) -> Booleans:
    """Which cells of its column belong to the subgroup that a saved repair names."""
    if subgroup.get("band") is None:
        return np.array([cell.strip() == subgroup["name"] for cell in cells], bool)
    (low, high), values = np.array(subgroup["band"], float), _numbers(cells)  # null is open
    return np.asarray(np.isfinite(values) & ~(values < low) & ~(values >= high))


def divide(by: Subgroups, bands: int | None) -> Bands:
    """Cut a quantity into bands of about equal size. A name such as "unknown" stays apart."""
    values = _numbers(by.names)
    numbers = np.sort(values[is_number := np.isfinite(values)])
    codes = any(np.array_equal(numbers, np.arange(len(numbers)) + start) for start in (0, 1))
    if bands is None:
        is_quantity = len(numbers) in _AGES if codes else len(numbers) > _MOST_VALUES
        bands = _BANDS if is_quantity else 0
    ends, position = {}, np.zeros(len(values), np.int64)
    if bands and len(set(numbers)) > 1:
        cells = values[by.index[is_number[by.index]]]
        cuts = np.quantile(cells, np.arange(1, bands) / bands, method="higher")
        cuts = np.unique(cuts.clip(numbers[numbers > numbers[0]][0]))  # so that no band is empty
        position = np.searchsorted(cuts, values, "right")
        for low, high in pairwise([-np.inf, *cuts.tolist(), np.inf]):
            inside = numbers[(low <= numbers) & (numbers < high)]
            ends[" to ".join(dict.fromkeys(f"{x:.10g}" for x in inside[[0, -1]]))] = low, high
    apart = np.flatnonzero(~is_number if ends else np.ones(len(values)))
    position[apart] = len(ends) + np.arange(len(apart))
    if len(names := (*ends, *(by.names[i] for i in apart))) > MOST_SUBGROUPS:
        raise ValueError(
            f"{by.column!r} names {len(names):,} subgroups, and the limit is {MOST_SUBGROUPS}. "
            "Merge them, or cut numbers into --bands. For patients and the like, use --group; in "
            "Python, use groups=."
        )
    return Bands(by.column, names, position[by.index], ends)


def _numbers(cells: Sequence[str]) -> Floats:
    return np.asarray(pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce"), np.float64)
