"""A study's records, as frames of numbers and as tables to print."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from cpc._printing import Printable
from cpc.lab._results._ranking import ranking
from cpc.lab._results._records import Record
from cpc.lab._results._text import as_latex, as_plain, as_text, edges, spread, three_digits
from cpc.lab._results._tuning import tuning_stop
from cpc.lab._run import CONTROL, LABELS

#: The studies that also score corrupted images, where the data are images.
UNDER_SHIFT = ("shift", "ensembles")
#: Each score's heading and format. One whose heading ends in % is shown as a percentage.
SCORES = {
    "accuracy": ("accuracy %", ".1f"),
    "confidence": ("mean confidence %", ".1f"),
    "ece": ("ECE %", ".1f"),
    "ace": ("average calibration error %", ".1f"),
    "floor": ("floor %", ".1f"),
    "nll": ("NLL", ".2f"),
    "brier": ("Brier score", ".3f"),
    "adaptive_ece": ("adaptive ECE %", ".1f"),
    "classwise_ece": ("class-wise ECE %", ".2f"),
    "aurc": ("AURC %", ".1f"),
}
_ABOUT = ["method", "strength", "members", "n_classes", "n_train", "seed"]
_HEADINGS = {"n_classes": "C", "n_train": "n", "members": "networks"}
_SUFFIXES = {"raw": "", "scaled": " with TS", "repaired": " repaired"}
#: The names that a user's score cannot have.
RESERVED = {*SCORES, *_ABOUT, "scaled", "repair", "corruption", "severity"}
RESERVED |= {heading + suffix for heading, _ in SCORES.values() for suffix in _SUFFIXES.values()}


@dataclass(frozen=True, repr=False)
class Tables(Printable):
    """The part of a `Study` that its figures are drawn from."""

    name: str
    scale: str
    #: The runs that the study reports, diverged ones included.
    records: tuple[Record, ...]
    #: The runs of the hold-out searches, one for each candidate strength.
    search_records: tuple[Record, ...]
    #: The output folder.
    out: Path
    #: What tables and figures call each method.
    labels: Mapping[str, str] = field(default_factory=LABELS.copy, compare=False)
    #: The name of the study's index and figure files.
    stem: str = field(default="", compare=False)
    #: The score by which the searches chose; None is the raw ECE.
    choose_by: str | None = field(default=None, compare=False)

    @property
    def caption(self) -> str:
        """The data, network, scale, seeds and hardware, in one line."""
        run = self.records[0].run
        hardware = sorted({record.provenance["hardware"] for record in self.records})
        seeds = self.scores.query("members == 1").groupby(["n_classes", "n_train"]).seed.nunique()
        counts = " or ".join(map(str, sorted(set(seeds), reverse=True))) or "no finished"
        return (
            f"{run.data}, {run.network}, {self.scale} scale, "
            f"{counts} seed{'' if counts == '1' else 's'}, {' and '.join(hardware)}"
        )

    @property
    def scores(self) -> pd.DataFrame:
        """Scores on the clean test set: a row for each finished run, raw and temperature-scaled.

        The columns are ``method``, ``strength``, ``members``, ``n_classes``, ``n_train``,
        ``seed`` (an ensemble's is a string such as ``"0+1+2"``) and ``scaled``; then, as
        fractions, ``accuracy``, ``confidence``, ``ece``, ``ace`` and the ECE's noise ``floor``;
        ``nll``, ``brier``, ``adaptive_ece``, ``classwise_ece`` and ``aurc``; and your ``metrics``.
        A score that an older record lacks is NaN.
        """
        return self._test_scores(("raw", "scaled"), shifted=False)

    @property
    def shift_scores(self) -> pd.DataFrame:
        """As `scores`, for each ``corruption`` and ``severity``; 0 is the same images, clean."""
        return self._test_scores(("raw", "scaled"), shifted=True)

    @property
    def repaired_scores(self) -> pd.DataFrame:
        """As `scores`, after the automatic ``repair``, whose column replaces ``scaled``.

        Runs with a version 1 record, or whose notes say that none was fitted, have no row.
        """
        return self._test_scores(("repaired",), shifted=False)

    @property
    def repaired_shift_scores(self) -> pd.DataFrame:
        """As `shift_scores`, after the repair that was fitted on clean rows."""
        return self._test_scores(("repaired",), shifted=True)

    @property
    def search(self) -> pd.DataFrame:
        """As `scores`, on the validation rows, for each candidate.

        ``chosen`` marks the winners, and ``at_edge`` those with no candidate beyond them.
        ``held_out_nll`` is the cross-validated NLL after the repair.
        """
        winners = self._winners()
        rows = [
            row
            | {"chosen": key in winners, "at_edge": bool(winners.get(key))}
            | {"held_out_nll": record.held_out_nll}
            for record in self.search_records
            for key in [(record.run.method, record.run.strength)]
            for row in _rows(record, record.scores.get("validation", {}), ("raw",))
        ]
        columns = [*_ABOUT, "scaled", "chosen", "at_edge", *SCORES, "held_out_nll"]
        return pd.DataFrame(rows, columns=columns)

    def table(self, *, shifted: bool = False) -> pd.DataFrame:
        """Each method's mean and standard deviation over seeds, as text. TS is temperature scaling.

        With ``shifted``, each run's scores are first averaged over corruptions and severities.
        A score is shown if every run has it.
        """
        frames = {kind: self._test_scores((kind,), shifted) for kind in _SUFFIXES}
        if (raw := frames["raw"]).empty:
            raise ValueError(f"this study has no finished runs{' under shift' * shifted} to show")
        keys = [name for name in _HEADINGS if raw[name].nunique() > 1] + ["method"]
        own = [name for name in raw.columns if name not in RESERVED]
        shown = [("raw", name) for name in ("accuracy", "ece", "floor", "ace", "nll")]
        shown += [(kind, name) for kind in ("scaled", "repaired") for name in ("ece", "nll")]
        shown += [("raw", name) for name in ("adaptive_ece", "classwise_ece", "aurc", *own)]
        columns = {}
        for kind, name in shown:
            rows = frames[kind].query("severity > 0") if shifted else frames[kind]
            if len(frames[kind]) == len(raw) and (name in own or rows[name].notna().all()):
                heading, form = SCORES.get(name) or (name, three_digits(rows[name]))
                values = rows[name] * (100 if name not in own and "%" in heading else 1)
                by_seed = values.groupby([rows[key] for key in (*keys, "seed")], sort=False)
                by_method = by_seed.agg(pd.Series.mean, skipna=False).groupby(keys, sort=False)
                columns[heading + _SUFFIXES[kind]] = by_method.agg(spread, form, name != "floor")
        headings = [_HEADINGS.get(key, key) for key in keys]
        return pd.DataFrame(columns).rename(index=dict(self.labels)).rename_axis(headings)

    def to_latex(self, *, columns: Sequence[str] | None = None, shifted: bool = False) -> str:
        """The `table`, or the given ``columns`` of it, as a ``tabular`` that needs no package."""
        table = self.table(shifted=shifted)
        if columns is not None and not set(columns) <= set(table.columns):
            raise ValueError(f"columns is {columns!r}; list some of {list(table.columns)}")
        return as_latex(table if columns is None else table[list(columns)])

    def __repr__(self) -> str:
        return f"<Study {self.name} at the {self.scale} scale: {len(self.records)} runs>"

    def __str__(self) -> str:
        parts = [f"{self.name}: {self.caption}"]
        if not self.scores.empty:
            legend = "Test set; mean ± standard deviation over seeds. TS is temperature scaling."
            if "NLL repaired" in self.table():
                legend += "\nRepaired is after the calibrator that validation rows choose."
            parts.append(f"{legend}\n{as_plain(self.table())}")
        if not self.shift_scores.empty:
            parts.append(f"Mean over {self._shift_name}:\n{as_plain(self.table(shifted=True))}")
        if self._winners():
            parts.append(self._choices())
        if self.name == "compare":
            parts.append(ranking(self.records, self.labels))
        unique = {record.run.key: record for record in self.records + self.search_records}
        notes = [f"{key}: {note}" for key, record in unique.items() for note in record.notes]
        for key, record in unique.items():
            if (stop := tuning_stop(record)) not in (None, "calibrated"):
                notes.append(f"{key}: self-tuning did not succeed ({stop}); repair this network")
        for a, b in combinations(self.search_records, 2):
            if a.run.method == b.run.method and a.history and a.scores == b.scores:
                same = f"{as_text(a.run.strength)} and {as_text(b.run.strength)}"
                notes.append(f"{a.run.method}: {same} gave one result; does anything read them?")
        return "\n\n".join(parts + ["\n".join(notes)] * bool(notes))

    def _choices(self) -> str:
        """The strengths that the searches chose, and by which score."""
        score = "the NLL after repair" if self.choose_by == "repaired-nll" else "the raw ECE"
        lines = [f"Chosen on validation rows, by {score}:"]
        # Only the control under AdamW has runs whose own recipes differ.
        rates = {r.run.recipe.learning_rate for r in self.search_records}
        for (method, strength), at_edge in self._winners().items():
            lines.append(
                f"  {self.labels[method]}: {as_text(strength)}"
                + " times the learning rate" * (method == CONTROL and len(rates) > 1)
                + f", at the edge of its grid ({', '.join(at_edge)})" * bool(at_edge)
            )
        if self.name == "compare" and self.choose_by != "repaired-nll":
            lines.append("If you will repair the network, add --choose-by repaired-nll.")
        return "\n".join(lines)

    @property
    def _shift_name(self) -> str:
        sources = {record.shift["images"]["source"] for record in self.records if record.shift}
        return "CIFAR-C corruptions" if sources == {"cifar-c"} else "generated corruptions"

    def _winners(self) -> dict[tuple[str, Any], list[str]]:
        """Each searched method with its strength, and where that is at the edge of its grid."""
        grids: dict[str, list[Any]] = {}
        for record in self.search_records:
            grids.setdefault(record.run.method, []).append(record.run.strength)
        return {
            (run.method, run.strength): edges(run.strength, grids[run.method])
            for run in (record.run for record in self.records)
            if run.method in grids
        }

    def _test_scores(self, kinds: tuple[str, ...], shifted: bool) -> pd.DataFrame:
        """Runs are compared only on the corruptions that all of them were scored on."""
        found = [(record, [record.scores.get("test", {})]) for record in self.records]
        if shifted:  # a run that two studies share has scores that only one of them asked for
            asked = self.records if self.name in UNDER_SHIFT else ()
            found = [(record, record.shift["scores"]) for record in asked if record.shift]
        names = [{entry.get("corruption") for entry in entries} for _, entries in found]
        rows = [
            row
            for record, entries in found
            for entry in entries
            if all(entry.get("corruption") in each for each in names)
            for row in _rows(record, entry, kinds)
        ]
        extra = ["repair" if "repaired" in kinds else "scaled"]
        extra += ["corruption", "severity"] * shifted
        own = dict.fromkeys(name for row in rows for name in row if name not in RESERVED)
        return pd.DataFrame(rows, columns=[*_ABOUT, *extra, *SCORES, *own])


def _rows(record: Record, scores: dict[str, Any], kinds: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each kind. A null is an infinite NLL, or a user's score that has no value."""
    run = record.run
    seed = run.seeds[0] if len(run.seeds) == 1 else "+".join(map(str, run.seeds))
    about = run.method, run.strength, len(run.seeds), run.n_classes, run.n_train, seed
    return [
        dict(zip(_ABOUT, about, strict=True))
        | {"scaled": kind == "scaled", "repair": record.repair and record.repair["method"]}
        | {name: scores.get(name) for name in ("corruption", "severity")}
        | {
            name: (math.inf if name in SCORES else math.nan) if value is None else value
            for name, value in scores[kind].items()
        }
        for kind in kinds
        if kind in scores
    ]
