"""The options of ``cpc apply``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cpc.cli import _reading as reading


def apply(
    repair: Annotated[Path, Argument(help="The file that cpc report --save-repair wrote.")],
    file: Annotated[Path, Argument(help="New predictions of the same model. Labels are optional.")],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the repaired table.")],
    logits: reading.Logits = False,
    percent: reading.Percent = False,
    columns: reading.Columns = None,
    positive: reading.Positive = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="With no header, 'first' or 'last'.")
    ] = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    force: Annotated[bool, Option("--force", help="Replace the file that --out names.")] = False,
) -> None:
    """Repair a file of predictions, and leave its other cells as they are.

    Columns are matched to the repair's classes by name. Those with the names that the repair was
    fitted on are read as they were then, so the other options are seldom needed.
    """
    from cpc.report._apply import apply_repair
    from cpc.report._reader import ReadOptions

    reading.check_one_kind(logits, percent)
    options = ReadOptions(
        logits, percent, label, columns=columns, positive=positive, encoding=encoding, sheet=sheet
    )
    print(apply_repair(repair, file, out, options, force=force))
