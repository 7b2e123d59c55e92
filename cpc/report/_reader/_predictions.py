"""What the reader is told, what it returns, and how much it will read."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cpc._arrays import Floats, Integers
from cpc._names import quoted

MAX_ROWS = 20_000_000
MAX_CLASSES = 100_000
MAX_VALUES = 250_000_000  # five times ImageNet's 50,000 x 1,000
FEWER_ROWS = "Report on a random sample of the rows, or feed batches to cpc.metrics.Reliability."


@dataclass(frozen=True)
class ReadOptions:
    """The options of ``cpc report`` that say how to read a file."""

    logits: bool = False
    percent: bool = False
    label: str | None = None
    group: str | None = None
    columns: str | None = None
    first_label: int | None = None
    positive: str | None = None
    encoding: str | None = None
    by: str | None = None
    labels: Path | None = None
    codes: str | None = None
    predicted: str | None = None
    correct: str | None = None
    sheet: str | None = None
    weight: str | None = None
    count: str | None = None


@dataclass(frozen=True, eq=False)
class Subgroups:
    """Row n belongs to the subgroup ``names[index[n]]`` of ``column``."""

    column: str
    names: tuple[str, ...]
    index: Integers


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows:
    """What any file of predictions says about its rows, and how it was read."""

    notes: tuple[str, ...] = ()
    groups: Integers | None = None
    by: Subgroups | None = None
    weights: Floats | None = None
    counted: bool = False  # whether equal rows are known to be separate cases
    read_from: dict[str, object] | None = None  # saved with a repair, for `cpc apply`
    lines: Integers | None = None  # each row's line in a text file

    def place(self, row: int) -> str:
        return place(self.lines, row)

    def saying(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def take(self, rows: Integers) -> Self:
        """These rows, with the groups and subgroups that remain numbered afresh."""
        taken: dict[str, Any] = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        if self.groups is not None:
            taken["groups"] = np.unique(taken["groups"], return_inverse=True)[1]
        if self.by is not None:
            kept, index = np.unique(self.by.index[rows], return_inverse=True)
            taken["by"] = Subgroups(self.by.column, tuple(self.by.names[i] for i in kept), index)
        return replace(self, **taken)


@dataclass(frozen=True, eq=False)
class Predictions(Rows):
    """A model's checked predictions on N rows of C classes."""

    probs: Floats
    labels: Integers
    classes: tuple[str, ...]
    logits: Floats | None = None  # kept when given, since softmax can underflow
    rounding: float = 0.0  # half of the last printed digit, if the probabilities look rounded
    one_column: bool = False  # whether only the second class's score was given

    @property
    def confidence(self) -> Floats:
        return np.asarray(self.probs.max(axis=1))

    @property
    def correct(self) -> NDArray[np.bool_]:
        """Whether each row's label is a class with the top probability."""
        return np.asarray(self.probs[np.arange(len(self.labels)), self.labels] == self.confidence)


@dataclass(frozen=True, eq=False)
class TopPredictions(Rows):
    """A model's confidence in each row's predicted class, and whether that class was right."""

    confidence: Floats
    correct: NDArray[np.bool_]
    labels: Integers | None = None  # these three, if the file names the classes
    predicted: Integers | None = None
    classes: tuple[str, ...] = ()


Found = Predictions | TopPredictions


class RowError(ValueError):
    """A mistake in one row."""

    def __init__(
        self, lines: Integers | None, row: int, problem: str, column: str | None = None
    ) -> None:
        where = "" if column is None else f", column {quoted(column)}"
        super().__init__(f"{place(lines, row)}{where}: {problem}")
        self.row = row


class Unfit(RowError):
    """A problem with many of a column's rows, which rules out a reading and not only a row."""


def place(lines: Integers | None, row: int) -> str:
    """Say where a row is, in the terms that its file's owner would use to find it."""
    return f"row {row}" if lines is None else f"line {lines[row]}"


def check_size(rows: int, classes: int) -> None:
    """Refuse more than the limits allow."""
    if classes > MAX_CLASSES:
        raise ValueError(
            f"{classes:,} classes are over the limit of {MAX_CLASSES:,}. Give one row for each "
            "example and one column for each class."
        )
    if rows > MAX_ROWS or rows * classes > MAX_VALUES:
        raise ValueError(
            f"{rows:,} rows x {classes:,} classes is over the limit of {MAX_ROWS:,} rows and "
            f"{MAX_VALUES:,} values. {FEWER_ROWS}"
        )
