"""From text to named columns: the separator, any title and ragged rows. pandas reads the cells."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from cpc._names import listed, tidy
from cpc.report._reader import _roles as roles
from cpc.report._reader._predictions import MAX_CLASSES, ReadOptions, check_size
from cpc.report._reader._table import Table, number

MAX_LINE = 5_000_000  # room for the most classes, at full precision
_HEAD_LINES = 200  # the header is looked for within these
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_ENCODINGS = {"ascii": "UTF-8", "cp1252": "WINDOWS-1252"}
_Lines = Iterator[tuple[int, str]]


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def numeric(self) -> list[bool]:
        return [number(cell) is not None for cell in self.cells]


class Delimited(Table):
    """A table in text, which remembers how it was written."""

    def __init__(self, content: bytes, encoding: str, options: ReadOptions) -> None:
        given = (options.label, options.predicted, options.correct, options.group, options.by)
        named = {tidy(name).casefold() for name in given if name is not None}

        def holds_names(name: str) -> bool:
            kinds = (roles.LABEL, roles.RARER_LABEL, roles.PREDICTED, roles.CORRECT)
            return name.casefold() in named or roles.is_a(name, *kinds)

        lines = _lines(content, encoding)
        head = _take_head(lines)
        self.content, self.encoding = content, codecs.lookup(encoding).name
        self.separator, rows, top = _find_separator(head, holds_names)
        shown = _ENCODINGS.get(self.encoding, self.encoding.upper())
        self.notes = [f"{shown} text, separated by {_SEPARATORS[self.separator]}."]
        if top is None:
            self.names, header = _number_columns(rows, options.label), None
            self.notes.append("There is no header, so the classes are numbered in column order.")
        else:
            self.names, header = _read_header(rows, top), rows[top].cells
            self.notes += [f"The header is line {rows[top].line}; skipped the text above it."][:top]
            rows = rows[top + 1 :]
        check_size(0, len(self.names) - 1)
        commas = any(re.search(r"\d,\d", " ".join(row.cells)) for row in rows)
        self.decimal = "," if commas and self.separator != "," else "."
        body = self._rows(itertools.chain(head[rows[0].line - 1 :], lines), header)
        # Classes and groups stay as they are written: the code 1.10 is not the code 1.1.
        texts = {i: object for i, name in enumerate(self.names) if holds_names(name)}
        frames, numbers = [], []
        while block := list(itertools.islice(body, max(200, 500_000 // len(self.names)))):
            numbers.append(np.array([line for line, _ in block]))
            text = "".join(row for _, row in block).replace("\0", "\1")  # pandas stops at a NUL
            frames.append(
                pd.read_csv(
                    io.BytesIO(text.encode()),
                    sep=self.separator,
                    decimal=self.decimal,
                    header=None,
                    dtype=texts,
                    na_filter=False,
                    low_memory=False,
                )
            )
        if not frames:
            raise ValueError("there are no rows below the header.")
        frame = pd.concat(frames, ignore_index=True)
        super().__init__(self.names, frame, np.concatenate(numbers), self.notes)

    def _rows(self, lines: _Lines, header: list[str] | None) -> _Lines:
        """Yield the lines that are rows. pandas would pad a short one, and lose count of lines."""
        width, separator, repeats = len(self.names), self.separator, 0
        blank, line = f" \t\n\xa0{separator}", "\n"
        header_line = separator.join(header or ()).replace(" ", "") + "\n"
        for at, line in lines:
            plain = separator != " " and '"' not in line and line.count(separator) == width - 1
            if plain and line.strip(blank) and line.replace(" ", "") != header_line:
                yield at, line
            elif (cells := _cells(at, line, lines, separator)) == header:
                repeats += 1
            elif text := "".join(cells).strip():
                # An open quote swallows the rows after it, and leaves a table that looks whole.
                if "\n" in text and text.count(separator) >= max(width - 1, 2):
                    raise ValueError(f"line {at} opens a quote and leaves it open. Close it.")
                if len(cells) < width or "".join(cells[width:]).strip():
                    raise _ragged(at, len(cells), width, last=next(lines, None) is None)
                enclosed = ('"{}"'.format(cell.replace('"', '""')) for cell in cells[:width])
                yield at, separator.join(enclosed) + "\n"
        self.unfinished = not line.endswith("\n")
        if repeats:
            self.notes.append(f"Skipped {repeats:,} repeat(s) of the header.")
        if self.unfinished:
            self.notes.append("The last line has no line end: check that the file is not cut off.")


def _lines(content: bytes, encoding: str) -> _Lines:
    at = 0
    try:
        for at, line in enumerate(io.TextIOWrapper(io.BytesIO(content), encoding), 1):
            if len(line) > MAX_LINE:
                raise ValueError(f"line {at} is over the limit of {MAX_LINE:,} characters.")
            yield at, line.lstrip("\ufeff")  # files that were joined have a mark for each part
    except LookupError:
        raise ValueError(f"{encoding!r} is not a text encoding, as utf-8 or cp1251 is.") from None
    except UnicodeError:
        raise ValueError(
            f"from line {at + 1} on, the text is cut off or is not {encoding}. Copy the file "
            "again, or name its encoding with --encoding."
        ) from None


def _take_head(lines: _Lines) -> list[tuple[int, str]]:
    head, text = [], ""
    for at, line in lines:
        if len(line) > MAX_CLASSES and '"' not in line:  # refuse before parsing any of it
            check_size(0, max(map(line.count, ",;\t")))
        head.append((at, line))
        text += line
        if at == _HEAD_LINES or (len(text) > 100_000 and at >= 12):
            break
    if not text.strip():
        raise ValueError("the file is empty or starts with only blank lines. Save it again.")
    if len(re.findall(r"[\x00-\x08\x0e-\x1a]", text)) > len(text) / 50 + 2:
        raise ValueError("this is neither text nor NumPy's, or is cut off. Save it again as CSV.")
    return head


def _cells(at: int, line: str, rest: _Lines, separator: str) -> list[str]:
    """Split a line, and as many of the next as a quoted cell runs over."""
    first = f"{line.strip()}\n" if separator == " " else line
    lines = itertools.chain([first], (text for _, text in rest))
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise ValueError(
            f"line {at} has a value of over {csv.field_size_limit():,} characters. Close any "
            "open quote on it, or remove the column."
        ) from None


def _ragged(line: int, count: int, width: int, *, last: bool) -> ValueError:
    remedy = "Complete the line or remove it."
    if count > width:
        remedy = "Put quotes around any value that holds the separator, such as a decimal comma."
    elif last:
        remedy = "The file may be cut off: copy or save it again, or remove that last line."
    return ValueError(
        f"line {line} has {count} value{'s' * (count > 1)}, but the table has {width}. {remedy}"
    )


def _find_separator(
    head: list[tuple[int, str]], is_known: Callable[[str], bool]
) -> tuple[str, list[_Row], int | None]:
    """Pick the separator that gives a header, and then the most numbers."""
    found = []
    for separator in _SEPARATORS:
        rows: list[_Row] = []
        with suppress(ValueError):  # if this is the right separator, reading the rows will say so
            lines = iter(head)
            rows.extend(_Row(at, _cells(at, line, lines, separator)) for at, line in lines)
        rows = [row for row in rows if row.filled]
        top = _find_header(rows, is_known)
        split = [row for row in rows[0 if top is None else top :] if len(row.cells) > 1]
        headed = top is not None and len(rows[top].cells) > 1
        numbers = sum(sum(row.numeric) for row in split[headed:])
        # A single column, as `cpc apply` may get, can have decimal commas.
        lone = separator == ";" and not split and top is not None and all(rows[-1].numeric)
        found.append(((numbers > 0 and headed, lone, numbers, headed), (separator, rows, top)))
        if numbers and headed and separator == ",":
            break  # spaces also stand inside names and titles, so they come last
    return max(found, key=lambda fit: fit[0])[1]


def _find_header(rows: list[_Row], is_known: Callable[[str], bool]) -> int | None:
    """Find a row as wide as the table that has a known name, or else stands above all numbers."""
    counts = [sum(row.numeric) for row in rows]
    widths = Counter(row.filled for row, count in zip(rows, counts, strict=True) if count)
    usual, candidates, above = max(widths, key=widths.__getitem__, default=0), [], True
    for index, row in enumerate(rows):
        cells = [tidy(cell).lstrip("# ") for cell in row.cells if cell.strip()]
        numbers = [cell for cell in cells if number(cell) is not None]
        # Rows of data, too, can hold "true" or "y", but beside numbers that are not whole.
        whole = all(cell.lstrip("-").isdecimal() for cell in numbers)
        known = [cell.casefold() for cell in cells if is_known(cell)] if whole else []
        counting = numbers == [str(i) for i in range(len(cells))] and len(cells) > 1
        wide = len(cells) >= max(usual - 1, min(usual, 2))
        above &= whole or not wide or bool(known)
        if known or (above and whole and (counting or len(numbers) < max(len(cells) - 1, 1))):
            leads = index + 1 < len(rows) and counts[index + 1] > 0
            candidates.append((wide, bool(known) and not numbers, leads, "label" in known, -index))
    best = max(candidates, default=None)
    return -best[-1] if best and (best[0] or best[1]) else None


def _read_header(rows: list[_Row], top: int) -> list[str]:
    header, below = rows[top], rows[top + 1 :]
    if not below:
        raise ValueError(f"there are no rows below the header on line {header.line}.")
    for row in rows[:top]:
        if row.numeric == below[-1].numeric and row.filled == below[-1].filled:
            raise ValueError(
                f"line {row.line} looks like a row of the table, but stands above its header on "
                f"line {header.line}. Move the header to the top."
            )
    columns = [tidy(cell) for cell in header.cells]
    if columns[0] == "#" and len(below[0].cells) < len(columns):  # numpy.savetxt's header
        del columns[0]
    columns[0] = columns[0].removeprefix("# ")
    # R leaves its row names out of the header. They are distinct, unlike a split decimal's digits.
    longer = [row for row in below if len(row.cells) == len(columns) + 1 and row.cells[-1].strip()]
    if len({row.cells[0] for row in longer}) == len(longer) > max(1, len(below) - 2):
        columns.insert(0, "")
    while len(columns) > 1 and not columns[-1]:
        if any("".join(row.cells[len(columns) - 1 :]).strip() for row in below):
            break
        columns.pop()
    return columns


def _number_columns(rows: list[_Row], label: str | None) -> list[str]:
    """Name the columns of a table that has no header."""
    if not rows or len(rows[0].cells) == 1:
        raise ValueError(
            "found no table of predictions and labels. Separate the columns with commas, "
            "semicolons or tabs, or name the text's encoding with --encoding."
        )
    if label not in ("first", "last"):
        raise ValueError(
            f"there is no header; line {rows[0].line} has {listed(rows[0].cells)}. Add one, or "
            "give --label first or --label last."
        )
    count = len(rows[0].cells) - 1
    classes = [str(i) for i in range(count)] if count > 1 else ["probability"]
    return [label, *classes] if label == "first" else [*classes, label]
