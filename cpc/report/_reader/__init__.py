"""Reading predictions as people really save them.

`_parse` turns bytes into a table. `_infer` finds the one `Layout` that the data allow, or refuses
and names the option that settles the doubt. `_build` makes predictions from a table and its layout.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from cpc._names import listed, quoted
from cpc.report._reader._arrays import from_arrays
from cpc.report._reader._build import read_amounts, with_rows_described
from cpc.report._reader._delimited import Delimited
from cpc.report._reader._infer import infer
from cpc.report._reader._layout import Layout
from cpc.report._reader._pairing import keys_of, pair
from cpc.report._reader._parse import parse
from cpc.report._reader._predictions import (
    Found,
    Predictions,
    ReadOptions,
    RowError,
    Subgroups,
    TopPredictions,
    check_size,
)
from cpc.report._reader._roles import ID
from cpc.report._reader._table import Table

__all__ = ["Predictions", "ReadOptions", "Subgroups", "TopPredictions", "from_arrays", "read_files"]


def read_files(paths: list[Path], options: ReadOptions, *, second_logits: bool) -> list[Found]:
    """Read one model's file, or two models' with their rows paired."""
    # The groups, subgroups and weights are the first file's.
    second = replace(options, logits=second_logits, group=None, by=None, weight="none", count=None)
    data, keys, counts = [], [], None
    for path, own in zip(paths, (options, second), strict=False):
        with opened(path, own) as table:
            layout, found = infer(table, own)
            data.append(_with_notes(with_rows_described(found, table, layout), table, layout, own))
            keys.append(keys_of(table, layout) if len(paths) > 1 else {})
            if layout.count is not None:
                counts = read_amounts(table, layout.count, "count")
                width = found.probs.shape[1] if isinstance(found, Predictions) else 1
                check_size(int(counts.sum()), width)
    if len(data) > 1:
        data[1] = pair(data[0], data[1], *keys)
    if counts is None:
        return data
    rows = np.repeat(np.arange(len(counts)), counts.astype(np.int64))
    said = f"Each row stands for the number of cases in {quoted(options.count or '')}."
    return [replace(found.take(rows), counted=True).saying(said) for found in data]


@contextmanager
def opened(path: Path, options: ReadOptions) -> Iterator[Table]:
    """Parse a file, and put its name before any refusal."""
    table = None
    with path.open("rb") as file:
        try:
            yield (table := parse(file, path, options))
        except ValueError as error:
            hint = ""
            if isinstance(table, Delimited) and table.unfinished and isinstance(error, RowError):
                hint = " That line is the last, and may be cut off." * (
                    error.row == len(table.frame) - 1
                )
            raise ValueError(f"{path}: {error}{hint}") from error


def _with_notes(found: Found, table: Table, layout: Layout, options: ReadOptions) -> Found:
    """Say what was left out."""
    notes = [*table.notes, *found.notes]
    full = isinstance(found, Predictions) and not found.one_column
    for name in ("positive", "predicted", "correct") if full else ("first_label",):
        if getattr(options, name) is not None:
            notes.append(
                f"--{name.replace('_', '-')} does not apply to this file, and was not used."
            )
    unused = [i for i, name in enumerate(table.names) if i not in layout.used and name != "classes"]
    if unused:
        notes.append(
            f"Not used: {listed(table.names[i] or f'unnamed column {i + 1}' for i in unused)}."
        )
    for i in unused if layout.group is None and not table.frame.empty else ():
        if ID.fullmatch(table.names[i]) and table.frame[i].duplicated().any():
            notes.append(
                f"Values of {quoted(table.names[i])} repeat. If rows that share one are related, "
                "name it with --group, or the intervals will be too narrow."
            )
    return replace(found, notes=tuple(notes))
