"""Which columns hold the scores, of what kind, and for which classes."""

import fnmatch
import re
from collections import defaultdict

import numpy as np

from cpc._names import class_of, class_order, classes_in, folded, listed, tidy, whole
from cpc.report._reader import _roles as roles
from cpc.report._reader._archive import Archive
from cpc.report._reader._layout import Kind, Layout
from cpc.report._reader._predictions import ReadOptions
from cpc.report._reader._table import Table
from cpc.report._reader._values import in_range, sums_to_one

_ARRAYS = [re.compile("probs"), roles.PROBS, roles.LOGITS, roles.CONFIDENCE]
_PERCENT = re.compile(r"\(?(%|(?<![a-z])(percent(age)?|pct)(?![a-z]))\)?", re.IGNORECASE)


def find_scores(
    table: Table,
    options: ReadOptions,
    taken: set[int],
    labels: list[str],
    *,
    graded: bool = False,
    used: list[int] | None = None,
) -> Layout:
    """Find the scores among the columns not ``taken``, given the ``labels`` that occur."""
    free = [i for i in range(len(table.names)) if i not in taken]
    if options.columns is not None:
        used = _named_columns(table.names, free, options.columns)
    elif used is None:
        with np.errstate(invalid="ignore"):  # an infinite value is reported later, with its line
            used = _search(table, free, set(map(folded, labels)), graded, options)
    names, hundreds = [table.names[i] for i in used], table.sample[:, used] / 100
    signs = "%" in str(table.cells(used[0])[0])  # such cells have been divided already
    percent = options.percent or all(map(_PERCENT.search, names))
    if percent:
        names = [_PERCENT.sub("", name).strip(" _") for name in names]
    percent = not signs and (percent or (len(used) > 1 and sums_to_one(hundreds).mean() > 0.5))
    called_logits = all("logit" in name.casefold() for name in names) and (hundreds < 0).any()
    kind: Kind = "percentages" if percent else "probabilities"
    kind = "logits" if options.logits or called_logits else kind
    return Layout(tuple(used), kind, tuple(classes_in(names, labels)) if len(used) > 1 else ())


def find_array(table: Archive, options: ReadOptions, label: int | None) -> Layout:
    """In an archive, names say which array holds the scores, and of what kind."""
    keys = table.names
    prefix = "" if label is None else keys[label][: keys[label].rfind("_") + 1]
    own = [key.removeprefix(prefix) * key.startswith(prefix) for key in keys]  # a_labels, a_logits
    kinds = [roles.LOGITS] * options.logits + _ARRAYS
    fitting = (roles.all_like(side, kind) for side in (own, table.roles) for kind in kinds)
    used = [0] if table.bare else next(filter(None, fitting), [])
    if not used and "predictions" in keys and not table.is_one_column(keys.index("predictions")):
        used = [keys.index("predictions")]  # as the Hugging Face Trainer calls them
    if options.columns is not None and not table.bare:
        used = [roles.find(options.columns, keys, "--columns")]
    if len(used) != 1:
        raise ValueError(
            f"none of {listed(keys)} is plainly the scores. Name them with --columns, or save "
            "them with numpy.savez(FILE, probs=..., labels=...)."
        )
    table.scores, count = used[0], (*table.shape(used[0]), 1)[1]
    if label is not None:
        table.text(label)  # a wrong shape says more than the values that it leads to
    classes, in_text = [str(i) for i in range(count)], False
    if "classes" in keys and count > 1:
        given = table.load(keys.index("classes")).ravel()
        classes, in_text = [tidy(str(name)) for name in given.tolist()], given.dtype.kind == "U"
        if len(classes) != count:
            raise ValueError(f"'classes' must hold one name for each of the {count} columns.")
    # Folders named 0, 1, 10, 2 give such classes, and labels that count them.
    counts = label is not None and table.arrays[label].header()[1].kind not in "US"
    mislead = (
        in_text and counts and not options.codes and class_order(classes) != list(range(count))
    )

    kind: Kind = "percentages" if options.percent else "probabilities"
    if options.logits or roles.LOGITS.search(roles.bare(keys[used[0]])):
        kind = "logits"
    return Layout((used[0],), kind, tuple(classes) * (count > 1), names_may_mislead=mislead)


def _named_columns(header: list[str], free: list[int], wanted: str) -> list[int]:
    available = [header[i] for i in free]
    chosen: list[int] = []
    for pattern in [wanted] if wanted in available else wanted.split(","):
        # Only * is special, since real names hold brackets and question marks.
        glob = tidy(pattern).replace("[", "[[]").replace("?", "[?]").casefold()
        matches = [i for i in free if "*" in glob and fnmatch.fnmatch(header[i].casefold(), glob)]
        chosen += matches or [free[roles.find(pattern, available, "--columns")]]
    return list(dict.fromkeys(chosen))


def _search(
    table: Table, free: list[int], classes: set[str], graded: bool, options: ReadOptions
) -> list[int]:
    header, values = table.names, table.sample
    is_number, bounded = np.mean(~np.isnan(values), 0) >= 0.5, np.mean(in_range(values), 0) >= 0.9
    # A column that a label names is a class, whatever its name and values suggest.
    labelled = [i for i in free if folded(header[i]) in classes]
    fractional = [i for i in free if is_number[i] and table.has_fractions(i)]
    plain = [i for i in free if i in labelled or (is_number[i] and not roles.is_side(header[i]))]
    # Beside real scores, a column of whole numbers is a count, a code or a copy of the label.
    measured = [i for i in plain if i in labelled or not (values[:, i] % 1 == 0).all()]
    families = [f for f in _families(header, free) if is_number[f].any()]
    loners = sorted(set(measured).difference(*families))  # as beside the features x1 and x2
    named = [i for i in fractional if roles.LIKE_A_SCORE.search(header[i]) and i not in labelled]
    sure = [i for i in free if is_number[i] and roles.is_a(header[i], roles.CONFIDENCE)]
    named = [i for i in named if i not in sure]

    if options.logits:
        soft = [[i for i in f if i in measured] for f in families if {*f} & {*fractional}]
        soft = [family for family in soft if len(family) > 1] or families
        alone = [[i] for i in named if all(i not in family for family in soft)]
        sets = [f for f in soft + alone if "logit" in header[f[0]].casefold()]
        sets = sets or ([loners] if len({*labelled} & {*loners} & {*fractional}) > 1 else [])
        sets = sets or soft + (alone if len(classes) <= 2 else [])
        sets += [loners] * (len(loners) > 1 and loners not in sets and not named and bool(soft))
        sets = sets or [loners] * (len(loners) == len(classes) > 2)
    else:
        sets = _summing_to_one(table, [*families, plain, measured, loners, labelled])
        if not sets and not families:  # perhaps one of the columns is something else
            some = [i for i in plain if i in labelled or bounded[i]]
            spare = [i for i in some if i not in labelled] if len(some) <= 200 else []
            sets = _summing_to_one(table, [some, *([i for i in some if i != j] for j in spare)])
        # 0s and 1s alone are more likely to be outcomes or predicted classes than a model.
        soft = [columns for columns in sets if {*columns} & {*fractional}]
        sets = soft or ([] if bounded[fractional].any() and len(classes) <= 2 else sets[:1])
    if rivals := [columns for columns in sets[1:] if {*columns}.isdisjoint(sets[0])]:
        first, second = (listed((header[i] for i in c), 4) for c in (sets[0], rivals[0]))
        raise ValueError(f"the scores could be {first}, or {second}. Name them with --columns.")
    if sets:
        return sets[0]

    usable = [i for i in fractional if bounded[i] or options.logits or options.percent]
    tiers = [
        sure if graded or len(classes) > 2 else [],
        [i for i in named if i in usable],
        [i for i in plain if roles.is_a(header[i], roles.SCORE) and not bounded[i]],
        [i for i in usable if i in plain or i in sure],
        sure or measured or plain,
    ]
    found = next(filter(None, tiers), [])
    top = options.predicted or roles.all_like(header, roles.PREDICTED, roles.MAYBE_PREDICTED)
    may_be_one = len(classes) <= 2 or len(measured) <= 1 or bool(top) or graded
    if len(found) == 1 and may_be_one and len({*labelled} & {*fractional}) < 2:
        return found
    if not found:
        raise ValueError(
            f"found no column of probabilities among {listed(header)}. Name the columns with "
            "--columns. Each cell must hold one number, and predicted classes are not enough."
        )
    of_classes = [f for f in families if {*f} & {*found} and _names_classes(header, f, classes)]
    if len(found) > 1 and may_be_one and not (of_classes or labelled):
        raise ValueError(
            f"any of {listed(header[i] for i in found)} could hold the predictions. Name the "
            "column, or one for each class, with --columns."
        )
    # Nothing fits. Reading the likeliest columns finds the line that says why.
    return of_classes[0] if of_classes else measured if options.logits and measured else plain


def _names_classes(header: list[str], family: list[int], classes: set[str]) -> bool:
    stems = [class_of(header[i])[1] for i in family]
    return None not in map(whole, stems) or not classes.isdisjoint(map(folded, stems))


def _families(header: list[str], free: list[int]) -> list[list[int]]:
    """Find sets of columns whose names follow one pattern, such as p0, p1 and p2."""
    by_pattern = defaultdict(list)
    for i in free:
        pattern, name = class_of(header[i])
        if (pattern != "{}" or whole(name) is not None) and not roles.is_side(header[i]):
            by_pattern[pattern].append(i)
    return [family for family in by_pattern.values() if len(family) > 1]


def _summing_to_one(table: Table, proposals: list[list[int]]) -> list[list[int]]:
    """List the sets of columns that sum to 1, or to 100, on most rows, with the best first."""
    fitting = []
    for columns in [columns for columns in proposals if len(columns) > 1]:
        block = np.nan_to_num(table.sample[:, columns])  # a gap is reported later, with its line
        if (share := max(sums_to_one(block).mean(), sums_to_one(block / 100).mean())) > 0.5:
            fitting.append((-share, columns))
    return [columns for _, columns in sorted(fitting, key=lambda fit: fit[0])]
