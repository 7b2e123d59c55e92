"""The figures of the page, as SVG images."""

import base64
import io
import warnings
from collections.abc import Callable
from os.path import commonprefix
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cpc import plots
from cpc.metrics._scores import coverage_curve
from cpc.plots._diagrams import draw_coverage
from cpc.report._assessment import Assessment
from cpc.report._model import FullModel, Model

Curves = list[tuple[str | None, Model]]
_MOST_CLASSES = 12  # in the figure of class totals


def figures(assessments: list[Assessment]) -> list[dict[str, str]]:
    """Each section's images, by the key of their caption: the comparison's, then each model's."""
    sections = []
    if len(models := [assessment.model for assessment in assessments]) > 1:
        coverage = _image(_coverage, _named(models))
        sections.append(_calibration(_named(models)) | {"coverage": coverage})
    for found in assessments:
        curves: Curves = [(None, found.model)]
        images = {"coverage": _image(_coverage, curves)}
        if isinstance(found.model, FullModel) and not found.model.positive:
            images |= {"totals": _image(_totals, curves), "mistakes": _image(_mistakes, curves)}
        if worst := sorted(found.verdict.subgroups, key=lambda part: part.pvalue)[:4]:
            (images["subgroups"],) = _calibration(_named([part.model for part in worst])).values()
        if found.helpful:
            curves = [("As given", found.model), ("Repaired, out of fold", found.helpful.after)]
        sections.append(images | _calibration(curves))
    return sections


def _named(models: list[Model]) -> Curves:
    return list(zip(_short([model.name for model in models]), models, strict=True))


def _calibration(curves: Curves) -> dict[str, str]:
    if all(model.positive for _, model in curves):
        return {"risk": _image(_risk, curves)}
    return {"reliability": _image(_reliability, curves)}


def _risk(ax: Axes, label: str | None, model: FullModel) -> None:
    data, i = model.data, model.of_interest
    groups = None if model.n_groups == 1 else data.groups  # a subgroup can lie inside one group
    risk, outcome = data.probs[:, i], data.labels == i
    plots.risk_diagram(risk, outcome, groups=groups, sample_weight=data.weights, label=label, ax=ax)
    ax.set_xlabel(f"Predicted probability of {_short([data.classes[i]])[0]!r}", parse_math=False)


def _image(draw: Callable[[Axes, str | None, Any], object], curves: Curves) -> str:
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
    plots.reliability_diagram(model.top.sums, label=label, ax=ax)


def _coverage(ax: Axes, label: str | None, model: Model) -> None:
    draw_coverage(ax, coverage_curve(*model.top.pair, model.data.weights), label)


def _mistakes(ax: Axes, label: str | None, model: FullModel) -> None:
    data = model.data
    plots.pairwise_histogram(
        data.probs, data.labels, kind="mistakes", sample_weight=data.weights, ax=ax
    )
    ax.set_xlabel("Predicted class against the true one")  # a report defines no symbols


def _totals(ax: Axes, label: str | None, model: FullModel) -> None:
    data = model.data
    observed = np.bincount(data.labels, data.weights, len(data.classes))
    weighted = data.probs if data.weights is None else data.weights[None] @ data.probs
    expected = weighted.sum(axis=0, dtype=np.float64)
    shown = np.sort(np.argsort(-np.abs(observed - expected))[:_MOST_CLASSES])
    rows = np.arange(len(shown))
    ax.barh(rows - 0.2, expected[shown], 0.4, label="Expected by the model")
    ax.barh(rows + 0.2, observed[shown], 0.4, label="Seen", color="#999999")
    ax.set_yticks(rows, _short([data.classes[i] for i in shown]), parse_math=False)
    ax.set(xlabel="Rows", ylim=(len(shown) - 0.4, -0.6))
    ax.grid(False, axis="y")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
