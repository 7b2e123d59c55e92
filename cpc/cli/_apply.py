"""The options of ``cpc apply``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def apply(
    repair: Annotated[Path, Argument(help="The file that cpc report --save-repair wrote.")],
    file: Annotated[Path, Argument(help="New predictions of the same model. Labels are optional.")],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the repaired table.")],
    logits: Annotated[
        bool, Option("--logits", help="The values are logits or log-probabilities.")
    ] = False,
    percent: Annotated[bool, Option("--percent", help="The values run from 0 to 100.")] = False,
    columns: Annotated[
        str | None, Option(metavar="NAMES", help="The class columns, as 'cat,dog' or 'p_*'.")
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class that a single column predicts.")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="With no header, 'first' or 'last'.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The text's encoding, such as cp1251.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the file that --out names.")] = False,
) -> None:
    """Repair a file of predictions, and leave its other cells as they are.

    Columns are matched to the repair's classes by name. Those with the names that the repair was
    fitted on are read as they were then, so the other options are seldom needed.
    """
    from cpc.report._apply import apply_repair
    from cpc.report._reader import ReadOptions

    if logits and percent:
        raise ValueError("--logits and --percent contradict each other. Give one of them.")
    options = ReadOptions(
        logits, percent, label, columns=columns, positive=positive, encoding=encoding, sheet=sheet
    )
    print(apply_repair(repair, file, out, options, force=force))
