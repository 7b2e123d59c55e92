"""A data set, and the seeded subsets that are cut from it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cpc._arrays import check_count, check_labels
from cpc._printing import Printable
from cpc.datasets._checks import as_inputs, random_stream


@dataclass(frozen=True, eq=False, repr=False)
class Split(Printable):
    """The training, validation and test rows of one experiment; see `Dataset.split`.

    Attributes
    ----------
    train_x, val_x, test_x
        Images as uint8 (N, H, W, channels), or a float32 table (N, D) whose columns are
        standardised by the mean and standard deviation of the training rows, or int64 token ids.
    train_y, val_y, test_y
        Labels as int64 (N,), from 0 to C - 1.
    classes
        The C class names.
    test_posterior
        The true class probabilities of the test rows, (N, C), where they are known.
    """

    train_x: NDArray[Any]
    train_y: NDArray[np.int64]
    val_x: NDArray[Any]
    val_y: NDArray[np.int64]
    test_x: NDArray[Any]
    test_y: NDArray[np.int64]
    classes: tuple[str, ...]
    test_posterior: NDArray[np.float64] | None = None

    def __repr__(self) -> str:
        return (
            f"Split: {len(self.classes)} classes, {_describe(self.train_x)}; "
            f"{len(self.train_y):,} training, {len(self.val_y):,} validation "
            f"and {len(self.test_y):,} test rows"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Printable):
    """Labelled training and test rows. Get one from `load`, or build it from your own arrays.

    Attributes
    ----------
    name
        What tables and figures call it.
    train_x, test_x
        Images as uint8 (N, H, W, channels), or a float32 table (N, D). Images may be given
        without a channel axis, with channels first, or as floats from 0 to 1.
    train_y, test_y
        Labels as int64 (N,), from 0 to C - 1.
    classes
        The C class names.
    test_posterior
        The true class probabilities of the test rows, (N, C), where they are known.
    tokens
        The inputs are token ids (N, L), padded to one length. They stay int64, and are not scaled.

    Examples
    --------
    >>> Dataset("tiny", [[0.0], [1.0], [2.0]], [0, 1, 1], [[0.5]], [0], ("low", "high"))
    tiny: 2 classes, 1 feature; 3 training and 1 test rows
    """

    name: str
    train_x: NDArray[Any]
    train_y: NDArray[np.int64]
    test_x: NDArray[Any]
    test_y: NDArray[np.int64]
    classes: tuple[str, ...]
    test_posterior: NDArray[np.float64] | None = None
    tokens: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        classes = tuple(str(name) for name in self.classes)
        if len(classes) < 2:
            raise ValueError(f"classes is {classes}; a classifier needs at least two")
        object.__setattr__(self, "classes", classes)
        for x_name, y_name in (("train_x", "train_y"), ("test_x", "test_y")):
            x = as_inputs(getattr(self, x_name), x_name, self.tokens)
            y = np.ascontiguousarray(
                check_labels(getattr(self, y_name), len(x), len(classes), y_name)
            )
            object.__setattr__(self, x_name, x)
            object.__setattr__(self, y_name, y)
        if self.train_x.shape[1:] != self.test_x.shape[1:]:
            raise ValueError(
                f"train_x has {_describe(self.train_x)} but test_x has "
                f"{_describe(self.test_x)}; prepare both in the same way"
            )
        expected = (len(self.test_y), len(classes))
        if self.test_posterior is not None and np.shape(self.test_posterior) != expected:
            raise ValueError(
                f"test_posterior has shape {np.shape(self.test_posterior)}; give {expected}, "
                "a probability for each test row and class"
            )

    def __repr__(self) -> str:
        return (
            f"{self.name}: {len(self.classes)} classes, {_describe(self.train_x)}; "
            f"{len(self.train_y):,} training and {len(self.test_y):,} test rows"
        )

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the inputs, the labels and their shapes. Names and paths play no part."""
        sha = hashlib.sha256(f"{len(self.classes)} classes".encode())
        for array in (self.train_x, self.train_y, self.test_x, self.test_y):
            sha.update(f"{array.dtype.name}{array.shape}".encode())
            sha.update(array.astype(array.dtype.newbyteorder("<"), copy=False).data)
        return sha.hexdigest()

    def split(
        self,
        n_train: int | None = None,
        n_val: int = 1000,
        n_classes: int | None = None,
        seed: int = 0,
    ) -> Split:
        """Cut stratified training and validation rows from the training set.

        The validation rows do not depend on ``n_train``, and the test set is never drawn on.
        For one seed, a smaller training set is the start of a larger one, and fewer classes are
        a subset of more, so a learning curve changes one thing at a time.

        Parameters
        ----------
        n_train
            Training rows. By default, all that are not held out.
        n_val
            Validation rows; may be 0.
        n_classes
            Keep this many classes, chosen at random and renumbered from 0, in the test set too.
        seed
            Chooses the classes and the rows.

        Examples
        --------
        >>> from cpc.datasets import load
        >>> load("letter").split(n_train=500, n_classes=10)
        Split: 10 classes, 16 features; 500 training, 1,000 validation and ... test rows
        """
        kept = self._choose_classes(n_classes, seed)
        rows = random_stream(seed, 1).permutation(len(self.train_y))
        rows = rows[np.isin(self.train_y[rows], kept)]
        n_val = check_count(n_val, "n_val", least=0)
        wanted = 1 if n_train is None else check_count(n_train, "n_train")
        if wanted + n_val > len(rows):
            raise ValueError(
                f"{self.name} has {len(rows):,} training rows in {len(kept)} classes, too few for "
                f"n_val={n_val} and {'any training' if n_train is None else f'n_train={n_train}'}; "
                "ask for fewer"
            )
        val, rest = np.split(rows[_stratified_order(self.train_y[rows])], [n_val])
        train = rest[_stratified_order(self.train_y[rest])][:n_train]
        test = np.flatnonzero(np.isin(self.test_y, kept))
        if len(test) == 0:
            raise ValueError(
                f"{self.name} has no test rows in the {len(kept)} classes that seed={seed} "
                "chooses; raise n_classes"
            )

        train_x, val_x, test_x = self.train_x[train], self.train_x[val], self.test_x[test]
        if train_x.ndim == 2 and not self.tokens:
            train_x, val_x, test_x = _standardise(train_x, val_x, test_x)
        posterior = None
        if self.test_posterior is not None:
            posterior = np.asarray(self.test_posterior, dtype=np.float64)[np.ix_(test, kept)]
            posterior /= posterior.sum(axis=1, keepdims=True)
        renumber = np.zeros(len(self.classes), dtype=np.int64)
        renumber[kept] = np.arange(len(kept))
        return Split(
            train_x,
            renumber[self.train_y[train]],
            val_x,
            renumber[self.train_y[val]],
            test_x,
            renumber[self.test_y[test]],
            tuple(self.classes[i] for i in kept),
            posterior,
        )

    def _choose_classes(self, n_classes: int | None, seed: int) -> NDArray[np.int64]:
        total = len(self.classes)
        if n_classes is not None and check_count(n_classes, "n_classes", least=2) > total:
            raise ValueError(f"n_classes is {n_classes}, but {self.name} has only {total} classes")
        return np.sort(random_stream(seed, 0).permutation(total)[:n_classes])


def hold_out_test_rows(
    name: str, x: Any, y: Any, classes: tuple[str, ...], tokens: bool = False
) -> Dataset:
    """Make a stratified fifth of the rows the test set; always the same fifth."""
    x = as_inputs(x, "x", tokens)
    y = check_labels(y, len(x), len(classes), "y")
    if len(y) < 5:
        raise ValueError(f"{len(y)} rows are too few to set a fifth aside for testing; add more")
    rows = random_stream(0, 7).permutation(len(y))
    test, train = map(np.sort, np.split(rows[_stratified_order(y[rows])], [len(y) // 5]))
    return Dataset(name, x[train], y[train], x[test], y[test], classes, tokens=tokens)


def _stratified_order(labels: NDArray[np.int64]) -> NDArray[np.intp]:
    """An order of the rows whose every beginning holds the classes in their overall proportions.

    The rows of each class keep their order, and are spaced evenly from start to end.
    """
    counts = np.bincount(labels)
    rank = np.empty(len(labels))
    starts = np.repeat(counts.cumsum() - counts, counts)
    rank[np.argsort(labels, kind="stable")] = np.arange(len(labels)) - starts
    return np.argsort((rank + 0.5) / counts[labels], kind="stable")


def _standardise(train: NDArray[Any], *others: NDArray[Any]) -> list[NDArray[np.float32]]:
    mean = train.mean(axis=0, dtype=np.float64)
    varies = train.max(axis=0) > train.min(axis=0)
    scale = np.where(varies, train.std(axis=0, dtype=np.float64), 1.0)
    return [((x - mean) / scale).astype(np.float32) for x in (train, *others)]


def _describe(x: NDArray[Any]) -> str:
    if x.dtype == np.int64:
        return f"{x.shape[1]} token ids"
    if x.ndim == 2:
        return "1 feature" if x.shape[1] == 1 else f"{x.shape[1]} features"
    return f"{x.shape[1]}x{x.shape[2]} {'grey' if x.shape[3] == 1 else 'colour'} images"
