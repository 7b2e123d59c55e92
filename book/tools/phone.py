"""Laying a figure out again for a phone, where panels side by side would be too small to read."""

import math
import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text

WIDTH = 4.4  # inches; in a column of 358 pixels, text of 10 points is then 11 pixels high
_PANEL_HEIGHT = 3.0
_LETTERS = 40  # in one line of a title


def stack_panels(figure: Figure) -> None:
    """Put the panels one under another, in place. Photographs go two to a row."""
    panels = [ax for ax in figure.axes if ax.get_subplotspec()]
    columns = 2 if all(ax.images for ax in panels) else 1
    rows = math.ceil(len(panels) / columns)
    old_rows = panels[0].get_gridspec().nrows
    heights = [
        figure.get_figheight() * len(ax.get_subplotspec().rowspan) / old_rows
        for ax in panels[::columns]
    ]
    if rows > old_rows and columns == 1:
        heights = [max(height, _PANEL_HEIGHT * 2 / 3) for height in heights]
    grid = figure.add_gridspec(rows, columns, height_ratios=heights)
    for position, ax in enumerate(panels):
        ax.set_subplotspec(grid[position])
        _label_shared_axes(ax)
        _wrap(ax.title, _LETTERS // columns)
    for text in figure.texts:
        _wrap(text, _LETTERS)
    legends = [*figure.legends]
    if len(panels) == 1 and (inside := panels[0].get_legend()) and len(inside.get_texts()) > 2:
        legends.append(inside)  # it would cover the curves
    for legend in legends:
        heights.append(_move_below(legend, figure))
    figure.set_layout_engine("constrained", h_pad=0.1)  # or a title reads as the label above it
    figure.set_size_inches(WIDTH, sum(heights))


def _move_below(legend: Legend, figure: Figure) -> float:
    """Draw the legend again in fewer columns, and return the inches that it takes."""
    labels, drawn = [text.get_text() for text in legend.get_texts()], {}
    for ax in figure.axes:  # the legend's own samples of error bars have lost their style
        drawn |= dict(zip(*reversed(ax.get_legend_handles_labels()), strict=True))
    handles = list(map(drawn.get, labels, legend.legend_handles))
    ncols = 1 if max(map(len, labels)) > _LETTERS // 2 else 2
    title = legend.get_title().get_text()
    legend.remove()
    figure.legend(handles, labels, title=title, loc="outside lower center", ncols=ncols)
    return 0.2 * math.ceil(len(labels) / ncols)


def _label_shared_axes(ax: Axes) -> None:
    """A panel can no longer borrow the labels of the one beside it."""
    if len(siblings := ax.get_shared_y_axes().get_siblings(ax)) > 1:
        ax.tick_params(labelleft=True)
        ax.set_ylabel(ax.get_ylabel() or max(other.get_ylabel() for other in siblings))
    if len(siblings := ax.get_shared_x_axes().get_siblings(ax)) > 1:
        ax.tick_params(labelbottom=True)
        ax.set_xlabel(ax.get_xlabel() or max(other.get_xlabel() for other in siblings))


def _wrap(text: Text, letters: int) -> None:
    if "$" not in text.get_text():  # a break inside mathematics would end it
        text.set_text(textwrap.fill(text.get_text(), letters, break_on_hyphens=False))
