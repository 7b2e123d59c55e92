"""Figures and sliders. They draw what :mod:`cpc.metrics` computes."""

from cpc.plots._diagrams import accuracy_coverage, pairwise_histogram, reliability_diagram
from cpc.plots._explorer import Explorer
from cpc.plots._risk import risk_diagram
from cpc.plots._style import STYLE

__all__ = [
    "STYLE",
    "Explorer",
    "accuracy_coverage",
    "pairwise_histogram",
    "reliability_diagram",
    "risk_diagram",
]
