"""The figure of each study."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.special import softmax

from cpc import plots
from cpc.datasets import Split
from cpc.lab._records import Record
from cpc.metrics import PairwiseHistograms, Reliability

if TYPE_CHECKING:
    from cpc.lab._study import Study

Draw = Callable[["Study"], Figure]

# Each of these methods keeps its colour and marker in every figure.
_ORDER = [
    "cross-entropy",
    "cpc",
    "self-tuning",
    "mc-dropout",
    "label-smoothing",
    "mixup",
    "focal",
    "scaled-cross-entropy",
]
_MARKERS = "os^DvPX*<>p"
_PANELS = [
    ("ece", "raw"),
    ("ece", "scaled"),
    ("ace", "raw"),
    ("accuracy", "raw"),
    ("nll", "raw"),
    ("nll", "scaled"),
]
_KINDS = {"raw": "", "scaled": " + temperature", "repaired": " + repair"}
_AXIS_LABELS = {
    "n_classes": "Classes",
    "n_train": "Training examples",
    "members": "Networks averaged",
}
_SCORE_LABELS = {
    "accuracy": "Accuracy (%)",
    "confidence": "Mean confidence (%)",
    "ece": "ECE (%)",
    "ace": "ACE (%)",
    "nll": "NLL",
    "brier": "Brier score",
}


def draw(figure_of: Draw, study: "Study") -> Figure:
    with mpl.rc_context(plots.STYLE):
        figure = figure_of(study)
        figure.suptitle(study.caption, fontsize=9, color="0.3", parse_math=False, wrap=True)
    return figure


def shift_name(study: "Study") -> str:
    sources = {record.shift["images"]["source"] for record in study.records if record.shift}
    return "CIFAR-C corruptions" if sources == {"cifar-c"} else "generated corruptions"


def _look(study: "Study", method: str) -> dict[str, Any]:
    """The colour, marker and label. Other methods take the places that ours leave free."""
    present = dict.fromkeys(record.run.method for record in study.records)
    others = (name for name in present if name not in _ORDER)
    order = [name if name in present else next(others, "") for name in _ORDER] + list(others)
    colours, index = plots.STYLE["axes.prop_cycle"].by_key()["color"], order.index(method)
    # Matplotlib reads dollars as mathematics, and hides a label that starts with an underscore.
    label = re.sub("^_", " _", study.labels[method].replace("$", r"\$"))
    marker = _MARKERS[index % len(_MARKERS)]
    return {"color": colours[index % len(colours)], "marker": marker, "label": label}


def _subplots(rows: int, columns: int, size: tuple[float, float], **options: Any) -> Any:
    import matplotlib.pyplot as plt  # late, since it chooses a backend

    return plt.subplots(rows, columns, figsize=size, squeeze=False, **options)


def _by_method(study: "Study") -> dict[str, list[Record]]:
    finished = [record for record in study.records if record.status == "finished"]
    methods = dict.fromkeys(record.run.method for record in finished)
    return {method: [r for r in finished if r.run.method == method] for method in methods}


def reliability(study: "Study") -> Figure:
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
    return figure  # type: ignore[no-any-return]


def pairs(study: "Study") -> Figure:
    figure, axes = _subplots(2, 1, (7, 6))
    for method, group in _by_method(study).items():
        first, *rest = (PairwiseHistograms.from_dict(record.pairs) for record in group)
        counts, look = sum(rest, first), _look(study, method)
        del look["marker"]
        plots.pairwise_histogram(counts, kind="mistakes", ax=axes[0, 0], **look)
        plots.pairwise_histogram(counts, kind="other_pairs", ax=axes[1, 0], **look)
    return figure  # type: ignore[no-any-return]


def curves(study: "Study") -> Figure:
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
    return figure  # type: ignore[no-any-return]


def panel(
    study: "Study", rows: pd.DataFrame, x: str, score: str, kind: str, ax: Axes | None
) -> Axes:
    """One score against ``x``, as the mean and standard deviation over seeds."""
    if score not in _SCORE_LABELS:
        raise ValueError(f"score must be one of {list(_SCORE_LABELS)}, not {score!r}")
    ax = ax or _subplots(1, 1, plots.STYLE["figure.figsize"])[1].item()
    unit, is_first = 100 if "%" in _SCORE_LABELS[score] else 1, not ax.has_data()
    for _, line in rows.groupby(
        ["method"] if x == "members" else ["members", "method"], sort=False
    ):
        look = _look(study, line.method.iloc[0])
        look["label"] += _KINDS[kind]
        if kind != "raw" and not is_first:  # it may share its colour with the raw curve
            look |= {"linestyle": ":", "markerfacecolor": "white"}
        _curve(ax, line, x, unit * line[score], look)
    if score == "ece" and is_first:
        floor = unit * rows.groupby(x).floor.mean()
        ax.fill_between(floor.index, floor, color="0.8", linewidth=0, label="Noise floor")
    ticks = sorted(set(rows[x]))
    ax.set_xlabel(_AXIS_LABELS.get(x) or f"Severity of {shift_name(study)}")
    ax.set(ylabel=_SCORE_LABELS[score], xscale="log" if x.startswith("n_") else "linear")
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()
    ax.legend()
    return ax


def _curve(
    ax: Axes, line: pd.DataFrame, x: str, y: "pd.Series[float]", look: dict[str, Any]
) -> None:
    if x != "members" and (members := line.members.iloc[0]) > 1:
        look = {"linestyle": "--", "markerfacecolor": "white"} | look
        look["label"] += f" ×{members}"
    seeds = y.groupby([line[x], line.seed], sort=False).mean().groupby(x)
    mean = seeds.mean()
    ax.errorbar(mean.index, mean, seeds.std().fillna(0), linewidth=1.4, capsize=2, **look)


def gallery(split: Split, logits: Mapping[str, NDArray[Any]], study: "Study") -> Figure:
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
