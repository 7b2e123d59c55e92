"""The figures of the page, as SVG images."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from os.path import commonprefix

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cpc import plots
from cpc.metrics import Reliability
from cpc.metrics._bins import bin_index
from cpc.metrics._scores import coverage_curve
from cpc.plots._diagrams import draw_coverage, draw_points, per_cent
from cpc.report._assessment import Assessment
from cpc.report._model import Model

Curves = list[tuple[str | None, Model]]
_MOST_CLASSES = 12  # in the figure of class totals


def figures(assessments: list[Assessment]) -> list[dict[str, str]]:
    """Each section's images, by the key of their caption: the comparison's, then each model's."""
    sections = []
    if len(models := [assessment.model for assessment in assessments]) > 1:
        coverage = _image(_coverage, _named(models))
        sections.append(_calibration(_named(models), models[0]) | {"coverage": coverage})
    for assessment in assessments:
        model, repair = assessment.model, assessment.repair
        curves: Curves = [(None, model)]
        images = {"coverage": _image(_coverage, curves)}
        if not model.is_top:
            images |= {"totals": _image(_totals, curves), "mistakes": _image(_mistakes, curves)}
        if worst := sorted(assessment.verdict.subgroups, key=lambda pair: pair[1].pvalue)[:4]:
            (images["subgroups"],) = _calibration(_named([m for m, _ in worst]), model).values()
        if repair and repair.helps:
            curves = [("As given", model), ("Repaired, out of fold", repair.after)]
        sections.append(images | _calibration(curves, model))
    return sections


def _named(models: list[Model]) -> Curves:
    return list(zip(_short([model.name for model in models]), models, strict=True))


def _calibration(curves: Curves, whole: Model) -> dict[str, str]:
    if not whole.positive or any(model.is_top for _, model in curves):
        return {"reliability": _image(_reliability, curves)}
    return {"rates": _image(partial(_rates, whole), curves)}


def _rates(whole: Model, ax: Axes, label: str | None, model: Model) -> None:
    """The observed against the predicted rate, in tenths of the rows."""
    i = whole.of_interest
    chances, happened = model.probs[:, i], model.labels == i
    tenths = bin_index(chances, 10, "mass") == np.arange(10)[:, None]
    parts = [Reliability(1).update_top(chances[rows], happened[rows]) for rows in tenths]
    draw_points(ax, parts, label, None)
    ax.plot([0, 1], [0, 1], color="#777777", linestyle="--", linewidth=1, zorder=1.5)
    least = 10 ** np.floor(np.log10(max((whole.labels == i).mean(), 1 / whole.n) / 5))
    if whole.is_rare:  # logarithmic, but with room for a rate of 0
        ax.set_xscale("symlog", linthresh=least, linscale=0.4)
        ax.set_yscale("symlog", linthresh=least, linscale=0.4)
    ends = (-least / 5 if whole.is_rare else -0.02, 1.02)
    ax.set(xlim=ends, ylim=ends, ylabel="Observed rate")
    ax.set_xlabel(f"Predicted probability of {_short([whole.classes[i]])[0]!r}", parse_math=False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(per_cent)


def _image(draw: Callable[[Axes, str | None, Model], object], curves: Curves) -> str:
    with mpl.rc_context(plots.STYLE), warnings.catch_warnings():
        # SVG text is drawn by the browser, which has fonts for the names that Matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        mpl.rcParams["svg.fonttype"], mpl.rcParams["svg.hashsalt"] = "none", "cpc"
        figure = Figure(figsize=(4.8, 4.0), layout="constrained")
        ax = figure.subplots()
        for label, model in curves:
            draw(ax, label, model)
        image = io.BytesIO()
        figure.savefig(image, format="svg", bbox_inches=None, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def _short(names: list[str]) -> list[str]:
    """Cut a long name to its start, and the place where it parts from the name most like it."""
    short = []
    names = [repr(name)[1:-1] if not name.isprintable() else name for name in names]
    for name in names:
        shared = [len(commonprefix([name, other])) for other in names if other != name]  # noqa: RUF071
        start = max(max(shared, default=0) - 6, 8)
        middle = "…" * (start > 8) + name[start : start + 18] + "…" * (start + 18 < len(name))
        short.append(name if len(name) <= 28 else name[:8] + middle)
    return short


def _reliability(ax: Axes, label: str | None, model: Model) -> None:
    plots.reliability_diagram(model.reliability, label=label, ax=ax)


def _coverage(ax: Axes, label: str | None, model: Model) -> None:
    draw_coverage(ax, coverage_curve(*model.top), label)


def _mistakes(ax: Axes, label: str | None, model: Model) -> None:
    plots.pairwise_histogram(model.probs, model.labels, kind="mistakes", ax=ax)
    ax.set_xlabel("Predicted class against the true one")  # a report defines no symbols


def _totals(ax: Axes, label: str | None, model: Model) -> None:
    observed = np.bincount(model.labels, minlength=len(model.classes))
    expected = model.probs.sum(axis=0, dtype=np.float64)
    shown = np.sort(np.argsort(-np.abs(observed - expected))[:_MOST_CLASSES])
    rows = np.arange(len(shown))
    ax.barh(rows - 0.2, expected[shown], 0.4, label="Expected by the model")
    ax.barh(rows + 0.2, observed[shown], 0.4, label="Seen", color="#999999")
    ax.set_yticks(rows, _short([model.classes[i] for i in shown]), parse_math=False)
    ax.set(xlabel="Rows", ylim=(len(shown) - 0.4, -0.6))
    ax.grid(False, axis="y")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
