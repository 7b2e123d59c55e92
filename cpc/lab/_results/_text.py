"""Strengths and tables as text, plain or in LaTeX."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from cpc.lab._run import Strength

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "%&#$_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # after a line break they would be its options
    | {sign: f"${sign}$" for sign in "<>|"}
    | {sign: f"$\\{name}$" for sign, name in zip("αβγδεζηθικλμνξπρστ", _GREEK.split(), strict=True)}
    | {"±": r"$\pm$", "\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}"}
)


def as_latex(table: pd.DataFrame) -> str:
    flat = table.reset_index(allow_duplicates=True)
    head, *body = (
        " & ".join(str(cell).translate(_LATEX) for cell in row) + r" \\"
        for row in [flat.columns, *flat.to_numpy()]
    )
    begin = rf"\begin{{tabular}}{{{'l' * table.index.nlevels}{'r' * table.shape[1]}}}"
    return "\n".join([begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def as_plain(table: pd.DataFrame) -> str:
    return table.to_string(line_width=120, sparsify=False, index_names=table.index.nlevels > 1)


def spread(values: "pd.Series[float]", form: str, with_deviation: bool) -> str:
    mean, deviation = f"{values.mean(skipna=False):{form}}", f" ± {values.std(skipna=False):{form}}"
    return mean + deviation * (with_deviation and len(values) > 1)


def three_digits(values: "pd.Series[float]") -> str:
    """One format for a column's means and spreads, which gives its largest value three digits."""
    exponent = f"{values.abs().max():.2e}".partition("e")[2]  # empty for NaN
    return f".{max(2 - int(exponent or 0), 0)}f"


def as_text(strength: Strength) -> str:
    if isinstance(strength, Mapping):
        return " ".join(f"{name}={as_text(value)}" for name, value in strength.items())
    if isinstance(strength, tuple):
        return f"({', '.join(map(as_text, strength))})"
    return f"{strength:g}" if isinstance(strength, float) else str(strength)


def edges(strength: Strength, candidates: Sequence[Strength]) -> list[str]:
    """The values that are the largest that the grid tries, or its smallest and not zero."""
    width = max(len(c) if isinstance(c, tuple) else 1 for c in (strength, *candidates))

    def numbers(candidate: Strength) -> dict[Any, float]:
        if not isinstance(candidate, Mapping | tuple):
            candidate = (*[1] * (width - 1), candidate)  # CPC writes (1, 1, w) as w
        items = candidate.items() if isinstance(candidate, Mapping) else enumerate(candidate, 1)
        return {key: value for key, value in items if type(value) in (int, float)}

    found = []
    for key, value in numbers(strength).items():
        tried = {numbers(candidate).get(key, value) for candidate in candidates}
        if len(tried) > 1 and value != 0 and value in (min(tried), max(tried)):
            name = key if isinstance(key, str) else "value" + f" {key}" * (width > 1)
            found.append(f"{'largest' if value == max(tried) else 'smallest'} {name}")
    return found


def as_duration(hours: float) -> str:
    return f"{hours:,.1f} hours" if hours >= 1 else f"{60 * hours:.1f} minutes"
