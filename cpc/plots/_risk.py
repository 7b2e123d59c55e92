"""The calibration curve of a risk model."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from cpc.metrics._recalibration import risk_curve
from cpc.metrics._risk import check_risks
from cpc.plots._diagrams import GUIDE, axes_for, name_model, next_look, per_cent

_RARE = 0.1  # below this rate of events, the scales are logarithmic
_SPIKES, _TALLEST = 60, 0.1  # of the histogram; the height is a share of the axes


def risk_diagram(
    risk: ArrayLike,
    outcome: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    color: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the observed rate of an event against its risk, as a smooth curve with a 95% band.

    Above the diagonal the risks are too low. The band holds for one point at a time, and the spikes
    at the foot show where the risks lie. If under 10% of rows have the event the scales are
    logarithmic, with room for 0. The first four arguments are those of
    :func:`cpc.metrics.risk_summary`, and the others those of :func:`reliability_diagram`.

    Examples
    --------
    >>> ax = risk_diagram([0.1, 0.3, 0.6, 0.9], [0, 1, 0, 1])
    >>> ax.get_ylabel()
    'Observed rate'
    """
    chances, happened, codes, weights = check_risks(risk, outcome, groups, sample_weight)
    predicted, observed, low, high = risk_curve(chances, happened, codes, weights)
    ax = axes_for(ax, 4.6, 4.4)
    if not any(line.get_gid() == "diagonal" for line in ax.lines):
        _frame(ax, max(float(np.average(happened, weights=weights)), 0.1 / len(happened)))

    look = next_look(ax, color)
    colour = look["color"]
    if np.ptp(predicted) < 1e-9:  # a band of no width would be invisible
        ax.vlines(predicted[0], low[0], high[0], color=colour, alpha=0.55)
    ax.fill_between(predicted, low, high, color=colour, alpha=0.18, linewidth=0)
    (line,) = ax.plot(predicted, observed, markevery=[0, -1], markersize=4, **look)
    name_model(ax, line, label, "upper left")

    scale = ax.xaxis.get_transform()
    spaced = scale.transform(chances.astype(float))
    ends = scale.transform(np.array([0.0, 1.0]))
    mass, edges = np.histogram(spaced, _SPIKES, (ends[0], ends[1]), weights=weights)
    middles = scale.inverted().transform((edges[1:] + edges[:-1]) / 2)
    heights, foot = _TALLEST * np.sqrt(mass / mass.max()), ax.get_xaxis_transform()
    ax.vlines(middles, 0, heights, transform=foot, color=colour, alpha=0.45, linewidth=1.5)
    return ax


def _frame(ax: Axes, rate: float) -> None:
    """Draw the diagonal and the scales once."""
    ax.plot([0, 1], [0, 1], color=GUIDE, linestyle="--", linewidth=1, zorder=1.5, gid="diagonal")
    left, bottom = -0.02, -0.13  # the spikes stand below 0
    if rate < _RARE:
        least = 10 ** np.floor(np.log10(rate / 5))
        ax.set_xscale("symlog", linthresh=least, linscale=0.4)
        ax.set_yscale("symlog", linthresh=least, linscale=0.4)
        left, bottom = -least / 5, -0.99 * least
    ax.set(xlim=(left, 1.02), ylim=(bottom, 1.02), xlabel="Predicted risk", ylabel="Observed rate")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(per_cent)
