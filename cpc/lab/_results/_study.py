"""A finished study, and its figures."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.special import softmax

from cpc import datasets, plots
from cpc.lab._results._records import Record, Store
from cpc.lab._results._tables import RESERVED, SCORES, UNDER_SHIFT, Tables
from cpc.lab._run import LABELS
from cpc.metrics import PairwiseHistograms, Reliability

#: The column that a study's curves run along, where they do not run along a shift's severity.
_VARIES = {"classes": "n_classes", "examples": "n_train", "ensembles": "members"}
_MARKERS = "os^DvPX*<>ph"
_PANELS = [("ece", "raw"), ("ece", "scaled"), ("ace", "raw"), ("accuracy", "raw")]
_PANELS += [("nll", "raw"), ("nll", "scaled")]
_KINDS = {"raw": "", "scaled": " + temperature", "repaired": " + repair"}
_AXES = {"n_classes": "Classes", "n_train": "Training examples", "members": "Networks averaged"}


class Study(Tables):
    """The records of one study, from `run_study` or `load_study`. Printing shows its table."""

    def figure(self) -> Figure:
        """The study's figure, drawn from its records alone."""
        if self.scores.empty:
            raise ValueError("every run of this study diverged, so there is nothing to draw")
        figures = {"quickstart": _reliability, "compare": _reliability, "pairs": _pairs}
        with mpl.rc_context(plots.STYLE):
            figure: Figure = figures.get(self.name, _curves)(self)
            figure.suptitle(self.caption, fontsize=9, color="0.3", parse_math=False, wrap=True)
        return figure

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
            One of the scores among the columns of `scores`.
        kind
            ``"raw"``, ``"scaled"`` by a temperature, or ``"repaired"``.
        methods
            The names of the methods to draw. By default all.
        ax
            Where to draw. Calls with the same axes set several kinds side by side.
        """
        shifted = self.name in UNDER_SHIFT and any(record.shift for record in self.records)
        if not (x := "severity" if shifted else _VARIES.get(self.name)):
            raise ValueError(f"the {self.name} study varies nothing to plot along; use figure()")
        if (rows := self._test_scores((kind,), shifted)).empty:
            raise ValueError(f"no run has scores of the kind {kind!r}; try 'raw' or 'scaled'")
        if methods is not None:
            if not methods or not set(methods) <= set(rows.method):
                raise ValueError(f"methods is {methods!r}; list some of {sorted(set(rows.method))}")
            rows = rows[rows.method.isin(methods)]
        known = [name for name in rows.dropna(axis=1) if name in SCORES or name not in RESERVED]
        if score not in known:
            raise ValueError(f"score must be one of {known}, not {score!r}")
        ax = ax or _subplots(1, 1, plots.STYLE["figure.figsize"])[1].item()
        label = SCORES[score][0].replace("%", "(%)") if score in SCORES else _literal(score)
        unit, is_first = 100 if score in SCORES and "%" in label else 1, not ax.has_data()
        lines = ["method"] if x == "members" else ["members", "method"]
        for _, line in rows.groupby(lines, sort=False):
            look = _look(self, line.method.iloc[0])
            look["label"] += _KINDS[kind]
            if kind != "raw" and not is_first:  # it may share its colour with the raw curve
                look |= {"linestyle": ":", "markerfacecolor": "white"}
            _curve(ax, line, x, unit * line[score], look)
        if score == "ece" and is_first:
            floor = unit * rows.groupby(x).floor.mean()
            ax.fill_between(floor.index, floor, color="0.8", linewidth=0, label="Noise floor")
        ticks = sorted(set(rows[x]))
        ax.set_xlabel(_AXES.get(x) or f"Severity of {self._shift_name}")
        ax.set_ylabel(label[0].upper() + label[1:])
        ax.set_xscale("log" if x.startswith("n_") else "linear")
        ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        ax.minorticks_off()
        ax.legend()
        return ax

    def gallery(self, data: str | os.PathLike[str] | datasets.Dataset | None = None) -> Figure:
        """Test images that every method gets wrong, as in the paper's Figure 6.

        It needs the logits that the ``pairs`` study caches, and the images: ``data`` is as in
        `run_study`, and by default the study's data set is loaded by its name.
        """
        first = [r.run for r in self.records if r.run.seeds == (0,) and r.status == "finished"]
        cached = {run.method: Store(self.out).logits(run.key) for run in first}
        logits = {method: found["test"] for method, found in cached.items() if found}
        if self.name != "pairs" or not logits:
            raise ValueError(f"{self.out} has no logits for a gallery; run the study 'pairs'")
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
        return _gallery(first[0].split(dataset), logits, self)


def _look(study: Study, method: str) -> dict[str, Any]:
    """The colour, marker and label. Other methods take the places that ours leave free."""
    present = dict.fromkeys(record.run.method for record in study.records)
    fixed = list(LABELS)[: len(plots.STYLE["axes.prop_cycle"])]
    others = (name for name in present if name not in fixed)
    order = [name if name in present else next(others, "") for name in fixed] + list(others)
    colours, index = plots.STYLE["axes.prop_cycle"].by_key()["color"], order.index(method)
    label, marker = _literal(study.labels[method]), _MARKERS[index % len(_MARKERS)]
    return {"color": colours[index % len(colours)], "marker": marker, "label": label}


def _literal(label: str) -> str:
    """Matplotlib reads dollars as mathematics, and hides a label that starts with an underscore."""
    return re.sub("^_", " _", label.replace("$", r"\$"))


def _subplots(rows: int, columns: int, size: tuple[float, float], **options: Any) -> Any:
    import matplotlib.pyplot as plt  # late, since it chooses a backend

    return plt.subplots(rows, columns, figsize=size, squeeze=False, **options)


def _by_method(study: Study) -> dict[str, list[Record]]:
    finished = [record for record in study.records if record.status == "finished"]
    methods = dict.fromkeys(record.run.method for record in finished)
    return {method: [r for r in finished if r.run.method == method] for method in methods}


def _reliability(study: Study) -> Any:
    """One seed a method: all seeds share the test rows, so pooling would narrow the intervals."""
    groups = _by_method(study)
    rows = (len(groups) + 1) // 2
    figure, axes = _subplots(rows, min(2, len(groups)), (8, 4.4 * rows))
    for ax, (method, (record, *_)) in zip(axes.flat, groups.items(), strict=False):
        sums, look = Reliability.from_dict(record.reliability["raw"]), _look(study, method)
        plots.reliability_diagram(sums, color=look["color"], ax=ax)
        ax.set_title(f"{look['label']}, seed {record.run.seeds[0]}: ECE {sums.ece:.1%}")
    for ax in axes.flat[len(groups) :]:
        ax.remove()
    return figure


def _pairs(study: Study) -> Any:
    figure, axes = _subplots(2, 1, (7, 6))
    for method, group in _by_method(study).items():
        first, *rest = (PairwiseHistograms.from_dict(record.pairs) for record in group)
        counts, look = sum(rest, first), _look(study, method)
        del look["marker"]
        plots.pairwise_histogram(counts, kind="mistakes", ax=axes[0, 0], **look)
        plots.pairwise_histogram(counts, kind="other_pairs", ax=axes[1, 0], **look)
    return figure


def _curves(study: Study) -> Any:
    """Six scores against what the study varies."""
    figure, axes = _subplots(3, 2, (8, 8.6), sharex=True)
    axes[0, 1].sharey(axes[0, 0])
    axes[2, 1].sharey(axes[2, 0])
    for ax, (score, kind) in zip(axes.flat, _PANELS, strict=True):
        study.plot(score, kind=kind, ax=ax)
        title = ax.get_ylabel() + " after temperature scaling" * (kind == "scaled")
        ax.set(title=title, ylabel="", xlabel=ax.get_xlabel() if ax in axes[-1] else "")
        ax.get_legend().remove()
    axes[0, 0].autoscale(axis="y")
    axes[0, 0].set_ylim(bottom=0)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _curve(
    ax: Axes, line: pd.DataFrame, x: str, y: "pd.Series[float]", look: dict[str, Any]
) -> None:
    if x != "members" and (members := line.members.iloc[0]) > 1:
        look = {"linestyle": "--", "markerfacecolor": "white"} | look
        look["label"] += f" ×{members}"
    seeds = y.groupby([line[x], line.seed], sort=False).mean().groupby(x)
    mean = seeds.mean()
    ax.errorbar(mean.index, mean, seeds.std().fillna(0), linewidth=1.4, capsize=2, **look)


def _gallery(split: datasets.Split, logits: Mapping[str, NDArray[Any]], study: Study) -> Figure:
    """A seeded sample of the shared mistakes, so that none is picked to flatter a method."""
    probs = {method: softmax(values, axis=1) for method, values in logits.items()}
    wrong = np.flatnonzero(np.all([p.argmax(axis=1) != split.test_y for p in probs.values()], 0))
    with mpl.rc_context(plots.STYLE | {"text.parse_math": False}):
        figure, axes = _subplots(2, 3, (8, 5.2))
        for ax in axes.flat:
            ax.set_axis_off()
        for ax, row in zip(axes.flat, np.random.default_rng(0).permutation(wrong), strict=False):
            ax.imshow(split.test_x[row], cmap="gray", vmin=0, vmax=255)
            ax.set_title(split.classes[split.test_y[row]])
            answers = "\n".join(
                f"{study.labels[method]}: {split.classes[p[row].argmax()]} {p[row].max():.0%}"
                for method, p in probs.items()
            )
            ax.text(0.5, -0.04, answers, ha="center", va="top", size=9, transform=ax.transAxes)
        figure.suptitle(f"Mistakes of seed 0 ({study.caption})", fontsize=9, color="0.3")
    return figure  # type: ignore[no-any-return]
