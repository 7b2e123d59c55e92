"""One run's configuration, as plain data that all of the lab shares."""

import hashlib
import json
import math
import pkgutil
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral, Real
from typing import Any, Literal, TypeVar, get_args, get_type_hints

import numpy as np

from cpc._arrays import check_count
from cpc.datasets import Dataset, Split

Strength = Any
Part = TypeVar("Part")

CONTROL = "scaled-cross-entropy"
#: In this order, each method keeps its colour and marker in every figure.
LABELS = {
    "cross-entropy": "Cross-entropy",
    "cpc": "CPC",
    "self-tuning": "Self-tuning CPC",
    "mc-dropout": "MC dropout",
    "label-smoothing": "Label smoothing",
    "mixup": "Mixup",
    "focal": "Focal loss",
    CONTROL: "Control",
    "mbls": "MbLS",
    "mdca": "MDCA",
    "flsd": "FLSD",
    "logit-norm": "Logit normalisation",
}
NETWORK_NAMES = ("mlp", "small-vgg", "six-layer", "vgg13", "vgg19", "resnet34", "resnet101")
_MILESTONES = (0.4, 0.7, 0.9)  # epochs 80, 140 and 180 of the paper's 200
_DECAY = 0.2
_ADDED_FIELDS = {"optimiser": "sgd", "schedule": "steps", "warmup_epochs": 0, "head_rate_factor": 1}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """An optimiser and a schedule. The defaults are those of Cheng and Vasconcelos (2022, 5.1.3).

    Examples
    --------
    >>> [round(Recipe().rate_at(epoch), 4) for epoch in (79, 80, 140, 180)]
    [0.1, 0.02, 0.004, 0.0008]
    >>> gentle = Recipe(epochs=5, learning_rate=0.001, warmup_epochs=1, schedule="cosine")
    >>> [gentle.rate_at(epoch) for epoch in (0.5, 1, 3)]
    [0.0005, 0.001, 0.0005]
    """

    epochs: int = 200
    batch_size: int = 256
    learning_rate: float = 0.1
    momentum: float = 0.9
    weight_decay: float = 5e-4
    #: Steps in an epoch. By default, as many as one pass over the training rows takes.
    epoch_steps: int | None = None
    #: For images: random mirroring, a random shift of up to an eighth of the side, or both.
    augment: Literal["none", "flip", "crop", "flip-crop"] = "none"
    #: The parameter of mixup's Beta distribution; 0 is no mixup.
    mixup: float = 0.0
    #: Run the network in half precision where the hardware is faster at it.
    mixed_precision: bool = True
    #: AdamW takes ``momentum`` as its first beta, and needs a far lower ``learning_rate``.
    optimiser: Literal["sgd", "adamw"] = "sgd"
    #: The rate falls to a fifth after 40%, 70% and 90% of the epochs, or along a cosine to zero.
    schedule: Literal["steps", "cosine"] = "steps"
    #: The rate first rises from zero, step by step, for this many of the epochs.
    warmup_epochs: float = 0.0
    #: The network's last ``nn.Linear``, which fine-tuning adds, learns this many times as fast.
    head_rate_factor: float = 1.0

    def __post_init__(self) -> None:
        check_count(self.epochs, "epochs")
        check_count(self.batch_size, "batch_size")
        if self.epoch_steps is not None:
            check_count(self.epoch_steps, "epoch_steps")
        kinds = get_type_hints(Recipe)
        for name in (name for name in kinds if kinds[name] is float):
            if not 0 <= (value := getattr(self, name)) < math.inf:
                raise ValueError(f"{name} must be finite and not negative, not {value!r}")
            object.__setattr__(self, name, float(value))  # so that 1 and 1.0 name the same run
        if self.warmup_epochs >= self.epochs:
            raise ValueError(f"warmup_epochs is {self.warmup_epochs}; keep it below epochs")
        for name in ("augment", "optimiser", "schedule"):
            if (value := getattr(self, name)) not in (known := get_args(kinds[name])):
                raise ValueError(f"{name} must be one of {known}, not {value!r}")

    def rate_at(self, epoch: float) -> float:
        """The learning rate after so many epochs, which need not be a whole number."""
        if epoch < self.warmup_epochs:
            return self.learning_rate * epoch / self.warmup_epochs
        if self.schedule == "cosine":
            share = (epoch - self.warmup_epochs) / (self.epochs - self.warmup_epochs)
            return self.learning_rate * (1 + math.cos(math.pi * share)) / 2
        passed = sum(epoch >= max(1, round(share * self.epochs)) for share in _MILESTONES)
        return self.learning_rate * _DECAY**passed

    def steps_in_epoch(self, n_rows: int) -> int:
        """The number of steps in one epoch over ``n_rows`` training rows."""
        return self.epoch_steps or math.ceil(n_rows / self.batch_size)


def identity_of(recipe: Recipe) -> dict[str, Any]:
    """The fields that name a run. Those that version 1 lacks count only where they are set."""
    return dict(item for item in asdict(recipe).items() if item not in _ADDED_FIELDS.items())


class NamedValues(dict[str, Any]):
    """A dictionary that can be hashed, as a run and a table's groups require."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def as_strength(value: Any) -> Strength:
    """A candidate in the form in which it comes back from a record."""
    if isinstance(value, str | bool):
        return value
    if isinstance(value, Real) and math.isfinite(value):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Mapping):
        return NamedValues({str(name): as_strength(item) for name, item in value.items()})
    if isinstance(value, Sequence | np.ndarray):
        return tuple(map(as_strength, value))
    raise TypeError(
        f"a candidate holds {value!r}, which a record cannot; use finite numbers or text, "
        "alone or in a tuple or a dictionary"
    )


@dataclass(frozen=True, kw_only=True)
class Run:
    """Everything that determines a run's result. Equal runs share one record."""

    #: The data set's name, which is for people; its content is identified by ``digest``.
    data: str = field(compare=False)
    digest: str
    n_classes: int
    n_train: int
    n_val: int
    #: Chooses the classes and the rows.
    data_seed: int
    network: str
    recipe: Recipe
    method: str
    #: None if the method has no strength, or in a plan, if the search has yet to choose it.
    strength: Strength
    #: The seed of each network: one, or those of an ensemble's members.
    seeds: tuple[int, ...]
    #: These stand for the behaviour of a user's own method and network; empty for ours.
    method_code: str = ""
    network_code: str = ""

    @property
    def key(self) -> str:
        """The name of the run's files."""
        settings = asdict(self) | {"recipe": identity_of(self.recipe)}
        for name in ["data"] + [n for n in ("method_code", "network_code") if not settings[n]]:
            del settings[name]
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
        method = re.sub(r"[^\w-]+", "_", self.method)
        return f"{method}-{'+'.join(map(str, self.seeds))}-{digest[:16]}"

    @property
    def members(self) -> list["Run"]:
        return [replace(self, seeds=(seed,)) for seed in self.seeds]

    @property
    def steps(self) -> int:
        return self.recipe.epochs * self.recipe.steps_in_epoch(self.n_train)

    def split(self, dataset: Dataset) -> Split:
        """The rows of the data set that the run used."""
        return dataset.split(self.n_train, self.n_val, self.n_classes, self.data_seed)


def resolve(value: Any, kind: type[Part], built_in: Mapping[str, Part]) -> Part:
    """The object itself, or the one that a name or ``module:object`` stands for."""
    noun, found = kind.__name__.lower(), value
    if isinstance(value, str) and ":" in value:
        try:
            found = pkgutil.resolve_name(value)
        except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
            raise ValueError(f"cannot import the {noun} {value!r}: {error}") from error
    elif isinstance(value, str):
        if value not in built_in:
            choices = " or ".join(filter(None, [", ".join(built_in), "your own as module:object"]))
            raise ValueError(f"there is no {noun} {value!r}; choose {choices}")
        found = built_in[value]
    if not isinstance(found, kind):
        mistake = ValueError if isinstance(value, str) else TypeError
        raise mistake(f"the {noun} {value!r} is not a cpc.lab.{kind.__name__}; make one from it")
    return found
