"""Calibration errors, proper scores and their uncertainty.

The scores take probabilities of shape (N, C) and labels of shape (N,), as arrays, tensors or pandas
objects.
"""

from cpc.metrics._errors import ace, classwise_ece, ece, mce
from cpc.metrics._pairs import PairwiseHistograms, pairwise_ece, pairwise_histograms
from cpc.metrics._reliability import Reliability
from cpc.metrics._risk import RiskSummary, risk_summary
from cpc.metrics._scores import BrierDecomposition, accuracy, aurc, brier, brier_decomposition, nll
from cpc.metrics._smooth import smooth_ece
from cpc.metrics._uncertainty import (
    ECEDifference,
    ECEUncertainty,
    ece_difference,
    ece_uncertainty,
    top_uncertainty,
)

__all__ = [
    "BrierDecomposition",
    "ECEDifference",
    "ECEUncertainty",
    "PairwiseHistograms",
    "Reliability",
    "RiskSummary",
    "accuracy",
    "ace",
    "aurc",
    "brier",
    "brier_decomposition",
    "classwise_ece",
    "ece",
    "ece_difference",
    "ece_uncertainty",
    "mce",
    "nll",
    "pairwise_ece",
    "pairwise_histograms",
    "risk_summary",
    "smooth_ece",
    "top_uncertainty",
]
