"""Classifier calibration: the pairwise-constraint loss, metrics and hypothesis tests.

Names load on first use, so that the NumPy parts never pay for importing torch.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cpc import (
        choice,
        datasets,
        lab,
        losses,
        metrics,
        models,
        pairwise,
        plots,
        posthoc,
        report,
        sklearn,
        stats,
    )
    from cpc.losses import CPCLoss, SelfTuningCPCLoss, bdc_loss, bec_loss, cpc_loss

__version__ = "0.1.0"

__all__ = [
    "CPCLoss",
    "SelfTuningCPCLoss",
    "bdc_loss",
    "bec_loss",
    "choice",
    "cpc_loss",
    "datasets",
    "lab",
    "losses",
    "metrics",
    "models",
    "pairwise",
    "plots",
    "posthoc",
    "report",
    "sklearn",
    "stats",
]

_LOSSES = {"CPCLoss", "SelfTuningCPCLoss", "bdc_loss", "bec_loss", "cpc_loss"}


def __getattr__(name: str) -> Any:
    if name in _LOSSES:
        return getattr(_import_module("cpc.losses"), name)
    if name in __all__:
        return _import_module(f"cpc.{name}")
    raise AttributeError(f"module 'cpc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
