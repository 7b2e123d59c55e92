"""``cpc apply``: a file of new predictions, and the same file with its scores repaired."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cpc._arrays import Floats
from cpc._files import atomic_writer, check_replaceable, same_file
from cpc._labels import class_positions
from cpc._names import by_name, class_of, folded, listed, ordered_pair, quoted
from cpc.posthoc import Calibrator
from cpc.report._model import TOP_CLASSES
from cpc.report._reader import ReadOptions, opened
from cpc.report._reader import _roles as roles
from cpc.report._reader._archive import Archive
from cpc.report._reader._build import read_scores, read_subgroups
from cpc.report._reader._layout import Layout
from cpc.report._reader._one_score import class_in_name, with_kind
from cpc.report._reader._scores import find_array, find_scores
from cpc.report._reader._table import Table
from cpc.report._rewrite import rewritten
from cpc.report._subgroups import rows_of

_MOST_BYTES = 100_000_000  # far above any repair, so that a mistaken file is refused unread


def apply_repair(
    repair: Path, source: Path, out: Path, options: ReadOptions, *, force: bool
) -> str:
    """Write ``source`` to ``out`` with its scores repaired, and return what to print."""
    if same_file(out, source) or same_file(out, repair):
        raise ValueError(f"--out would replace the input {out}. Name another file.")
    saved, fit = _load(repair)
    subgroup = saved.get("subgroup") or {}
    with opened(source, replace(options, by=subgroup.get("column"))) as table:
        layout, order = _layout(table, saved, fit, options)
        scores = read_scores(table, layout)[0]
        with np.errstate(divide="ignore"):
            logits = scores if layout.kind == "logits" else np.log(scores)
        probs = fit._probs(logits[:, np.argsort(order)].astype(np.float64))[:, order]
        rows, which = np.arange(len(probs)), ""
        if subgroup:
            column = roles.find(subgroup["column"], table.names, "the repair")
            by = read_subgroups(table.text(column))
            rows = np.flatnonzero(rows_of(subgroup, by.names)[by.index])
            which = f" whose {quoted(by.column)} is {quoted(subgroup['name'])}"
        single = len(layout.scores) == 1 and table.is_one_column(layout.scores[0])
        content = rewritten(table, layout, rows, _as_kind(probs[rows], layout, single), source, out)
    # A table bears no mark of its maker, so ours is one that we would write again.
    check_replaceable(out, lambda old: old.read_bytes() == content, force=force, option="--out")
    with atomic_writer(out) as file:
        file.write(content)
    columns = listed(table.names[i] for i in layout.scores)
    said = f"Wrote {out}: repaired {columns} in {len(rows):,} rows{which}."
    stale = {*roles.outputs(table.roles), *roles.all_like(table.roles, roles.CONFIDENCE)}
    if stale := stale - set(layout.scores):
        said += f"\nLeft as before the repair: {listed(table.names[i] for i in sorted(stale))}."
    return said


def _load(path: Path) -> tuple[dict[str, Any], Calibrator]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError("it is too large")
        saved = json.loads(path.read_bytes())
        return saved, Calibrator.from_dict(saved)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is not a usable repair: {error}. Give the file that --save-repair wrote "
            "first, and then the predictions."
        ) from error


def _layout(
    table: Table, saved: dict[str, Any], fit: Calibrator, options: ReadOptions
) -> tuple[Layout, list[int]]:
    """Find the scores, and give each one's position among the repair's classes."""
    known = list(map(str, fit.classes or range(fit.n_classes)))
    before, is_top = saved.get("read_from") or {}, tuple(known) == TOP_CLASSES
    # Columns with the names of those that the repair was fitted on hold what those did.
    columns = before.get("columns", [])
    if options.columns is not None or not set(columns) <= set(table.names):
        columns = []
    kind = before.get("kind", "") if columns and not (options.logits or options.percent) else ""
    logits, percent = options.logits or "log" in kind, options.percent or kind == "percentages"
    options = replace(options, logits=logits, percent=percent)
    layout = _scores(table, options, columns, [] if is_top else known)
    if layout.classes:
        if is_top or len(layout.classes) != len(known):
            raise ValueError(
                f"the file scores the classes {listed(layout.classes)}, but the repair is for "
                f"{'one confidence a row' if is_top else listed(known)}. Name the right columns "
                "with --columns, or fit a repair to this model."
            )
        unnamed = isinstance(table, Archive) and "classes" not in table.names
        return layout, class_positions(layout.classes, known, unnamed=unnamed or not fit.classes)
    if not (columns or options.columns or options.positive):
        _check_found(table, layout, before, [] if is_top else known)
    if "log" in kind:
        layout = replace(layout, kind=before["kind"])
    else:
        layout = with_kind(table, layout, is_top=is_top)
    positive = "right" if is_top else options.positive
    positive = positive or (before.get("positive") if columns else None)
    scored = _class_scored(table.names[layout.scores[0]], known, positive, before.get("positive"))
    return layout, [1 - scored, scored]


def _scores(table: Table, options: ReadOptions, columns: list[str], known: list[str]) -> Layout:
    """Take the ``columns`` that the repair was fitted on, or else search."""
    if isinstance(table, Archive):
        return find_array(table, replace(options, columns=columns[0]) if columns else options, None)
    taken = {i for i in roles.truth_columns(table.roles) if not table.has_fractions(i)}
    taken |= {i for i, name in enumerate(table.names) if name == options.label}
    used = [table.names.index(name) for name in columns]
    # More columns of their kind are more classes, which must not be left as they were.
    with suppress(ValueError):
        found = find_scores(table, options, taken, known)
        one_pattern = len({class_of(table.names[i])[0] for i in found.scores} - {"{}"}) == 1
        named = min(by_name(found.classes, known), default=-1) >= 0
        if known and set(used) < set(found.scores) and (one_pattern or named):
            used = list(found.scores)
    return find_scores(table, options, taken, known, graded=not known, used=used or None)


def _check_found(table: Table, layout: Layout, before: dict[str, Any], known: list[str]) -> None:
    """With no labels to test it by, a single column must show by its name what it holds."""
    name = table.roles[layout.scores[0]]
    if not known:
        sure = roles.is_a(name, roles.CONFIDENCE)
    else:  # beside predicted classes, a plain score may be the confidence in them
        plain = roles.is_a(name, roles.SCORE) and not (before or roles.outputs(table.roles))
        sure = plain or len(known) > 2 or bool(class_in_name(name, set(map(folded, known))))
    if not sure:
        fitted = f" It was fitted on {listed(before['columns'])}." if before else ""
        raise ValueError(
            f"the repair is for the {'probability of a class' if known else 'top confidence'}."
            f"{fitted} If {quoted(name)} or another column holds that, name it with --columns."
        )


def _class_scored(name: str, known: list[str], given: str | None, before: str | None) -> int:
    """Which of two classes a single column scores, as ``given`` or as its name shows."""
    if len(known) > 2:
        raise ValueError(
            f"only {quoted(name)} holds scores, but the repair is for {listed(known)}. Give a "
            "column for each class."
        )
    positive, pair = given or class_in_name(name, set(map(folded, known))), ordered_pair(known)
    if not positive and pair and folded(before or known[1]) == pair[1]:
        positive = pair[1]
    if not positive or (scored := by_name([positive], known)[0]) < 0:
        raise ValueError(
            f"name the class that {quoted(name)} scores, of {listed(known)}, with --positive."
        )
    return scored


def _as_kind(probs: Floats, layout: Layout, single: bool) -> Floats:
    """Turn repaired probabilities into what the file's columns hold."""
    with np.errstate(divide="ignore"):
        if layout.kind == "logits":
            return np.log(probs[:, 1:]) - np.log(probs[:, :1]) if single else np.log(probs)
        probs = probs[:, 1:] if single else probs
        if layout.kind == "log-probabilities":
            return np.log(probs)
    return probs * 100 if layout.kind == "percentages" else probs
