"""The options of ``cpc report``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from cpc.cli import _reading as reading

_MAX_BINS = 1_000


def report(
    file: Annotated[
        Path,
        Argument(help="CSV, TSV (gzipped or not), Parquet, Excel, .npz or .npy: a row an example."),
    ],
    logits: reading.Logits = False,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="The true classes, if not named 'label'.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="What related rows share, such as a patient.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Also judge each subgroup in this column.")
    ] = None,
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="Sampling weights, as in a survey; or none.")
    ] = None,
    count: Annotated[
        str | None, Option(metavar="COLUMN", help="The number of cases that each row stands for.")
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="FILE", help="A second model's predictions for the same rows.")
    ] = None,
    json: Annotated[bool, Option("--json", help="Print one JSON object instead of text.")] = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a web page with figures.")
    ] = None,
    save_repair: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the fitted repair, as JSON.")
    ] = None,
    repair_method: Annotated[
        str, Option(metavar="NAME", help="The repair to try, such as temperature or isotonic.")
    ] = "auto",
    force: Annotated[
        bool, Option("--force", help="Let an output replace a file that cpc did not write.")
    ] = False,
    check: Annotated[
        bool,
        Option("--check", help="Exit with 1 on a large fault, or if --against is clearly better."),
    ] = False,
    bands: Annotated[
        int | None,
        Option(min=0, max=100, help="The bands of a numeric --by; 0 keeps each value apart."),
    ] = None,
    bins: Annotated[int, Option(min=1, max=_MAX_BINS, help="The number of equal-width bins.")] = 20,
    seed: Annotated[int, Option(min=0, help="The seed of the simulations and the folds.")] = 0,
    columns: reading.Columns = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="The true classes, for scores in a .npy file.")
    ] = None,
    predicted: Annotated[
        str | None, Option(metavar="COLUMN", help="The predicted classes, beside their confidence.")
    ] = None,
    correct: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Whether each prediction was right, beside its confidence."),
    ] = None,
    sheet: reading.Sheet = None,
    codes: Annotated[
        str | None, Option(metavar="MEANINGS", help="What the labels stand for, as '0=bus,1=car'.")
    ] = None,
    first_label: Annotated[
        int | None, Option(min=0, max=1, help="Labels count the class columns from this number.")
    ] = None,
    positive: reading.Positive = None,
    percent: reading.Percent = False,
    encoding: reading.Encoding = None,
    against_logits: Annotated[
        bool | None,
        Option(
            "--against-logits/--against-probs",
            help="What the second file holds, if it differs from the first.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Say whether a model is calibrated, from a file of its predictions.

    The file needs the true class of each row, and a column of probabilities for each class (or
    just one column, for two classes, or the predicted class and its confidence). Use rows that
    the model was not trained on.
    """
    from cpc.report._files import Request, deliver, report_on
    from cpc.report._reader import ReadOptions
    from cpc.report._report import Settings

    reading.check_one_kind(logits, percent)
    if weight is not None and count is not None:
        raise ValueError("--weight and --count contradict each other. Give one of them.")
    if against is None and against_logits is not None:
        raise ValueError("--against-logits and --against-probs need a file. Add --against FILE.")
    if bands is not None and by is None:
        raise ValueError("--bands needs a column to cut. Add --by COLUMN.")
    options = ReadOptions(
        logits=logits,
        percent=percent,
        label=label,
        group=group,
        columns=columns,
        first_label=first_label,
        positive=positive,
        encoding=encoding,
        by=by,
        labels=labels,
        codes=codes,
        predicted=predicted,
        weight=weight,
        count=count,
        correct=correct,
        sheet=sheet,
    )
    paths = [file] if against is None else [file, against]
    second_logits = logits if against_logits is None else against_logits
    settings = Settings(bins, seed, repair_method, bands)
    request = Request(paths, options, settings, second_logits, html, save_repair, force)
    found = report_on(request)
    print(deliver(found, request, as_json=json))
    if check and not found.passes:
        raise Exit(1)
