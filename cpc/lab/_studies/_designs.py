"""The studies: what each compares and varies, and how large it is at each scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from cpc.datasets._outline import Outline
from cpc.lab._run import CONTROL, Recipe, Strength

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
    #: Meant for GPUs, and scored on the official CIFAR-C.
    full_size: bool = False
    methods: tuple[str, ...] = ("cross-entropy", "cpc", "self-tuning")
    #: In place of the methods' own candidates.
    candidates: Mapping[str, Sequence[Strength]] = field(default_factory=dict)
    #: Further candidates, by data set and method, where the winner lay at the edge of its grid.
    wider: Mapping[tuple[str, str], Sequence[Strength]] = field(default_factory=dict)

    def grid_of(self, method: str, usual: Sequence[Strength], data: str) -> Sequence[Strength]:
        return (*self.candidates.get(method, usual), *self.wider.get((data, method), ()))

    def rows(self, data: Outline, n_classes: int) -> tuple[int, int]:
        """The training and validation rows that any choice of ``n_classes`` classes can give."""
        rows = sum(sorted(data.counts)[:n_classes])
        n_val = min(self.n_val, rows // 5)
        if not n_val:
            raise ValueError(
                f"the {n_classes} rarest classes of {data.name} have {rows} training rows, "
                "too few to hold any out; merge or remove them"
            )
        return rows - n_val, n_val

    def points(self, study: str, data: Outline) -> list[tuple[int | None, int | None, int]]:
        """The number of classes, of training rows and of seeds at each point; None is the usual."""
        total, shares = len(data.counts), enumerate(_CLASS_SHARES, start=2)
        if study == "classes":
            counts = sorted({min(total, max(least, round(s * total))) for least, s in shares})
            n_train = min(self.n_for_classes, self.rows(data, counts[0])[0])
            return [(count, n_train, self.seeds) for count in counts]
        if study == "examples":
            most, fewer = self.rows(data, total)[0], min(self.seeds, self.seeds_above or self.seeds)
            sizes = sorted({min(n or most, most) for n in self.sizes})
            return [(None, n, self.seeds if n <= (self.n_train or most) else fewer) for n in sizes]
        return [(None, None, self.seeds)]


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
    methods=("cross-entropy", "cpc"),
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
    methods=("cross-entropy", CONTROL, "cpc"),
    candidates={
        "cpc": (1.0, 2.0, *_TRIPLES, (0.1, 1.0, 2.0), (0.03, 0.5, 0.5)),
        CONTROL: tuple(2.0**power for power in range(-4, 4)),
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
    methods=(*_LONG.methods, "self-tuning"),
    candidates={
        "cpc": (0.5, 1.0, 2.0, 4.0, *_TRIPLES),
        CONTROL: tuple(2.0**power for power in range(-5, 3)),
    },
)
_SEVEN = ("cross-entropy", "mc-dropout", "label-smoothing", "mixup", "focal", "cpc", "self-tuning")
_EIGHT = (*_LONG.methods[:2], *_SEVEN[1:])
# Wider than the methods' own grids, since chapter 16's winners often lay beyond those.
_COMPARED = {
    "cpc": (0.1, 0.3, 1.0, 3.0),
    "label-smoothing": (0.01, 0.03, 0.1, 0.3),
    "mixup": (0.1, 0.3, 1.0, 3.0),
}
_USUAL = {"quick": _LETTER, "cpu": _CPU, "long": _LONG, "paper": _PAPER}
_CIFAR10 = {name: replace(scale, data="cifar10") for name, scale in _USUAL.items()}

STUDIES = {
    "quickstart": {"quick": _QUICKSTART},
    "compare": {
        name: replace(
            s, n_train=None, methods=_LONG.methods, candidates=_COMPARED | {**s.candidates}
        )
        for name, s in _USUAL.items()
    },
    "pairs": {
        "quick": replace(_FASHION, network="small-vgg", recipe=_BRIEF),
        "cpu": _CPU,
        "long": replace(_LONG, methods=_PAPER.methods),
        "paper": replace(_PAPER, network="resnet101"),
    },
    "classes": _USUAL,
    "examples": _USUAL,
    "shift": {
        "quick": replace(_FASHION, methods=_SEVEN),
        "cpu": replace(_CIFAR10["cpu"], methods=_SEVEN),
        "long": replace(_CIFAR10["long"], methods=_EIGHT),
        "paper": replace(_CIFAR10["paper"], network="vgg13", methods=_EIGHT),
    },
    "ensembles": _CIFAR10
    | {"quick": replace(_FASHION, seeds=4), "long": replace(_CIFAR10["long"], seeds=6)},
}


def scale_of(study: str, scale: str) -> Scale:
    if study not in STUDIES:
        raise ValueError(f"there is no study {study!r}; choose from {', '.join(STUDIES)}")
    if scale not in _USUAL:
        raise ValueError(f"there is no scale {scale!r}; choose from {', '.join(_USUAL)}")
    if scale not in STUDIES[study]:
        raise ValueError(f"{study} has only the quick scale; for {scale}, try the study 'compare'")
    return STUDIES[study][scale]
