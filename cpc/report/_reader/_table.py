"""A file's columns, as numbers or as text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cpc._arrays import Floats, Integers
from cpc._names import by_name, folded, ordered_pair, quoted, tidy
from cpc.report._reader._predictions import RowError, Unfit

MISSING = ("", "nan", "na", "n/a", "<na>")
CORRECT_IT = "Correct the row or remove it."
FEW_ROWS = 20  # fewer than these can fit any pattern by chance


def number(text: str) -> float | None:
    """Read a cell that may have a decimal comma, a percent sign or a typeset minus."""
    text = (text if text.isascii() else tidy(text).replace("−", "-")).strip().replace(",", ".")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


@dataclass(frozen=True)
class Text:
    """A column of names as the file writes them: row n holds ``values[codes[n]]``."""

    name: str
    values: list[str]
    codes: Integers
    lines: Integers | None

    def renamed(self, names: Iterable[str]) -> Self:
        """Give each value a new name. Those that get the same one become one value."""
        merged: dict[str, int] = {}
        codes = [merged.setdefault(name, len(merged)) for name in names]
        return replace(self, values=list(merged), codes=np.array(codes, np.int64)[self.codes])

    def indices(self, positions: Sequence[int], problem: str = "", what: str = "label") -> Integers:
        """Give each row its value's position, and refuse the first row for which that is -1."""
        found = np.array(positions, np.int64)[self.codes]
        if found.min() < 0:
            raise self.error(int(found.argmin()), float(np.mean(found < 0)), problem, what)
        return found

    def error(self, row: int, share: float, problem: str, what: str = "label") -> RowError:
        value = self.values[self.codes[row]]
        if missing := value.casefold() in MISSING:
            problem = f"is missing ({quoted(value)}). Fill it in or remove the row."
        kind = Unfit if share > (0.5 if missing else 0.2) else RowError
        return kind(self.lines, row, f"the {what} {f'{quoted(value)} ' * (not missing)}{problem}")

    def require(self, what: str) -> None:
        self.indices([-(v in ("", "nan", "NaN", "NA", "<NA>")) for v in self.values], "", what)

    @cached_property
    def distinct(self) -> set[str]:
        return set(map(folded, self.values)).difference(MISSING)

    def has_fractions(self) -> bool:
        return any((number(value) or 0) % 1 > 0 for value in self.values[:100])

    def is_yes_or_no(self) -> bool:
        return ordered_pair(self.distinct) not in ([], ["1", "2"])

    def as_yes(self, what: str) -> NDArray[np.bool_]:
        pair = ordered_pair(self.distinct) or ["0", "1"]
        problem = f"in {quoted(self.name)} means neither yes nor no. Write 1 or 0."
        return np.asarray(self.indices(by_name(self.values, pair), problem, what) == 1)

    def decoded(self, codes: str | None, *, strict: bool = False) -> Self:
        """Replace the values by the meanings that ``--codes`` gives them."""
        if codes is None:
            return self
        pairs = [pair.partition("=") for pair in re.split(r",(?=[^,]*=)", codes)]
        given = {tidy(code): tidy(meaning) for code, _, meaning in pairs}
        if not all(given.values()) or len(given) < len(pairs):
            raise ValueError("--codes must give each code one meaning, as in '0=bus,1=car'.")
        given |= {m: m for m in given.values() if by_name([m], list(given)) == [-1]}
        found, meanings = by_name(self.values, list(given)), list(given.values())
        if strict:
            self.indices(found, "has no meaning in --codes. Add it there, or correct the row.")
        return self.renamed(meanings[i] if i >= 0 else self.values[n] for n, i in enumerate(found))


class Table:
    """Named columns, with each row's line in the file where it has lines."""

    def __init__(
        self, names: list[str], frame: pd.DataFrame, lines: Integers | None, notes: list[str]
    ) -> None:
        self.names, self.frame, self.lines, self.notes = names, frame, lines, notes
        self.roles = names  # the names, less what says nothing of a column's role
        self._texts: dict[int, Text] = {}

    def cells(self, column: int) -> NDArray[Any]:
        return np.asarray(self.frame[column].to_numpy())

    def text(self, column: int, codes: str | None = None) -> Text:
        """Read a column as names, which must all have a meaning in any ``codes``."""
        if column not in self._texts:
            index, values = pd.factorize(self.cells(column), use_na_sentinel=False)
            text = Text(self.names[column], [], index, self.lines)
            self._texts[column] = text.renamed(tidy(str(value)) for value in values.tolist())
        return self._texts[column].decoded(codes, strict=True)

    def numbers(self, columns: Iterable[int], *, step: int = 1, strict: bool = True) -> Floats:
        """Read columns as numbers. Other text is an error if ``strict``, and otherwise NaN."""
        return np.stack([self._numbers(i, step, strict) for i in columns], axis=1, dtype=np.float64)

    def _numbers(self, column: int, step: int, strict: bool) -> NDArray[Any]:
        cells = self.cells(column)[::step]
        if cells.dtype.kind in "fiu":
            return cells
        parsed = [number(str(cell)) for cell in cells]  # percent signs, or a cell that is no number
        if strict and None in parsed:
            cell = str(cells[row := parsed.index(None)]).strip()
            problem = f"{quoted(cell)} is not a number" if cell else "the value is missing"
            remedy = "Give each class a column of its own." if cell[:1] == "[" else CORRECT_IT
            raise RowError(self.lines, row, f"{problem}. {remedy}", self.names[column])
        return np.array(parsed, np.float64)

    @cached_property
    def sample(self) -> Floats:
        """Enough rows, from the whole table, to show what each column holds."""
        step = 1 + len(self.frame) // min(2000, max(20, 50_000 // len(self.names)))
        return self.numbers(range(len(self.names)), step=step, strict=False)

    def has_fractions(self, column: int) -> bool:
        values = self.sample[:, column]
        return bool((values[np.isfinite(values)] % 1).any())

    def is_one_column(self, column: int) -> bool:
        return True
