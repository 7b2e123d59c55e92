"""A fitted repair: a chain of steps, each from logits to logits, and its saved form."""

import reprlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Floats, row_chunks
from cpc._labels import class_names, match_columns
from cpc._printing import Printable
from cpc.posthoc import _classes, _gaps, _isotonic, _smoothing, _temperature
from cpc.posthoc._scores import read_scores

# Each module has fit(logits, labels, weights), apply(logits, parameters) and
# is_valid(parameters, C). Where a step is not needed, its fit gives None.
STEPS = {
    "smoothing": _smoothing,
    "temperature": _temperature,
    "gaps": _gaps,
    "classes": _classes,
    "isotonic": _isotonic,
}
# From the simplest.
METHODS = ("none", "temperature", "gaps", "classes", "gaps+classes", "isotonic")
_VERSION = 2


def step_names(method: str, n_classes: int) -> list[str]:
    if method == "none":
        return []
    if method == "isotonic":
        return [method]
    # With two classes the lead is measured from even odds, so an offset must be mended first.
    order = ["classes", "gaps"] if n_classes == 2 else ["gaps", "classes"]
    return ["smoothing", "temperature", *(name for name in order if name in method)]


def run_steps(steps: Mapping[str, Floats], logits: Floats) -> Floats:
    logits = logits.astype(np.float64)
    for name, parameters in steps.items():
        logits = STEPS[name].apply(logits, parameters)
    return logits


@dataclass(frozen=True, eq=False)
class Calibrator(Printable):
    """The result of :func:`fit_calibrator`."""

    #: The repair, which is ``"none"`` if ``"auto"`` found that none helps.
    method: str
    #: The number of columns that it was fitted on.
    n_classes: int
    #: The fitted parameters of each step, in the order that the steps run.
    steps: dict[str, Floats] = field(repr=False)
    #: The most that a logit of -inf gets if no step lifts it; 0 if -inf is read as a mask.
    zero_probability: float
    #: The held-out NLL of each method that ``"auto"`` tried; otherwise empty.
    scores: dict[str, float] = field(default_factory=dict)
    #: The name of each column's class, as text; None if nothing named them.
    classes: tuple[str, ...] | None = None
    #: What in the fitting rows held the repair back: ``"few mistakes"``, ``"no mistakes"``,
    #: ``"missing classes"``, ``"one class"`` or nothing. It is not saved.
    limited_by: str = ""

    @property
    def can_change_predictions(self) -> bool:
        """Whether a row's most probable class may differ after the repair."""
        return "classes" in self.steps or "isotonic" in self.steps

    def apply(self, logits: ArrayLike | None = None, *, probs: ArrayLike | None = None) -> Floats:
        """Return repaired probabilities, shape (N, C): float64 if the input is, else float32.

        A DataFrame's columns are matched to ``classes`` by name, and an array's by position.
        The result is an array, with its columns in the order that they were given.
        """
        given, matrix = read_scores(logits, probs)
        if matrix.shape[1] != self.n_classes:
            raise ValueError(
                f"the scores have {matrix.shape[1]} classes, but the repair was fitted on "
                f"{self.n_classes}; pass the same columns"
            )
        numbers = tuple(map(str, range(self.n_classes)))
        if self.classes is None and set(class_names(given) or ()) != set(numbers):
            return self._probs(matrix)  # there is nothing to match these names to
        places = match_columns(given, self.classes or numbers)
        if (np.diff(places) > 0).all():
            return self._probs(matrix)
        return self._probs(matrix[:, np.argsort(places)])[:, places]

    def _probs(self, matrix: Floats) -> Floats:
        """As `apply`, for checked logits whose columns are in the order of ``classes``."""
        probs = np.empty(matrix.shape, matrix.dtype)
        # These two steps give a zero its own probability. The others leave that to the end.
        lifted = self.zero_probability and ("smoothing" in self.steps or "isotonic" in self.steps)
        for rows in row_chunks(*matrix.shape):
            absent = np.isneginf(matrix[rows]) & (not lifted)
            repaired = np.where(absent, -np.inf, run_steps(self.steps, matrix[rows]))
            weights = np.exp(repaired - repaired.max(axis=1, keepdims=True))
            weights = np.maximum(weights, np.finfo(matrix.dtype).tiny)
            if absent.any():
                least = weights.min(axis=1, keepdims=True, where=~absent, initial=1)
                weights = np.where(absent, np.minimum(least / 2, self.zero_probability), weights)
            probs[rows] = weights / weights.sum(axis=1, keepdims=True)
        return probs

    def to_dict(self) -> dict[str, Any]:
        """Return the repair as plain values, ready for ``json.dump``."""
        steps = dict.fromkeys(step_names(self.method, self.n_classes))
        steps |= {name: parameters.tolist() for name, parameters in self.steps.items()}
        return {
            "version": _VERSION,
            "method": self.method,
            "n_classes": self.n_classes,
            "classes": self.classes and list(self.classes),
            "steps": steps,
            "zero_probability": self.zero_probability,
            "scores": dict(self.scores),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Calibrator":
        """Rebuild a repair from :meth:`to_dict`, or raise a ``ValueError`` that names the fault."""
        if not isinstance(saved, Mapping) or "version" not in saved:
            raise ValueError("this is not a saved repair; pass what json.load reads from one")
        if saved["version"] not in (1, _VERSION):
            raise ValueError(
                f"the saved repair has version {reprlib.repr(saved['version'])}, but this cpc "
                f"reads up to version {_VERSION}; upgrade cpc, or fit the repair again"
            )
        method = _read(saved, "method", METHODS.__contains__)
        n_classes = _read(saved, "n_classes", lambda n: isinstance(n, int) and 2 <= n < 2**31)
        names = step_names(method, n_classes)
        stored = _read(saved, "steps", lambda steps: steps.keys() == set(names))
        used = [name for name in names if name != "smoothing" or stored[name] is not None]
        steps = {name: _read_step(stored, name, n_classes) for name in used}
        zero_probability = _read(saved, "zero_probability", lambda p: 0 <= p < 1)
        scores = _read(saved, "scores", _are_scores)
        if saved["version"] == 1:  # there, only the report wrote the classes
            saved = {"classes": None, **saved}
        classes = _read(saved, "classes", lambda names: _are_classes(names, n_classes))
        classes = classes and tuple(classes)
        return cls(method, n_classes, steps, zero_probability, dict(scores), classes)

    def __str__(self) -> str:
        effect = "can change" if self.can_change_predictions else "keeps"
        reading = "a zero that may come true" if self.zero_probability else "a masked class"
        lines = [
            f"Repair of {self.n_classes} classes: {self.method}. It {effect} the predicted class.",
            f"A logit of -inf is read as {reading}.",
            *([f"It is held back: the rows had {self.limited_by}."] if self.limited_by else []),
            *(["Held-out NLL:"] if self.scores else []),
            *(f"  {method:<14}{score:.4f}" for method, score in self.scores.items()),
        ]
        return "\n".join(lines)


def _read(saved: Mapping[str, Any], key: str, is_valid: Callable[[Any], Any]) -> Any:
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        if is_valid(saved[key]):
            return saved[key]
    raise ValueError(f"the saved repair has a missing or damaged {key!r}; fit it again")


def _read_step(stored: Mapping[str, Any], name: str, n_classes: int) -> Floats:
    def is_valid(values: Any) -> Any:
        array = np.array(values)
        cannot_overflow = array.dtype.kind in "if" and (abs(array) < 1e100).all()
        return cannot_overflow and STEPS[name].is_valid(array, n_classes)

    return np.array(_read(stored, name, is_valid), np.float64)


def _are_classes(names: Any, n_classes: int) -> bool:
    if not isinstance(names, list):
        return names is None
    return len(names) == len({name for name in names if isinstance(name, str)}) == n_classes


def _are_scores(scores: Any) -> bool:
    return all(method in METHODS and 0 <= score < 1e100 for method, score in scores.items())
