"""Which columns of a table hold the labels and the scores."""

import fnmatch
import io
from collections import defaultdict
from dataclasses import replace

import numpy as np

from cpc._arrays import Floats
from cpc.report._reader import _names as names
from cpc.report._reader._assemble import Scores, Source, assemble, never_wrong
from cpc.report._reader._labels import Written, ordered_pair
from cpc.report._reader._long_form import long_form_cautions, refuse_long_form
from cpc.report._reader._names import listed, quoted
from cpc.report._reader._predictions import Found, Predictions, ReadOptions, RowError
from cpc.report._reader._sheet import Sheet
from cpc.report._reader._values import rounding_of, sums_to_one


def read_table(file: io.BufferedReader, options: ReadOptions) -> Found:
    sheet = Sheet(file, options)
    header, labels = sheet.names, names.label_candidates(sheet.names)
    labels = [i for i in labels if not _has_fractions(sheet.sample[:, i])] or labels  # a class "Y"
    if options.label is not None:
        labels = [names.find(options.label, header, "--label")]
    source = Source(header, header, sheet.written, lambda label: _scores(sheet, label, options))
    try:
        found = assemble(source, labels, options)
        if options.label is None and never_wrong(found) and (more := _like(sheet, labels)):
            found = assemble(source, [*labels, *more], options)
    except RowError as error:
        if sheet.unfinished and error.row == len(sheet.lines) - 1:
            raise ValueError(f"{error} That line is the last, and may be cut off.") from error
        raise
    if options.logits and options.columns is None and isinstance(found, Predictions):
        _check_for_strays(found)
    roles = [header[i] for i in (*labels, *names.all_like(names.MAYBE_PREDICTED, header))]
    taken = {name.casefold() for name in (*found.classes, *roles)}
    named_id = [i for i, n in enumerate(header) if names.is_id(n) and n.casefold() not in taken]
    if named_id:
        ids = sheet.written(named_id[0])
        found = replace(found, ids=(ids.name, ids.indices(list(map(hash, ids.values)))))
        if found.groups is None and len(ids.values) < len(ids.codes):
            found = found.saying(
                f"Values of {quoted(ids.name)} repeat. If rows that share one are related, name "
                "it with --group, or the intervals will be too narrow."
            )
    notes, cautions = (*sheet.notes, *found.notes), (*sheet.cautions, *found.cautions)
    return replace(found, notes=notes, cautions=cautions)


def _like(sheet: Sheet, labels: list[int]) -> list[int]:
    """Other columns that hold the same classes. Numbers do so by chance, and need a name too."""
    classes = sheet.written(labels[0]).distinct()
    words = np.asarray(np.isnan(sheet.sample).all(axis=0)) & (not ordered_pair(classes))
    return [
        i
        for i, name in enumerate(sheet.names)
        if (words[i] or names.is_a(names.RARER_LABEL, name))
        and not (i in labels or names.is_a(names.MAYBE_PREDICTED, name))
        and len(sheet.written(i).distinct() & classes) > len(classes) / 2
    ]


def _scores(sheet: Sheet, label: int, options: ReadOptions) -> Scores:
    """Find and read the scores, if this column holds the true classes."""
    header, cautions = sheet.names, []
    given = {"--group": options.group, "--by": options.by, "--predicted": options.predicted}
    taken = [label, *(names.find(n, header, flag) for flag, n in given.items() if n is not None)]
    others = [i for i in range(len(header)) if i not in taken]
    if options.columns is not None:
        used = _named_columns(header, others, options.columns)
    else:
        with np.errstate(invalid="ignore"):  # an infinite value is reported later, with its line
            used, rivals = _score_columns(sheet, others, sheet.written(label), options)
        if rivals:
            took, left = (listed((header[i] for i in columns), 4) for columns in (used, rivals))
            cautions.append(f"Took the scores from {took}, and not {left}. --columns chooses.")
    values, columns = sheet.numbers(used), [header[i] for i in used]
    if percent := options.percent or all("%" in name for name in columns):
        columns = [name.replace("(%)", "").replace("%", "").strip(" _") for name in columns]
    percent &= "%" not in str(sheet.frame[used[0]][0])  # such cells have been divided already
    if len(used) == 1 and options.positive is None:
        refuse_long_form(sheet, used[0], values[:, 0] / (100 if percent else 1), label)
        if options.logits:
            cautions += long_form_cautions(sheet, used[0], label)
    return Scores(values, columns, used, replace(options, percent=percent), True, tuple(cautions))


def _has_fractions(values: Floats) -> bool:
    return bool((values[np.isfinite(values)] % 1).any())


def _named_columns(header: list[str], others: list[int], wanted: str) -> list[int]:
    available = [header[i] for i in others]
    chosen: list[int] = []
    for pattern in [wanted] if wanted in available else wanted.split(","):
        # Only * is special, since real names hold brackets and question marks.
        glob = names.tidy(pattern).replace("[", "[[]").replace("?", "[?]").casefold()
        matches = [i for i in others if "*" in glob and fnmatch.fnmatch(header[i].casefold(), glob)]
        chosen += matches or [others[names.find(pattern, available, "--columns")]]
    return list(dict.fromkeys(chosen))


def _without_copies(sheet: Sheet, others: list[int], label: Written) -> list[int]:
    """Leave out 0/1 columns that together spell out the label, if other columns hold scores."""
    copies: dict[int, int] = {}
    for i in [i for i in others if not _has_fractions(sheet.sample[:, i])]:
        code = label.codes[(sheet.frame[i] == 1).argmax()]
        if (sheet.frame[i] == (label.codes == code)).all():
            copies[i] = code
    rest = [i for i in others if i not in copies]
    scored = any(_has_fractions(sheet.sample[:, i]) for i in rest)
    # A real model may be certain, and right, about some of the classes.
    return rest if scored and len(set(copies.values())) == len(label.values) else others


def _score_columns(
    sheet: Sheet, others: list[int], label: Written, options: ReadOptions
) -> tuple[list[int], list[int]]:
    """Return the likeliest columns of scores, and any others that fit as well."""
    header, values, others = sheet.names, sheet.sample, _without_copies(sheet, others, label)
    is_number = np.mean(~np.isnan(values), axis=0) >= 0.5
    in_range = np.mean((values >= 0) & (values <= 1), axis=0) >= 0.9
    # A column that a label names is a class, whatever its name and values suggest.
    classes = label.distinct()
    labelled = {i for i in others if header[i].casefold() in classes}
    numeric = [i for i in others if is_number[i] or i in labelled]
    plain = [i for i in numeric if i in labelled or not names.is_side(header[i])]
    # Beside real scores, a column of whole numbers is a count or a code.
    measured = [i for i in plain if i in labelled or not (values[:, i] % 1 == 0).all()]
    families = [f for f in _families(header, others) if is_number[f].any() and labelled <= set(f)]

    if options.logits:
        families = [f for f in families if "logit" in header[f[0]].casefold()] or families
        if len(families) > 1:
            raise ValueError(
                f"the logits could be the columns like {listed(header[f[0]] for f in families)}. "
                "Name them with --columns."
            )
        binary = any(names.is_a(names.SCORE, header[i]) and len(header[i]) > 1 for i in plain)
        fitting = families or [[] if binary else measured or plain]
    else:
        loners = sorted(set(measured).difference(*families))  # as beside the features x1 and x2
        fitting = _summing_to_one([*families, plain, measured, loners], values)
        if not fitting and not families:  # perhaps one of the columns is something else
            bounded = [i for i in plain if i in labelled or in_range[i]]
            spare = [i for i in bounded if i not in labelled] if len(bounded) <= 200 else []
            all_but_one = [[i for i in bounded if i != out] for out in spare]
            fitting = _summing_to_one([numeric, bounded, *all_but_one], values)
    if fitting and len(fitting[0]) > 1:
        apart = [f for f in fitting if set(f).isdisjoint(fitting[0])]
        return fitting[0], next((f for f in apart if _has_fractions(values[:, f])), [])

    top = options.predicted or names.all_like(names.PREDICTED, header)
    if len(classes) <= 2 or len(measured) <= 1 or (top and not labelled):
        fractional = [i for i in numeric if _has_fractions(values[:, i])]
        sure = [i for i in numeric if names.is_a(names.CONFIDENCE, header[i])]
        only_top = len(classes) > 2 or names.is_a(names.CORRECT, label.name)
        if len(sure) == 1 and only_top and not options.logits:
            return sure, []
        named = [i for i in plain if names.is_a(names.SCORE, header[i])]
        if in_range[fractional].any():  # then a "score" of 0s and 1s is a grade or a class
            named = [i for i in named if i in fractional or not in_range[i]]
        predicted = [i for i in fractional if names.is_a(names.PREDICTED, header[i])]
        unknown = [
            i for i in fractional if i in plain and (in_range[i] or options.logits or not sure)
        ]
        likely = [i for i in unknown if names.is_a(names.MAYBE_PREDICTED, header[i])]
        found = named or predicted or [i for i in likely if in_range[i]] or unknown or sure or plain
        if len(found) == 1:
            rivals = {*named, *predicted, *unknown, *sure}.difference(found)
            return found, [i for i in sorted(rivals) if in_range[i]]
        if found and found in (named, sure):
            raise ValueError(
                f"any of {listed(header[i] for i in found)} could hold the predictions. Name the "
                "column with --columns."
            )
    if not plain:
        raise ValueError(
            f"found no column of probabilities among {listed(header)}. Name the columns with "
            "--columns; predicted classes alone are not enough."
        )
    # Nothing fits. Reading the likeliest columns finds the line that says why.
    return families[0] if families else plain, []


def _families(header: list[str], others: list[int]) -> list[list[int]]:
    """Find sets of columns whose names follow one pattern, such as p0, p1 and p2."""
    by_pattern = defaultdict(list)
    for i in others:
        pattern, name = names.class_of(header[i])
        if (pattern != "{}" or name.isdecimal()) and not names.is_side(header[i]):
            by_pattern[pattern].append(i)
    return [family for family in by_pattern.values() if len(family) > 1]


def _summing_to_one(proposals: list[list[int]], values: Floats) -> list[list[int]]:
    """List the sets of columns that sum to 1, or to 100, on most rows, with the best first."""
    fitting = []
    for columns in [columns for columns in proposals if len(columns) > 1]:
        blocks = values[:, columns], values[:, columns] / 100
        share = max(sums_to_one(block, rounding_of(block)).mean() for block in blocks)
        if share > 0.5:  # 0s and 1s alone are more likely to be predicted classes than a model
            fitting.append((np.isin(blocks[0], (0, 1)).all(), -share, columns))
    return [columns for *_, columns in sorted(fitting, key=lambda fit: fit[:2])]


def _check_for_strays(found: Predictions) -> None:
    """Logits have no fixed sum, so an extra column shows only as a class that never occurs."""
    occurs = np.bincount(found.labels, minlength=len(found.classes)) > 0
    strays = np.flatnonzero(~occurs & (found.probs.sum(axis=0) > 10))
    if strays.size and len(occurs) > 2 and None in map(names.whole, found.classes):
        raise ValueError(
            f"no row is labelled {quoted(found.classes[strays[0]])}, so that column may not hold "
            "a class's logits. Name the columns that do with --columns ('*' takes them all)."
        )
