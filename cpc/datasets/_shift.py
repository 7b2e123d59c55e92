"""The corrupted test images that a network is scored on."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cpc import datasets
from cpc._files import atomic_writer

CLEAN = ("none", 0)


@dataclass(frozen=True)
class Shift:
    source: Literal["generated", "cifar-c"]
    #: Test images for each corruption and severity.
    n_images: int

    @property
    def conditions(self) -> list[tuple[str, int]]:
        """The same images uncorrupted, and then each corruption at each severity."""
        # The paper names JPEG among its corruptions, which the usual list of 16 lacks.
        official = (*datasets.CIFAR_C_CORRUPTIONS, "jpeg_compression")
        names = datasets.CORRUPTIONS if self.source == "generated" else official
        return [CLEAN, *((name, severity) for name in names for severity in range(1, 6))]

    def _labels(self, dataset: datasets.Dataset, condition: tuple[str, int]) -> NDArray[np.int64]:
        if self.source == "cifar-c" and condition != CLEAN:
            return datasets.cifar_c(dataset.name, *condition)[1]
        return dataset.test_y[self._rows(dataset)]

    def images(
        self, dataset: datasets.Dataset, condition: tuple[str, int], cache: Path
    ) -> NDArray[Any]:
        """Generated images are cached, since every run scores the same."""
        if condition == CLEAN:
            return dataset.test_x[self._rows(dataset)]
        if self.source == "cifar-c":
            return datasets.cifar_c(dataset.name, *condition)[0]
        name = f"{dataset.digest[:16]}-{self.n_images}/{condition_name(condition)}.npy"
        # Workers may write the same images at once, and Windows cannot replace an open file. So
        # the file is never mapped, and a worker that is refused keeps its own copy.
        with suppress(FileNotFoundError, PermissionError, EOFError, ValueError):
            return np.load(cache / name, allow_pickle=False)  # type: ignore[no-any-return]
        images = datasets.corrupt(dataset.test_x[self._rows(dataset)], *condition)
        with suppress(PermissionError), atomic_writer(cache / name) as file:
            np.save(file, images)
        return images

    def _rows(self, dataset: datasets.Dataset) -> NDArray[np.int64]:
        return np.sort(np.random.default_rng(0).permutation(len(dataset.test_y))[: self.n_images])

    def labelled(self, dataset: datasets.Dataset) -> dict[str, NDArray[np.int64]]:
        """The labels under each condition, by its name."""
        return {condition_name(each): self._labels(dataset, each) for each in self.conditions}


def condition_name(condition: tuple[str, int]) -> str:
    return "{}-{}".format(*condition)
