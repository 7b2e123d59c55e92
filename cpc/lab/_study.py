"""A finished study: its records, as tables and figures."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cpc import datasets
from cpc._printing import Printable
from cpc.lab import _figures
from cpc.lab._built_in import METHODS
from cpc.lab._designs import STUDIES
from cpc.lab._records import Record, Store
from cpc.lab._run import split_of
from cpc.lab._strengths import as_text, edges

_SCORES = ["accuracy", "confidence", "ece", "ace", "floor", "nll", "brier"]
_ABOUT = ["method", "strength", "members", "n_classes", "n_train", "seed"]
_HEADINGS = {"n_classes": "C", "n_train": "n", "members": "networks"}


@dataclass(frozen=True, repr=False)
class Study(Printable):
    """The records of one study, from `run_study` or `load_study`. Printing shows its table."""

    name: str
    scale: str
    #: The runs that the study reports, diverged ones included.
    records: tuple[Record, ...]
    #: The runs of the hold-out searches, one for each candidate strength.
    search_records: tuple[Record, ...]
    #: The output folder.
    out: Path
    #: What tables and figures call each method.
    labels: Mapping[str, str] = field(
        default_factory=lambda: {name: method.label or name for name, method in METHODS.items()},
        compare=False,
    )
    #: The name of the study's index and figure files.
    stem: str = field(default="", compare=False)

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
        then ``nll`` and ``brier``.
        """
        return self._test_scores(("raw", "scaled"), shifted=False)

    @property
    def shift_scores(self) -> pd.DataFrame:
        """As `scores`, for each ``corruption`` and ``severity``; 0 is the same images, clean."""
        return self._test_scores(("raw", "scaled"), shifted=True)

    @property
    def repaired_scores(self) -> pd.DataFrame:
        """As `scores`, after the automatic ``repair``, whose column replaces ``scaled``.

        Runs with a version 1 record have no row.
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
        """
        winners = self._winners()
        rows = [
            row | {"chosen": key in winners, "at_edge": bool(winners.get(key))}
            for record in self.search_records
            for key in [(record.run.method, record.run.strength)]
            for row in _rows(record, record.scores.get("validation", {}), ("raw",))
        ]
        return pd.DataFrame(rows, columns=[*_ABOUT, "scaled", "chosen", "at_edge", *_SCORES])

    def table(self, *, shifted: bool = False) -> pd.DataFrame:
        """Each method's mean and standard deviation over seeds, as text. TS is temperature scaling.

        With ``shifted``, each run's scores are first averaged over corruptions and severities.
        The repaired scores are shown if every run has them.
        """
        frames = [self._test_scores((kind,), shifted) for kind in ("raw", "scaled", "repaired")]
        if frames[0].empty:
            raise ValueError(f"this study has no finished runs{' under shift' * shifted} to show")
        keys = [name for name in _HEADINGS if frames[0][name].nunique() > 1] + ["method"]
        raw, scaled, repaired = (
            (frame.query("severity > 0") if shifted else frame)
            .groupby([*keys, "seed"], sort=False)[_SCORES]
            .mean()
            for frame in frames
        )
        columns = {
            "accuracy %": (100 * raw.accuracy, 1),
            "ECE %": (100 * raw.ece, 1),
            "floor %": (100 * raw.floor, 1),
            "ACE %": (100 * raw.ace, 1),
            "NLL": (raw.nll, 2),
            "ECE % with TS": (100 * scaled.ece, 1),
            "NLL with TS": (scaled.nll, 2),
        }
        if len(repaired) == len(raw):
            columns["ECE % repaired"] = 100 * repaired.ece, 1
            columns["NLL repaired"] = repaired.nll, 2
        table = pd.DataFrame(
            {
                name: values.groupby(keys, sort=False).agg(_spread, digits, name != "floor %")
                for name, (values, digits) in columns.items()
            }
        )
        headings = [_HEADINGS.get(key, key) for key in keys]
        return table.rename(index=dict(self.labels)).rename_axis(headings)

    def figure(self) -> Figure:
        """The study's figure, drawn from its records alone."""
        if self.scores.empty:
            raise ValueError("every run of this study diverged, so there is nothing to draw")
        return _figures.draw(STUDIES[self.name].figure, self)

    def plot(
        self,
        score: str = "ece",
        *,
        kind: str = "raw",
        methods: Sequence[str] | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """One score against what the study varies, as the mean and standard deviation over seeds.

        Parameters
        ----------
        score
            ``"accuracy"``, ``"confidence"``, ``"ece"``, ``"ace"``, ``"nll"`` or ``"brier"``.
        kind
            ``"raw"``, ``"scaled"`` by a temperature, or ``"repaired"``.
        methods
            The names of the methods to draw. By default all.
        ax
            Where to draw. Calls with the same axes set several kinds side by side.
        """
        shifted = STUDIES[self.name].shift and any(record.shift for record in self.records)
        if not (x := "severity" if shifted else STUDIES[self.name].varies):
            raise ValueError(f"the {self.name} study varies nothing to plot along; use figure()")
        if (rows := self._test_scores((kind,), shifted)).empty:
            raise ValueError(f"no run has scores of the kind {kind!r}; try 'raw' or 'scaled'")
        if methods is not None:
            if not methods or not set(methods) <= set(rows.method):
                raise ValueError(f"methods is {methods!r}; list some of {sorted(set(rows.method))}")
            rows = rows[rows.method.isin(methods)]
        return _figures.panel(self, rows, x, score, kind, ax)

    def gallery(self, data: str | os.PathLike[str] | datasets.Dataset | None = None) -> Figure:
        """Test images that every method gets wrong, as in the paper's Figure 6.

        It needs the logits that the ``pairs`` study caches, and the images: ``data`` is as in
        `run_study`, and by default the study's data set is loaded by its name.
        """
        first = [r.run for r in self.records if r.run.seeds == (0,) and r.status == "finished"]
        cached = {run.method: Store(self.out).logits(run.key) for run in first}
        logits = {method: found["test"] for method, found in cached.items() if found}
        if not STUDIES[self.name].gallery or not logits:
            raise ValueError(
                f"{self.out} has no cached logits for a gallery; run the study 'pairs'"
            )
        if data is None:
            try:
                data = datasets.load(first[0].data)
            except ValueError as error:
                raise ValueError(
                    f"a gallery needs the images of {first[0].data!r}; pass their path as data"
                ) from error
        dataset = data if isinstance(data, datasets.Dataset) else datasets.load(data)
        if dataset.digest != first[0].digest or dataset.test_x.ndim != 4:
            raise ValueError(f"a gallery needs the study's images, and {dataset.name} is not those")
        return _figures.gallery(split_of(first[0], dataset), logits, self)

    def __repr__(self) -> str:
        return f"<Study {self.name} at the {self.scale} scale: {len(self.records)} runs>"

    def __str__(self) -> str:
        parts = [f"{self.name}: {self.caption}"]
        if not self.scores.empty:
            legend = "Test set; mean ± standard deviation over seeds. TS is temperature scaling."
            if "NLL repaired" in self.table():
                legend += "\nRepaired is after the calibrator that validation rows choose."
            parts.append(f"{legend}\n{_text(self.table())}")
        if not self.shift_scores.empty:
            kind = _figures.shift_name(self)
            parts.append(f"Mean over {kind}:\n{_text(self.table(shifted=True))}")
        if winners := self._winners():
            lines = [
                f"  {self.labels[method]}: {as_text(strength)}"
                + f", at the edge of its grid ({', '.join(at_edge)})" * bool(at_edge)
                for (method, strength), at_edge in winners.items()
            ]
            parts.append("\n".join(["Chosen on validation rows:", *lines]))
        unique = {record.run.key: record for record in self.records + self.search_records}
        notes = [f"{key}: {note}" for key, record in unique.items() for note in record.notes]
        for a, b in combinations(self.search_records, 2):
            if a.run.method == b.run.method and a.history and a.scores == b.scores:
                same = f"{as_text(a.run.strength)} and {as_text(b.run.strength)}"
                notes.append(f"{a.run.method}: {same} gave one result; does anything read them?")
        return "\n\n".join(parts + ["\n".join(notes)] * bool(notes))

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
        extra = ["repair" if "repaired" in kinds else "scaled"]
        if not shifted:
            rows = [row for r in self.records for row in _rows(r, r.scores.get("test", {}), kinds)]
            return pd.DataFrame(rows, columns=[*_ABOUT, *extra, *_SCORES])
        found = [(r, r.shift["scores"]) for r in self.records if r.shift]
        # Runs are compared only on the corruptions that all of them were scored on.
        names = [{entry["corruption"] for entry in entries} for _, entries in found]
        rows = [
            row | {"corruption": entry["corruption"], "severity": entry["severity"]}
            for record, entries in (found if STUDIES[self.name].shift else [])
            for entry in entries
            if all(entry["corruption"] in each for each in names)
            for row in _rows(record, entry, kinds)
        ]
        return pd.DataFrame(rows, columns=[*_ABOUT, *extra, "corruption", "severity", *_SCORES])


def _rows(record: Record, scores: dict[str, Any], kinds: tuple[str, ...]) -> list[dict[str, Any]]:
    run = record.run
    about = {
        "method": run.method,
        "strength": run.strength,
        "members": len(run.seeds),
        "n_classes": run.n_classes,
        "n_train": run.n_train,
        "seed": run.seeds[0] if len(run.seeds) == 1 else "+".join(map(str, run.seeds)),
        "repair": record.repair and record.repair["method"],
    }
    return [
        about
        | {"scaled": kind == "scaled"}
        | {name: np.inf if (value := scores[kind][name]) is None else value for name in _SCORES}
        for kind in kinds
        if kind in scores
    ]


def _spread(values: "pd.Series[float]", digits: int, with_deviation: bool) -> str:
    mean = f"{values.mean():.{digits}f}"
    return f"{mean} ± {values.std():.{digits}f}" if with_deviation and len(values) > 1 else mean


def _text(table: pd.DataFrame) -> str:
    return table.reset_index().to_string(index=False)
