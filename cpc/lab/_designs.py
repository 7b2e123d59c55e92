"""The studies: what each compares, varies and draws, and how large it is at each scale."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cpc.datasets import Dataset
from cpc.lab import _figures
from cpc.lab._parts import Method
from cpc.lab._recipe import Recipe
from cpc.lab._strengths import Strength

_CLASS_SHARES = (0.1, 0.25, 0.5, 1.0)


@dataclass(frozen=True, kw_only=True)
class Scale:
    """The sizes of a study. Each is cut down to what the data set has."""

    data: str
    network: str
    recipe: Recipe
    seeds: int
    n_val: int
    #: Training rows, in the search and wherever the study does not vary them; None is all.
    n_train: int | None
    #: Training rows in the study of classes.
    n_for_classes: int = 4000
    #: The training sets in the study of examples; None is all the rows that are not held out.
    sizes: tuple[int | None, ...] = ()
    #: The most seeds for a run with more training rows than ``n_train``.
    seeds_above: int | None = None
    #: The epochs on a data set of at most ten classes, which a network fits sooner.
    epochs_for_ten: int | None = None
    #: Few rows get more epochs, up to this many steps, so that the network still fits them.
    least_steps: int = 0
    shift_images: int = 10_000
    #: Score every candidate under shift, so that the winner is not needed again.
    shift_in_search: bool = False
    #: Meant for GPUs, and scored on the official CIFAR-C.
    full_size: bool = False
    #: In place of the study's methods, and of those methods' own candidates.
    methods: tuple[str, ...] = ()
    candidates: Mapping[str, Sequence[Strength]] = field(default_factory=dict)
    #: Further candidates, by data set and method, where the winner lay at the edge of its grid.
    wider: Mapping[tuple[str, str], Sequence[Strength]] = field(default_factory=dict)

    def grid_of(self, method: Method, data: str) -> Sequence[Strength]:
        usual = self.candidates.get(method.name, method.candidates)
        return (*usual, *self.wider.get((data, method.name), ()))

    def rows(self, dataset: Dataset, n_classes: int) -> tuple[int, int]:
        """The training and validation rows that any choice of ``n_classes`` classes can give."""
        counts = np.bincount(dataset.train_y, minlength=len(dataset.classes))
        rows = int(np.sort(counts)[:n_classes].sum())
        n_val = min(self.n_val, rows // 5)
        if not n_val:
            raise ValueError(
                f"the {n_classes} rarest classes of {dataset.name} have {rows} training rows, "
                "too few to hold any out; merge or remove them"
            )
        return rows - n_val, n_val


#: The number of classes, of training rows and of seeds at each point; None is the usual number.
Grid = list[tuple[int | None, int | None, int]]


def _one_point(scale: Scale, dataset: Dataset) -> Grid:
    return [(None, None, scale.seeds)]


def _more_classes(scale: Scale, dataset: Dataset) -> Grid:
    total, shares = len(dataset.classes), enumerate(_CLASS_SHARES, start=2)
    counts = sorted({min(total, max(least, round(share * total))) for least, share in shares})
    n_train = min(scale.n_for_classes, scale.rows(dataset, counts[0])[0])
    return [(count, n_train, scale.seeds) for count in counts]


def _more_examples(scale: Scale, dataset: Dataset) -> Grid:
    most = scale.rows(dataset, len(dataset.classes))[0]
    sizes = sorted({min(n or most, most) for n in scale.sizes})
    fewer = min(scale.seeds, scale.seeds_above or scale.seeds)
    return [(None, n, scale.seeds if n <= (scale.n_train or most) else fewer) for n in sizes]


@dataclass(frozen=True, kw_only=True)
class Design:
    """One study."""

    scales: Mapping[str, Scale]
    figure: _figures.Draw = _figures.curves
    #: The column that its curves run along, where they do not run along a shift's severity.
    varies: str | None = None
    methods: tuple[str, ...] = ("cross-entropy", "cpc", "self-tuning")
    grid: Callable[[Scale, Dataset], Grid] = _one_point
    #: Also score corrupted images, where the data are images.
    shift: bool = False
    needs_images: bool = False
    #: The networks in an ensemble; 1 is no ensembles.
    members: int = 1
    #: Keep the logits of seed 0, for a gallery of mistakes.
    gallery: bool = False


_LETTER = Scale(
    data="letter",
    network="mlp",
    recipe=Recipe(epochs=10, epoch_steps=30, batch_size=128),
    seeds=2,
    n_val=500,
    n_train=500,
    n_for_classes=250,
    sizes=(125, 250, 500, 2000),
    shift_images=300,
)
_QUICKSTART = replace(
    _LETTER,
    recipe=Recipe(epochs=50, epoch_steps=20, batch_size=128),
    seeds=5,
    n_val=1000,
    candidates={"cpc": (1.0,)},
)
_BRIEF = Recipe(epochs=10, epoch_steps=25, batch_size=64, learning_rate=0.03)
_FASHION = replace(_LETTER, data="fashion", recipe=replace(_BRIEF, mixed_precision=False))
_CPU = Scale(
    data="cifar100",
    network="small-vgg",
    recipe=Recipe(epochs=20, batch_size=128, augment="flip"),
    seeds=5,
    n_val=2000,
    n_train=10_000,
    sizes=(2000, 4000, 10_000, None),
    seeds_above=3,
    shift_images=2000,
)
# The weights of cross-entropy, BDC and BEC. A single number is BEC's, with the others at 1.
_TRIPLES = ((0.3, 1.0, 1.0), (0.1, 1.0, 1.0), (0.3, 3.0, 2.0), (0.1, 0.3, 0.5))
_LONG = Scale(
    data="cifar100",
    network="six-layer",
    recipe=Recipe(epochs=50, batch_size=128, augment="flip"),
    epochs_for_ten=30,
    seeds=3,
    n_val=5000,
    n_train=10_000,
    sizes=(4000, 10_000, 20_000, None),
    least_steps=2300,
    shift_images=2000,
    shift_in_search=True,
    methods=("cross-entropy", "scaled-cross-entropy", "cpc"),
    candidates={
        "cpc": (1.0, 2.0, *_TRIPLES, (0.1, 1.0, 2.0), (0.03, 0.5, 0.5)),
        "scaled-cross-entropy": tuple(2.0**power for power in range(-4, 4)),
    },
    wider={
        ("cifar10", "mc-dropout"): (0.75, 0.875),
        ("cifar100", "mc-dropout"): (0.75,),
        ("cifar100", "label-smoothing"): (0.4,),
        ("cifar100", "focal"): (8.0, 16.0),
    },
)
_PAPER = Scale(
    data="cifar100",
    network="vgg19",
    recipe=Recipe(augment="flip-crop"),
    seeds=5,
    n_val=5000,
    n_train=None,
    sizes=(4000, 10_000, 20_000, None),
    full_size=True,
    candidates={"cpc": (0.5, 1.0, 2.0, 4.0, *_TRIPLES)},
)
_RIVALS = ("mc-dropout", "label-smoothing", "mixup", "focal", "cpc", "self-tuning")
_LARGER = {"cpu": _CPU, "long": _LONG, "paper": _PAPER}
_CIFAR10 = {name: replace(scale, data="cifar10") for name, scale in _LARGER.items()}

STUDIES = {
    "quickstart": Design(
        scales={"quick": _QUICKSTART},
        figure=_figures.reliability,
        methods=("cross-entropy", "cpc"),
    ),
    "pairs": Design(
        scales={
            "quick": replace(_FASHION, network="small-vgg", recipe=_BRIEF),
            "cpu": _CPU,
            "long": replace(_LONG, methods=(*_LONG.methods, "self-tuning")),
            "paper": replace(_PAPER, network="resnet101"),
        },
        figure=_figures.pairs,
        gallery=True,
    ),
    "classes": Design(
        scales={"quick": _LETTER, **_LARGER},
        varies="n_classes",
        grid=_more_classes,
    ),
    "examples": Design(
        scales={"quick": _LETTER, **_LARGER},
        varies="n_train",
        grid=_more_examples,
    ),
    "shift": Design(
        scales={
            "quick": _FASHION,
            "cpu": _CIFAR10["cpu"],
            "long": replace(_CIFAR10["long"], methods=(*_LONG.methods[:2], *_RIVALS)),
            "paper": replace(_CIFAR10["paper"], network="vgg13"),
        },
        methods=("cross-entropy", *_RIVALS),
        shift=True,
        needs_images=True,
    ),
    "ensembles": Design(
        scales={
            "quick": replace(_FASHION, seeds=4),
            **_CIFAR10,
            "long": replace(_CIFAR10["long"], seeds=6),
        },
        varies="members",
        shift=True,
        members=3,
    ),
}


def scale_of(study: str, scale: str) -> Scale:
    if study not in STUDIES:
        raise ValueError(f"there is no study {study!r}; choose from {', '.join(STUDIES)}")
    if scale not in (known := ("quick", *_LARGER)):
        raise ValueError(f"there is no scale {scale!r}; choose from {', '.join(known)}")
    if scale not in STUDIES[study].scales:
        raise ValueError(f"{study} has only the quick scale; for {scale}, try the study 'pairs'")
    found = STUDIES[study].scales[scale]
    return replace(found, methods=found.methods or STUDIES[study].methods)
