"""The reliability diagram, the pairwise histogram and the accuracy-coverage curve."""

from typing import Any, Literal
from weakref import WeakKeyDictionary

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, NullLocator, PercentFormatter, StrMethodFormatter
from numpy.typing import ArrayLike

from cpc._arrays import Floats
from cpc.metrics import PairwiseHistograms, Reliability, pairwise_histograms
from cpc.metrics._bins import weighted_top
from cpc.metrics._scores import coverage_curve
from cpc.plots._style import STYLE

GUIDE = "#777777"
_MARKERS = "osD^vPX*"
_STRIP = 0.26  # the room under the diagram for its counts, in units of accuracy
_PAIR_AXES = {
    "mistakes": ("predicted class against the label", "Share of mistakes"),
    "true_pairs": ("a wrong class against the label", "Share of pairs"),
    "other_pairs": ("neither class is the label", "Share of pairs"),
}
# The artists that show a model, with its name. An entry goes when its figure does.
_NAMES: WeakKeyDictionary[Artist, str | None] = WeakKeyDictionary()


def reliability_diagram(
    probs: ArrayLike | Reliability,
    labels: ArrayLike | None = None,
    *,
    bins: int | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    color: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot accuracy against confidence, with 95% intervals and the number of rows in each bin.

    Points below the diagonal are overconfident. The intervals are Clopper-Pearson's and assume
    independent rows. Call again with the same ``ax`` to compare models.

    Parameters
    ----------
    probs : array or tensor of shape (N, C), or Reliability
        Predicted probabilities, or their sums.
    labels : array or tensor, shape (N,)
        True classes. Leave out with sums.
    bins : int, optional
        The number of equal-width bins, 20 by default. Leave out with sums.
    sample_weight : array, shape (N,), optional
        Sampling weights, as in :func:`cpc.metrics.ece`. Leave out with sums.
    label : str, optional
        The model's name in the legend, shown as plain text.
    color : str, optional
        By default, the next colour of the style.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Examples
    --------
    >>> ax = reliability_diagram([[0.9, 0.1], [0.4, 0.6]], [0, 0], label="Mine")
    >>> ax.get_xlabel()
    'Confidence'
    """
    if isinstance(probs, Reliability):
        _refuse_with_sums(labels, bins, sample_weight)
        sums = probs
    else:
        sums = Reliability(20 if bins is None else bins)
        sums.update(probs, _require(labels), sample_weight=sample_weight)
    if not sums.n:
        raise ValueError("probs has no rows; pass at least one")
    ax = axes_for(ax, 4.4, 4.8)
    strips = (a for a in ax.child_axes if isinstance(a, Axes) and a.get_label() == "counts")
    strip = next(strips, None) or _frame(ax)

    color = draw_points(ax, [sums], label, color)
    strip.stairs(sums.bin_count, sums.bin_edges, color=color, fill=True, alpha=0.2)
    strip.stairs(sums.bin_count, sums.bin_edges, color=color, linewidth=1)
    decades = max(1, int(np.ceil(np.log10(strip.dataLim.y1))))
    strip.set_ylim(0.5, 10.0**decades)
    strip.yaxis.set_major_locator(FixedLocator([1, 10.0**decades]))
    return ax


def draw_points(ax: Axes, parts: list[Reliability], label: str | None, color: str | None) -> str:
    """Join the occupied bins of ``parts``, with their intervals, and return the colour."""
    bins = np.hstack([[p.bin_confidence, p.bin_accuracy, *p.bin_intervals()] for p in parts])
    confidence, accuracy, low, high = bins[:, ~np.isnan(bins[0])]
    look = next_look(ax, color)
    ax.vlines(confidence, low, high, color=look["color"], linewidth=1, alpha=0.55)
    (line,) = ax.plot(confidence, accuracy, linewidth=1.2, markersize=4, **look)
    name_model(ax, line, label, "upper left")
    return str(look["color"]) if color is None else color


def _frame(ax: Axes) -> Axes:
    """Draw the diagonal and the scales once, and return the strip that holds the counts."""
    ax.plot([0, 1], [0, 1], color=GUIDE, linestyle="--", linewidth=1, zorder=1.5)
    ax.set(xlim=(0, 1.02), ylim=(-_STRIP, 1.02), xlabel="Confidence", ylabel="Accuracy")
    ax.set_yticks(np.linspace(0, 1, 6))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    strip = ax.inset_axes((0, 0, 1, 0.15), sharex=ax, label="counts", yscale="log")
    strip.set_facecolor("none")
    strip.grid(False)
    strip.spines[["left", "top", "bottom"]].set_visible(False)
    strip.spines["right"].set_visible(True)
    strip.xaxis.set_visible(False)
    strip.yaxis.tick_right()
    strip.yaxis.set_minor_locator(NullLocator())
    strip.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    strip.tick_params(labelsize="small", length=2, pad=2)
    strip.text(0.02, 1.15, "Rows (log)", transform=strip.transAxes, va="top", fontsize="small")
    return strip


def pairwise_histogram(
    probs: ArrayLike | PairwiseHistograms,
    labels: ArrayLike | None = None,
    *,
    kind: Literal["mistakes", "true_pairs", "other_pairs"] = "other_pairs",
    bins: int | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    color: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the pairwise posteriors, as in Figures 2 and 5 of Cheng and Vasconcelos (2022).

    ``probs`` may be the counts from :func:`cpc.metrics.pairwise_histograms`, and ``kind`` names
    one of their histograms: ``"mistakes"`` is the figures' top panel and ``"other_pairs"`` the
    bottom one. Heights are shares, so models with different counts can be compared. The other
    arguments are those of :func:`reliability_diagram`.

    Examples
    --------
    >>> ax = pairwise_histogram([[0.6, 0.3, 0.1]], [1], kind="mistakes")
    >>> ax.get_ylabel()
    'Share of mistakes'
    """
    if kind not in _PAIR_AXES:
        raise ValueError(f"kind must be one of {', '.join(map(repr, _PAIR_AXES))}, got {kind!r}")
    if isinstance(probs, PairwiseHistograms):
        _refuse_with_sums(labels, bins, sample_weight)
        histograms = probs
    else:
        histograms = pairwise_histograms(
            probs, _require(labels), bins=20 if bins is None else bins, sample_weight=sample_weight
        )
    ax = axes_for(ax, 5.0, 3.2)
    counts = np.array(getattr(histograms, kind))
    shares = counts / (counts.sum() or 1)
    color = next_look(ax, color)["color"]
    ax.stairs(shares, histograms.bin_edges, color=color, fill=True, alpha=0.2)
    outline = ax.stairs(shares, histograms.bin_edges, color=color, linewidth=1.5)
    meaning, ylabel = _PAIR_AXES[kind]
    ax.set(xlim=(0, 1), xlabel=rf"$\beta_{{ij}}$: {meaning}", ylabel=ylabel)
    ax.yaxis.set_major_formatter(per_cent)
    name_model(ax, outline, label, "best")
    return ax


def accuracy_coverage(
    probs: ArrayLike,
    labels: ArrayLike,
    *,
    threshold: float | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    color: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the accuracy on the cases kept, against the share kept by a confidence threshold.

    A model that is too inaccurate overall may still take its confident cases and refer the
    rest to a person. ``threshold`` marks the point reached by keeping confidences of at least
    that value, if there are any. The other arguments are those of :func:`reliability_diagram`.

    Examples
    --------
    >>> ax = accuracy_coverage([[0.9, 0.1], [0.4, 0.6]], [0, 0])
    >>> ax.lines[0].get_xydata().tolist()
    [[0.5, 1.0], [1.0, 0.5]]
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise ValueError(f"threshold must be a confidence from 0 to 1, got {threshold!r}")
    curve = coverage_curve(*weighted_top(probs, labels, sample_weight))
    return draw_coverage(axes_for(ax, 5.0, 3.6), curve, label, color, threshold)


def draw_coverage(
    ax: Axes,
    curve: tuple[Floats, Floats, Floats],
    label: str | None,
    color: str | None = None,
    threshold: float | None = None,
) -> Axes:
    thresholds, kept, accuracy = curve
    look = next_look(ax, color)
    marked = [0] if len(kept) == 1 else []  # a lone point would otherwise be invisible
    if threshold is not None:
        marked = np.flatnonzero(thresholds >= threshold)[-1:].tolist()
    look["marker"] = look["marker"] if marked else ""
    (line,) = ax.plot(kept, accuracy, markevery=marked or None, markersize=8, mec="black", **look)
    ax.set(xlim=(0, 1.02), xlabel="Share of cases kept", ylabel="Accuracy on the cases kept")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.yaxis.set_major_formatter(per_cent)
    name_model(ax, line, label, "lower left")
    return ax


def _require(labels: ArrayLike | None) -> ArrayLike:
    if labels is None:
        raise TypeError("labels is missing; pass the true classes after the probabilities")
    return labels


def _refuse_with_sums(*options: object) -> None:
    if any(option is not None for option in options):
        raise TypeError("labels, bins and weights cannot change counts that are made; omit them")


def axes_for(ax: object, width: float, height: float) -> Axes:
    """The axes that were given, or those of a new figure of this size."""
    if isinstance(ax, Axes):
        return ax
    if ax is not None:
        raise TypeError(f"ax is a {type(ax).__name__}; pass one Axes, such as figure.axes[0]")
    import matplotlib.pyplot as plt  # late, since it chooses a backend

    with mpl.rc_context(STYLE):
        return plt.subplots(figsize=(width, height))[1]


def per_cent(share: float, position: float) -> str:
    """A tick label with only the decimals that it needs."""
    return f"{round(100 * share, 6):g}%"


def _models(ax: Axes) -> list[Artist]:
    return [artist for artist in ax.get_children() if artist in _NAMES]


def next_look(ax: Axes, color: str | None) -> dict[str, Any]:
    """A colour and a marker for the next model, so that colour is never the only cue."""
    count, colors = len(_models(ax)), STYLE["axes.prop_cycle"].by_key()["color"]
    color = colors[count % len(colors)] if color is None else color
    return {"color": color, "marker": _MARKERS[count % len(_MARKERS)]}


def name_model(ax: Axes, artist: Artist, label: str | None, where: Any) -> None:
    """Record that ``artist`` shows a model, and list all that is named in the legend."""
    _NAMES[artist] = label
    if label is None:
        return
    artist.set_label(label)
    named = [model for model in _models(ax) if _NAMES[model] is not None]
    others = [handle for handle in ax.get_legend_handles_labels()[0] if handle not in named]
    texts = [" "] * len(named) + [str(handle.get_label()) for handle in others]
    legend = ax.legend([*named, *others], texts, loc=where, frameon=True, edgecolor="none")
    # Matplotlib would read "$" as mathematics, and drop a name that starts with "_".
    for text, model in zip(legend.get_texts(), named, strict=False):
        text.set(text=_NAMES[model], parse_math=False)
