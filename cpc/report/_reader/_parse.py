"""From bytes to a table, by library calls, once the file is known to be within the limits."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from cpc._names import listed, tidy
from cpc._npz import StoredArray, stored_arrays
from cpc.report._reader._archive import Archive
from cpc.report._reader._delimited import MAX_LINE, Delimited
from cpc.report._reader._predictions import (
    FEWER_ROWS,
    MAX_ROWS,
    MAX_VALUES,
    ReadOptions,
    check_size,
)
from cpc.report._reader._roles import find
from cpc.report._reader._table import Table

MAX_BYTES = 8_000_000_000
# A table has too few words to tell more code pages apart.
_ENCODINGS = ["utf_8", "cp1252", *(f"utf_{n}{end}" for n in (16, 32) for end in ("", "_le", "_be"))]
_PANDAS = "Convert it with pandas.{}.to_csv('predictions.csv', index=False)"
# What it is, its suffixes, its first bytes, and how to convert it.
_OTHER_FORMATS: list[tuple[str, str, tuple[bytes, ...], str]] = [
    ("R's own format", ".rda .rdata .rds", (b"RDX",), "Load it in R, and save it with write.csv"),
    ("JSON Lines", ".jsonl .ndjson", (), _PANDAS.format("read_json({!r}, lines=True)")),
    ("JSON", ".json", (b'{"', b"[{"), _PANDAS.format("read_json({!r})")),
    ("a Feather file", ".feather .arrow", (b"ARROW1",), _PANDAS.format("read_feather({!r})")),
    ("a Stata file", ".dta", (), _PANDAS.format("read_stata({!r})")),
    ("an older kind of workbook", ".ods .xlsb", (b"\xd0\xcf\x11\xe0",), "Save it as .xlsx or CSV"),
    ("HDF5, SPSS or SAS data", ".h5 .sav .sas7bdat .xpt", (b"\x89HDF",), "Export it as CSV"),
    ("a pickle", ".pkl .pt .pth", (b"\x80\x04", b"\x80\x05"), "Save its contents as CSV or .npz"),
    ("compressed, but not by gzip", ".bz2 .xz .zst .zip", (b"BZh9", b"\xfd7zXZ"), "Unpack it"),
]


class Workbook(Delimited):
    """One sheet of a workbook, whose row numbers are its lines."""

    sheet: str


def parse(file: io.BufferedReader, path: Path, options: ReadOptions) -> Table:
    """Read a table or NumPy's arrays, whichever the file's first bytes show."""
    start, suffix = file.peek(8), Path(path.name.lower().removesuffix(".gz")).suffix
    for kind, suffixes, signatures, remedy in _OTHER_FORMATS:
        if suffix in suffixes.split() or start.startswith(signatures):
            raise ValueError(f"this is {kind}. {remedy.format(str(path))}.")
    if start.startswith(b"\x93NUMPY"):
        files = {tidy(path.stem): path, "(labels)": options.labels}
        arrays = {key: StoredArray(key, partial(io.FileIO, f)) for key, f in files.items() if f}
        return Archive(arrays, options, bare=True)
    if start.startswith(b"PAR1"):
        return _parquet(file)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        if arrays := stored_arrays(file):
            return Archive(arrays, options, bare=False)
        return _workbook(file, options)
    with _damage("the compressed data", EOFError, gzip.BadGzipFile, zlib.error):
        content = _content(file)
    if (encoding := options.encoding) is None:
        # Samples are short, or a column of accented codes looks like noise.
        fit = from_bytes(content, 32, 16, threshold=2, cp_isolation=_ENCODINGS).best()
        if fit is None:
            raise ValueError("this is neither text nor NumPy's, is cut off, or needs --encoding.")
        encoding = fit.encoding
    return Delimited(content, encoding, options)


def _parquet(file: io.BufferedReader) -> Table:
    from pyarrow import ArrowException, parquet

    with _damage("the Parquet file", ArrowException, OSError):
        size = parquet.read_metadata(file)
        check_size(size.num_rows, size.num_columns - 1)
        frame = pd.read_parquet(file)
    if not frame.index.equals(pd.RangeIndex(len(frame))) or frame.index.name:
        frame = frame.reset_index(allow_duplicates=True)
    if frame.empty:
        raise ValueError("there are no rows.")
    names = [tidy(str(name)) for name in frame]
    frame = frame.set_axis(range(len(names)), axis=1)
    for i in filter(lambda i: pd.api.types.is_object_dtype(frame[i]), frame):
        if not frame[i].map(pd.api.types.is_scalar).all():  # such as an embedding
            frame[i] = "[...]"
    return Table(names, frame, None, ["A Parquet file."])


def _workbook(file: io.BufferedReader, options: ReadOptions) -> Workbook:
    # A cell takes some 30 bytes of XML, so the packed sizes show a sheet that is over the limit.
    if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
        raise ValueError(f"the workbook is over the limit of {MAX_BYTES:,} bytes. {FEWER_ROWS}")
    with _damage("this file holds no NumPy arrays, and as a workbook it", Exception):
        sheets = pd.read_excel(
            file, None, engine="openpyxl", header=None, dtype=object, na_filter=False
        )
    filled = [str(name) for name, cells in sheets.items() if not cells.empty]
    if options.sheet is None and len(filled) != 1:
        raise ValueError(f"the sheets with cells are [{listed(filled)}]. Name one with --sheet.")
    sheet = filled[0 if options.sheet is None else find(options.sheet, filled, "--sheet")]
    # As text, a sheet gets the same search for its header, and the same checks.
    cells = sheets[sheet].astype(str).replace(r"[\r\n]", " ", regex=True)
    table = Workbook(cells.to_csv(sep="\t", header=False, index=False).encode(), "utf-8", options)
    table.sheet, table.notes[0] = sheet, f"The sheet {sheet!r} of a workbook."
    return table


@contextmanager
def _damage(what: str, *kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        raise ValueError(f"{what} is cut off or damaged. Copy or save it again.") from error


def _content(file: io.BufferedReader) -> bytes:
    stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    if not file.seekable():
        return b"".join(_blocks(stream))
    for _ in _blocks(stream):  # so that a file over the limits is refused without being held
        pass
    stream.seek(0)
    return stream.read()


def _blocks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    counts, size = np.zeros(5, np.int64), 0
    while block := stream.read(2**18):
        size += len(block)
        codes = np.frombuffer(block, np.uint8)
        counts += [np.count_nonzero(codes == code) for code in b"\n\r,;\t"]
        lines = (counts[0] or counts[1]) + (block[-1] not in b"\n\r\0")
        if lines > MAX_ROWS + 1 or counts[2:].max() > MAX_VALUES or size > MAX_BYTES:
            raise ValueError(
                f"the table is over the limit of {MAX_ROWS:,} rows, {MAX_VALUES:,} values or "
                f"{MAX_BYTES:,} bytes. {FEWER_ROWS}"
            )
        if size > 4 * MAX_LINE * (lines + 1):
            raise ValueError(f"a line is over the limit of {MAX_LINE:,} characters. Shorten it.")
        yield block
