"""What a study is made of: methods and a network, ours or the user's."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import nn

from cpc._devices import seeded
from cpc.lab._run import Recipe, Run, Strength, as_strength
from cpc.lab._training._train import Loss, predict


def _unchanged(model: nn.Module, strength: Strength) -> nn.Module:
    return model


def _predict(model: nn.Module, x: Any, strength: Strength) -> NDArray[np.float32]:
    return predict(model, x)


def _with_named_fields(recipe: Recipe, strength: Strength) -> Recipe:
    named = strength if isinstance(strength, Mapping) else {}
    return replace(recipe, **{f.name: named[f.name] for f in fields(Recipe) if f.name in named})


@dataclass(frozen=True)
class Method:
    """A way to train, which a study searches, repeats over seeds and compares with others.

    A method is identified by its name, its ``version``, the source text of its functions and what
    they do on a small batch.

    Attributes
    ----------
    name : str
        What records and `Study.scores` call it.
    loss : callable
        Builds the loss, a function of ``logits, target``, from a strength. Without candidates the
        strength is None, and ``loss`` need not take it. By default, cross-entropy.
    candidates : sequence
        The strengths to choose among on validation rows. Each is a number, or a tuple or
        dictionary of several values, and is passed whole. A single one is used without a search.
    label : str, optional
        What tables and figures call it; by default, the name.
    network : callable
        ``network(model, strength)`` returns the network to train, changed or new.
    recipe : callable
        ``recipe(recipe, strength)`` returns the `Recipe` to train with. By default, a dictionary
        sets the fields that it names, such as ``learning_rate``.
    predict : callable
        ``predict(model, x, strength)`` returns logits. By default it calls `cpc.lab.predict`.
    version : str or int
        Change it after a change that neither shows, such as a setting that acts only late in a run.

    Examples
    --------
    >>> Method(
    ...     "smoothed",
    ...     loss=lambda s: nn.CrossEntropyLoss(label_smoothing=s["share"]),
    ...     candidates=[{"share": 0.1, "learning_rate": rate} for rate in (0.03, 0.1)],
    ... )
    <Method smoothed: 2 candidates>
    """

    name: str
    loss: Callable[..., Loss] = lambda strength: F.cross_entropy
    candidates: Sequence[Strength] = ()
    _: KW_ONLY
    label: str | None = None
    network: Callable[[nn.Module, Strength], nn.Module] = _unchanged
    recipe: Callable[[Recipe, Strength], Recipe] = _with_named_fields
    predict: Callable[..., NDArray[np.float32]] = _predict
    version: str | int = ""

    def __post_init__(self) -> None:
        _check_name(self.name)
        if isinstance(self.candidates, str | Mapping) or not np.iterable(self.candidates):
            raise TypeError(f"candidates is {self.candidates!r}; give a list of strengths")
        candidates = tuple(dict.fromkeys(map(as_strength, self.candidates)))
        object.__setattr__(self, "candidates", candidates)
        builds = _takes(self.loss, 1) or (not candidates and _takes(self.loss, 0))
        if isinstance(self.loss, nn.Module) or not builds:
            raise TypeError(
                f"the loss of {self.name} must be a function from one strength to a loss, as in "
                "loss=lambda strength: MyLoss(strength); several values arrive as one tuple"
            )
        hooks, known = ("loss", "network", "recipe", "predict"), {f.name for f in fields(Recipe)}
        if all(getattr(self, hook) is getattr(Method, hook) for hook in hooks):
            for unread in (c for c in candidates if not isinstance(c, dict) or c.keys() - known):
                raise ValueError(
                    f"nothing reads the candidate {unread} of {self.name}; give a loss, or name "
                    "fields of the recipe, as in {'learning_rate': 0.03}"
                )

    def __repr__(self) -> str:
        return f"<Method {self.name}: {len(self.candidates)} candidates>"


@dataclass(frozen=True)
class Network:
    """An architecture for a study. It is identified as a `Method` is.

    Attributes
    ----------
    name : str
        What records and captions call it.
    build : callable
        ``build(shape, n_classes)`` returns a new network that gives logits. ``shape`` is that of
        one input: (channels, H, W) for images, with values from -2 to 2, or (D,) for a table or
        for token ids. The study seeds torch first.
    version : str or int
        As for `Method`.

    Examples
    --------
    >>> linear = Network("linear", build=lambda shape, n_classes: nn.Linear(shape[0], n_classes))
    """

    name: str
    build: Callable[[tuple[int, ...], int], nn.Module]
    _: KW_ONLY
    version: str | int = ""

    def __post_init__(self) -> None:
        _check_name(self.name)
        if isinstance(self.build, nn.Module) or not _takes(self.build, 2):
            raise TypeError(
                f"build of {self.name} must make a new network for each run, as in "
                "build=lambda shape, n_classes: MyNetwork(n_classes)"
            )


def build_network(
    method: Method, network: Network, run: Run, shape: tuple[int, ...], seed: int
) -> nn.Module:
    """The untrained network, for rows of the given shape."""
    with seeded(torch.device("cpu"), seed):
        # A copy, or a backbone made outside the function would carry one run over to the next.
        model = copy.deepcopy(network.build((shape[-1], *shape[:-1]), run.n_classes))
        model = method.network(model, run.strength)
    if not isinstance(model, nn.Module):
        raise ValueError(f"{network.name} with {method.name} built {model!r}; return an nn.Module")
    return model


def build_loss(method: Method, strength: Strength, seed: int) -> Loss:
    with seeded(torch.device("cpu"), seed, 0, 0):
        plain = strength is None and _takes(method.loss, 0)
        loss = copy.deepcopy(method.loss() if plain else method.loss(strength))
    if not callable(loss):
        raise ValueError(f"{method.name} built {loss!r}; return a function of logits, target")
    return loss


def _check_name(name: object) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= 60 and name.isprintable()) or ":" in name:
        raise ValueError(f"name is {name!r}; give text of 1 to 60 characters, without a colon")


def _takes(function: Callable[..., Any], n_arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * n_arguments)
    except (TypeError, ValueError):
        return False
    return True
