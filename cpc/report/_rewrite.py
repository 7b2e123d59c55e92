"""A file's own bytes with new scores, and every other cell as it was."""

import gzip
import io
import itertools
import re
import zipfile
from pathlib import Path

import numpy as np

from cpc._arrays import Floats, Integers
from cpc.report._reader._archive import Archive
from cpc.report._reader._delimited import Delimited
from cpc.report._reader._layout import Layout
from cpc.report._reader._parse import Workbook
from cpc.report._reader._table import Table

_SUFFIXES = {
    ".parquet": ".parquet",
    ".pq": ".parquet",
    ".xlsx": ".xlsx",
    ".npz": ".npz",
    ".npy": ".npy",
}


def rewritten(
    table: Table, layout: Layout, rows: Integers, scores: Floats, source: Path, out: Path
) -> bytes:
    """The file ``source``, with ``scores`` in these ``rows`` of the layout's columns."""
    file = io.BytesIO()
    if isinstance(table, Workbook):
        suffix = _workbook(file, table, layout, rows, scores, source)
    elif isinstance(table, Delimited):
        suffix = _text(file, table, layout, rows, scores)
    elif isinstance(table, Archive):
        suffix = _arrays(file, table, layout, rows, scores, source)
    else:
        suffix = _parquet(file, table, layout, rows, scores, source)
    if _SUFFIXES.get(out.suffix.lower(), ".csv") != suffix:
        raise ValueError(f"the repaired file has the same format, so end --out in {suffix}.")
    return gzip.compress(file.getvalue(), mtime=0) if out.suffix == ".gz" else file.getvalue()


def _text(
    file: io.BytesIO, table: Delimited, layout: Layout, rows: Integers, scores: Floats
) -> str:
    text = table.content.decode(table.encoding)
    starts = [0, *itertools.accumulate(map(len, io.StringIO(text, newline="")))]
    separator = re.escape(table.separator)
    cell = rf'[ \ufeff]*((?:"(?:[^"]|"")*")?[^{separator}\r\n]*)'
    record = re.compile(separator.join([cell] * (max(layout.scores) + 1)))
    columns = sorted((column, i) for i, column in enumerate(layout.scores))
    pieces, end = [], 0
    for line, values in zip(np.asarray(table.lines)[rows].tolist(), scores.tolist(), strict=True):
        found = record.match(text, starts[line - 1])
        assert found, "the line was read as a row"
        for column, i in columns:
            old = found[column + 1]
            new = f"{100 * values[i]!r}%" if "%" in old else repr(values[i])
            new = new.replace(".", ",") if "," in old or table.decimal == "," else new
            pieces += [text[end : found.start(column + 1)], f'"{new}"' if old[:1] == '"' else new]
            end = found.end(column + 1)
    file.write("".join([*pieces, text[end:]]).encode(table.encoding))
    return ".csv"


def _workbook(
    file: io.BytesIO, table: Workbook, layout: Layout, rows: Integers, scores: Floats, source: Path
) -> str:
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(source.read_bytes()), rich_text=True)
    for line, values in zip(np.asarray(table.lines)[rows].tolist(), scores.tolist(), strict=True):
        for column, value in zip(layout.scores, values, strict=True):
            book[table.sheet].cell(line, column + 1, value if np.isfinite(value) else str(value))
    book.save(file)
    return ".xlsx"


def _parquet(
    file: io.BytesIO, table: Table, layout: Layout, rows: Integers, scores: Floats, source: Path
) -> str:
    from pyarrow import array, parquet

    stored = parquet.read_table(source)
    values = table.numbers(layout.scores)
    values[rows] = scores
    # pandas lists the index first, and Parquet stores it last.
    shift = len(table.names) - len(stored.to_pandas().columns)
    for column, new in zip(layout.scores, values.T, strict=True):
        stored = stored.set_column(column - shift, stored.column_names[column - shift], array(new))
    parquet.write_table(stored, file)
    return ".parquet"


def _arrays(
    file: io.BytesIO, table: Archive, layout: Layout, rows: Integers, scores: Floats, source: Path
) -> str:
    values, name = table.numbers(layout.scores), table.names[layout.scores[0]]
    values[rows] = scores
    np.save(
        member := file if table.bare else io.BytesIO(),
        values.reshape(table.shape(layout.scores[0])),
    )
    if table.bare:
        return ".npy"
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(file, "w") as new:
        for part in old.infolist():
            new.writestr(
                part, member.getvalue() if part.filename == f"{name}.npy" else old.read(part)
            )
    return ".npz"
