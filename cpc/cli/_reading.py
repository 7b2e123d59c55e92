"""The options for reading a file that ``cpc report`` and ``cpc apply`` share."""

from typing import Annotated

from typer import Option

Logits = Annotated[bool, Option("--logits", help="The values are logits or log-probabilities.")]
Percent = Annotated[bool, Option("--percent", help="The values run from 0 to 100.")]
Columns = Annotated[
    str | None, Option(metavar="NAMES", help="The class columns, as 'cat,dog' or 'p_*'.")
]
Positive = Annotated[
    str | None, Option(metavar="CLASS", help="The class that a single column predicts.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The text's encoding, such as cp1251.")
]


def check_one_kind(logits: bool, percent: bool) -> None:
    if logits and percent:
        raise ValueError("--logits and --percent contradict each other. Give one of them.")
