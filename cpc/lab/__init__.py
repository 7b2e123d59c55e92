"""Training, and the studies that repeat the experiments of Cheng and Vasconcelos (2022).

Names load on first use, so that stored results open without torch.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from cpc.lab._results._records import Record
from cpc.lab._results._study import Study
from cpc.lab._run import Recipe, Run
from cpc.lab._search import SearchResult, holdout_search
from cpc.lab._studies._index import load_study

if TYPE_CHECKING:
    from cpc.lab._studies._runner import plan_study, run_study
    from cpc.lab._training._built_in import METHODS
    from cpc.lab._training._parts import Method, Network
    from cpc.lab._training._train import Epoch, predict, train

__all__ = [
    "METHODS",
    "Epoch",
    "Method",
    "Network",
    "Recipe",
    "Record",
    "Run",
    "SearchResult",
    "Study",
    "holdout_search",
    "load_study",
    "plan_study",
    "predict",
    "run_study",
    "train",
]


def __getattr__(name: str) -> Any:
    for module in ("_training._train", "_training._built_in", "_studies._runner"):
        if name in __all__ and hasattr(found := _import_module(f"cpc.lab.{module}"), name):
            return getattr(found, name)
    raise AttributeError(f"module 'cpc.lab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
