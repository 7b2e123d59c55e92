"""Reading a file of predictions as people really save it.

`_columns` and `_archive` find the scores, and `_assemble` tries each column that may hold the
labels. Choices go into the result's ``notes``, and doubtful ones into its ``cautions``. Where
nothing settles a choice, the reader stops and names the option that does.
"""

import gzip
import io
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

from cpc._npz import StoredArray, stored_arrays
from cpc.report._reader._archive import read_archive
from cpc.report._reader._arrays import from_arrays
from cpc.report._reader._columns import read_table
from cpc.report._reader._names import tidy
from cpc.report._reader._pairing import align
from cpc.report._reader._predictions import (
    Found,
    Predictions,
    ReadOptions,
    Subgroups,
    TopPredictions,
)

__all__ = [
    "Predictions",
    "ReadOptions",
    "Subgroups",
    "TopPredictions",
    "align",
    "from_arrays",
    "read_files",
    "read_predictions",
]

# What it is, its suffixes, its first bytes, and how pandas reads it.
_OTHER_FORMATS: list[tuple[str, str, tuple[bytes, ...], str]] = [
    ("JSON Lines", ".jsonl .ndjson", (), "read_json({!r}, lines=True)"),
    ("JSON", ".json", (b'{"', b"[{"), "read_json({!r})"),
    ("a Parquet file", ".parquet .pq", (b"PAR1",), "read_parquet({!r})"),
    ("a Feather file", ".feather .arrow", (b"ARROW1",), "read_feather({!r})"),
    ("a workbook", ".xlsx .xlsm .ods", (b"\xd0\xcf\x11\xe0",), "read_excel({!r})"),
    ("an HDF5 file", ".h5 .hdf5", (b"\x89HDF",), "read_hdf({!r})"),
    ("a Stata file", ".dta", (), "read_stata({!r})"),
    ("an SPSS file", ".sav", (), "read_spss({!r})"),
    ("a SAS file", ".sas7bdat .xpt", (), "read_sas({!r})"),
    ("a pickle (open only your own)", ".pkl", (b"\x80\x04", b"\x80\x05"), "read_pickle({!r})"),
    ("compressed, but not by gzip", ".bz2 .xz .zst", (b"BZh9", b"\xfd7zXZ"), "read_csv({!r})"),
]


def read_predictions(path: Path, options: ReadOptions) -> Found:
    """Read a table, a NumPy archive or a NumPy array, whichever the file's first bytes show."""
    with path.open("rb") as file:
        start = file.peek(8)
        try:
            if start.startswith(b"\x93NUMPY"):
                return _read_arrays(path, options)
            _refuse_other_formats(path, start)
            if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                return read_archive(stored_arrays(file), options)
            return read_table(file, options)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(
                f"{path}: the compressed data is cut off or damaged. Copy or save the file again."
            ) from error
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error


def _read_arrays(path: Path, options: ReadOptions) -> Found:
    if options.labels is None:
        raise ValueError("this is a single NumPy array. Give its labels with --labels FILE.npy.")
    score, label = tidy(path.stem), tidy(options.labels.stem)
    label = f"{label} (labels)" if label == score else label
    files = {score: path, label: options.labels}
    arrays = {name: StoredArray(name, partial(io.FileIO, file)) for name, file in files.items()}
    return read_archive(arrays, replace(options, columns=score, label=label, labels=None))


def _refuse_other_formats(path: Path, start: bytes) -> None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    for kind, suffixes, signatures, call in _OTHER_FORMATS:
        if suffix in suffixes.split() or start.startswith(signatures):
            raise ValueError(
                f"this is {kind}. Convert it with "
                f"pandas.{call.format(str(path))}.to_csv('predictions.csv', index=False)."
            )


def read_files(paths: list[Path], options: ReadOptions, *, second_logits: bool) -> list[Found]:
    """Read one model's file, or two models' with their rows paired."""
    data = [read_predictions(paths[0], options)]
    for path in paths[1:]:
        second = replace(options, logits=second_logits, group=None, by=None)
        data.append(align(data[0], read_predictions(path, second)))
    return data
