"""From a table and its utility functions to the arrays that a logit is fitted to."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cpc._arrays import as_numpy, check_labels
from cpc._printing import Printable

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceData(Printable):
    """Choices, and the variables that are to explain them. Make one with :func:`specify`.

    Attributes
    ----------
    x : ndarray, shape (N, C, K)
        What coefficient k multiplies in the utility of alternative i in row n.
    available : ndarray of bool, shape (N, C)
        Which alternatives could be chosen.
    labels : ndarray, shape (N,), or None
        The position in ``alternatives`` of each choice.
    groups : ndarray, shape (N,), or None
        Who answered each row.
    alternatives, coefficients : tuple
        The names of the C alternatives and of the K coefficients.
    """

    x: NDArray[np.float64]
    available: NDArray[np.bool_]
    labels: NDArray[np.int64] | None
    groups: NDArray[Any] | None
    alternatives: tuple[Hashable, ...]
    coefficients: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.labels is None:
            return
        unavailable = ~self.available[np.arange(len(self)), self.labels]
        if unavailable.any():
            row = unavailable.argmax()
            raise ValueError(
                f"row {row} chooses {self.alternatives[self.labels[row]]!r}, which is unavailable "
                f"in it ({unavailable.sum()} such in all); correct the availability or drop the row"
            )

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        groups = "" if self.groups is None else f" in {len(np.unique(self.groups)):,} groups"
        return (
            f"{len(self):,} choices{groups} among {', '.join(map(str, self.alternatives))}\n"
            f"Coefficients: {', '.join(map(str, self.coefficients))}"
        )

    def take(self, rows: ArrayLike) -> "ChoiceData":
        """Keep the rows given by their positions or by a Boolean mask."""
        index = as_numpy(rows, "rows")
        if index.ndim != 1 or index.dtype.kind not in "biu":
            raise ValueError(
                f"rows is a {index.dtype} array of shape {index.shape}; give a list of positions "
                "or a Boolean mask"
            )
        return replace(
            self,
            x=self.x[index],
            available=self.available[index],
            labels=None if self.labels is None else self.labels[index],
            groups=None if self.groups is None else self.groups[index],
        )

    def split(self, *, test_share: float = 0.3, seed: int = 0) -> tuple["ChoiceData", "ChoiceData"]:
        """Divide the rows at random into training and test data, keeping each group whole.

        A seed divides every specification of the same table in the same way.
        """
        units = np.arange(len(self)) if self.groups is None else self.groups
        distinct, codes = np.unique(units, return_inverse=True)
        if not (0 < test_share < 1 and 0 < round(test_share * len(distinct)) < len(distinct)):
            raise ValueError(
                f"test_share is {test_share}, which leaves one side with none of the "
                f"{len(distinct)} {'rows' if self.groups is None else 'groups'}; "
                "use a share further inside (0, 1)"
            )
        ranks = np.random.default_rng(seed).permutation(len(distinct))
        in_test = ranks[codes] < round(test_share * len(distinct))
        return self.take(~in_test), self.take(in_test)

    def with_labels(self, labels: ArrayLike) -> "ChoiceData":
        """Replace the choices, for example by those from :meth:`LogitFit.simulate`.

        Numbers are positions in ``alternatives``, and text is their names.
        """
        given = as_numpy(labels, "labels")
        if given.ndim == 1 and given.size and isinstance(given[0], str):
            labels = _labels(given, self.alternatives)
        return replace(self, labels=check_labels(labels, *self.available.shape))

    def without(self, *coefficients: str) -> "ChoiceData":
        """Restrict the model by fixing the named coefficients at 0."""
        for name in coefficients:
            if name not in self.coefficients:
                raise ValueError(
                    f"there is no coefficient {name!r}; give names from {self.coefficients}, each "
                    "as its own argument"
                )
        kept = [k for k, name in enumerate(self.coefficients) if name not in coefficients]
        return replace(
            self, x=self.x[:, :, kept], coefficients=tuple(self.coefficients[k] for k in kept)
        )


def specify(
    table: "pd.DataFrame",
    utilities: Mapping[Any, Mapping[str, ArrayLike]],
    *,
    choice: str | None = None,
    availability: Mapping[Any, ArrayLike] | None = None,
    group: str | None = None,
) -> ChoiceData:
    """State a logit model's utilities for a table that has one row for each choice.

    Parameters
    ----------
    table : DataFrame
        The data. Error messages count its rows from 0, as ``table.iloc`` does.
    utilities : mapping
        For each alternative, a mapping from a coefficient's name to what it multiplies: the name
        of a column, a number (1 for a constant), or one value for each row. A name that appears
        under several alternatives is one shared coefficient.
    choice : str, optional
        The column of chosen alternatives, written as in ``utilities``. Only fitting needs it.
    availability : mapping, optional
        For any alternative that is not always on offer, a column or values of 1 where it is and 0
        where it is not. Its variables may be missing in those rows.
    group : str, optional
        The column that identifies respondents, for splits and clustered standard errors.

    Returns
    -------
    ChoiceData

    Examples
    --------
    >>> import pandas as pd
    >>> trips = pd.DataFrame({"mode": ["bus", "car"], "bus_min": [20, 50], "car_min": [25, 30]})
    >>> utilities = {"bus": {"TIME": "bus_min"}, "car": {"ASC_CAR": 1, "TIME": "car_min"}}
    >>> specify(trips, utilities, choice="mode")
    2 choices among bus, car
    Coefficients: TIME, ASC_CAR
    """
    import pandas as pd

    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"table is a {type(table).__name__}; give a pandas DataFrame")
    if not len(table):
        raise ValueError("table has no rows; give at least one")
    if not isinstance(utilities, Mapping) or not all(
        isinstance(terms, Mapping) for terms in utilities.values()
    ):
        raise TypeError("utilities must have the form {alternative: {coefficient: column}}")
    if len(utilities) < 2:
        raise ValueError(
            f"utilities holds only {list(utilities)}; list every alternative, with {{}} for a "
            "utility of 0"
        )
    if not isinstance(availability, Mapping | None):
        raise TypeError("availability must have the form {alternative: column}")
    alternatives = tuple(utilities)
    coefficients = tuple(dict.fromkeys(name for terms in utilities.values() for name in terms))
    available = _available(table, availability or {}, alternatives)

    x = np.zeros((*available.shape, len(coefficients)))
    for i, alternative in enumerate(alternatives):
        for name, term in utilities[alternative].items():
            where = f"utilities[{alternative!r}][{name!r}]"
            values = np.where(available[:, i], _numbers(table, term, where), 0)
            if not np.isfinite(values).all():
                row = np.isfinite(values).argmin()
                raise ValueError(
                    f"{where} is {values[row]} in row {row}; fill it in, drop the row, or mark "
                    f"{alternative!r} as unavailable there"
                )
            x[:, i, coefficients.index(name)] = values

    labels = None if choice is None else _labels(_column(table, choice, "choice"), alternatives)
    groups = None if group is None else _groups(_column(table, group, "group"))
    return ChoiceData(x, available, labels, groups, alternatives, coefficients)


def _column(table: "pd.DataFrame", name: str, where: str) -> "pd.Series[Any]":
    if not isinstance(name, Hashable):
        raise TypeError(f"{where} is a {type(name).__name__}; give the name of a column of table")
    if name not in table.columns:
        similar = _closest(name, table.columns)
        remedy = f"did you mean {similar!r}?" if similar else "check table.columns"
        raise ValueError(f"{where} is {name!r}, which is not a column of the table; {remedy}")
    if table[name].ndim != 1:
        raise ValueError(f"{where} is {name!r}, which names several columns; rename all but one")
    return table[name]


def _closest(name: str, columns: Iterable[Hashable]) -> Hashable | None:
    spellings = {str(column).lower(): column for column in columns}
    matches = get_close_matches(str(name).lower(), spellings, n=1)
    return spellings[matches[0]] if matches else None


def _numbers(table: "pd.DataFrame", term: Any, where: str) -> NDArray[np.float64]:
    import pandas as pd

    if isinstance(term, str):
        term = _column(table, term, where)
    try:
        if isinstance(term, pd.Series):
            values = term.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            values = np.asarray(term, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{where} is not numeric ({error}); code categories as 0 and 1") from None
    if values.shape not in ((), (len(table),)):
        raise ValueError(
            f"{where} has shape {values.shape}; give one value for each of the {len(table)} rows"
        )
    if isinstance(term, pd.Series) and not term.index.equals(table.index):
        raise ValueError(f"{where} is not indexed like the table; compute it from the same rows")
    return np.broadcast_to(values, len(table))


def _available(
    table: "pd.DataFrame", availability: Mapping[Any, ArrayLike], alternatives: tuple[Hashable, ...]
) -> NDArray[np.bool_]:
    available = np.ones((len(table), len(alternatives)), dtype=bool)
    for alternative, term in availability.items():
        if alternative not in alternatives:
            raise ValueError(f"availability names {alternative!r}; use one of {alternatives}")
        where = f"availability[{alternative!r}]"
        values = _numbers(table, term, where)
        invalid = (values != 0) & (values != 1)
        if invalid.any():
            row = invalid.argmax()
            raise ValueError(f"{where} is {values[row]} in row {row}; use 1 or 0")
        available[:, alternatives.index(alternative)] = values == 1
    if not available.any(axis=1).all():
        row = available.any(axis=1).argmin()
        raise ValueError(f"availability leaves row {row} with no alternative; drop that row")
    return available


def _labels(
    choices: "pd.Series[Any] | NDArray[Any]", alternatives: tuple[Hashable, ...]
) -> NDArray[np.int64]:
    positions = {alternative: i for i, alternative in enumerate(alternatives)}
    chosen = choices.tolist()
    labels = np.array([positions.get(value, -1) for value in chosen], dtype=np.int64)
    if labels.min() < 0:
        row = labels.argmin()
        raise ValueError(
            f"choice is {chosen[row]!r} in row {row}, which is none of {alternatives}; "
            "give it a utility or drop the row"
        )
    return labels


def _groups(column: "pd.Series[Any]") -> NDArray[Any]:
    if column.hasnans:
        row = column.isna().to_numpy().argmax()
        raise ValueError(f"group is missing in row {row}; give every row a group")
    groups = column.to_numpy(copy=True)
    return groups.astype(str) if groups.dtype == object else groups  # mixed types cannot be sorted
