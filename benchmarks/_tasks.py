"""Omniglot and CLINC150, from a folder of prepared files or from their authors' repositories.

Omniglot is by Lake, Salakhutdinov and Tenenbaum (2015), under the MIT licence. CLINC150 is by
Larson et al. (2019), under CC BY 3.0.
"""

import json
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import numpy as np
from _minilm import tokenise
from numpy.typing import NDArray
from PIL import Image, ImageOps

from cpc import datasets
from cpc._files import atomic_writer
from cpc.datasets import Dataset
from cpc.datasets._download import data_root

_GITHUB = "https://raw.githubusercontent.com"
_OMNIGLOT = f"{_GITHUB}/brendenlake/omniglot/057f034baf2ecb8530bc5710e5a23584d2a519cc/python"
_CLINC = f"{_GITHUB}/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data"
OMNIGLOT_URLS = [f"{_OMNIGLOT}/images_background_small{number}.zip" for number in (1, 2)]
CLINC_URL = f"{_CLINC}/data_full.json"
#: The `Dataset.digest` of each task, as the recorded runs saw it.
DIGESTS = {
    "letter": "44dad31978346e67ece4a48a7d9824535e0abefc23260b6058b4b95c7c38c42f",
    "omniglot": "ba73e0bb8ddd430dc2c83f54aa163b29a6864fc82e9a4165372c9e2ae0778f27",
    "clinc150": "b3e71cc955331f46c1d2b39f7e8e6d3992986357cfa4c88acfad3a13ff6979b3",
}

_Step = Callable[[Image.Image], Image.Image]
_DRAWING = re.compile(r"images_background_small\d/([^/]+/character\d+)/\d+_(\d+)\.png")
_DRAWERS, _TRAINING_DRAWERS, _SIDE = 20, 15, 32


@dataclass(frozen=True)
class Task:
    data: Dataset
    #: Test inputs that belong to no class, where the task has some.
    out_of_scope: NDArray[np.int64] | None = None


def load(name: str, prepared: Path | None) -> Task:
    """``prepared`` holds omniglot.npz and clinc150.json. Without it, the originals are fetched."""
    if name == "letter":
        return Task(datasets.load("letter"))
    if name == "omniglot":
        if prepared:
            return Task(datasets.load(prepared / "omniglot.npz"))
        return Task(read_omniglot([_fetched(url) for url in OMNIGLOT_URLS]))
    return read_clinc(prepared / "clinc150.json" if prepared else _fetched(CLINC_URL))


def read_omniglot(archives: Sequence[Path]) -> Dataset:
    """The characters of all the archives, once each, in the order of their folders' names."""
    drawings = {}
    for path in archives:
        try:
            with zipfile.ZipFile(path) as archive:
                for found in filter(None, map(_DRAWING.fullmatch, archive.namelist())):
                    with archive.open(found[0]) as file, Image.open(file) as image:
                        drawings[found[1], int(found[2])] = image.convert("L")
        except zipfile.BadZipFile as error:
            raise ValueError(f"{path} is damaged ({error}); delete it, and run again") from None
    characters = sorted({character for character, _ in drawings})
    wanted = [(character, n) for character in characters for n in range(1, _DRAWERS + 1)]
    if missing := [each for each in wanted if each not in drawings]:
        raise ValueError("Omniglot's archives lack {} by drawer {}".format(*missing[0]))
    y = np.arange(len(wanted)) // _DRAWERS
    trains = np.array([drawer <= _TRAINING_DRAWERS for _, drawer in wanted], dtype=bool)

    def prepared(first: _Step, second: _Step) -> Dataset:
        x = np.array([second(first(drawings[each])) for each in wanted])
        return Dataset("omniglot", x[trains], y[trains], x[~trains], y[~trains], tuple(characters))

    # The order of the steps moves about 100 of 5 million pixels by a grey level. The recorded
    # copy does not say which order made it, so its digest decides.
    other = prepared(_shrunk, ImageOps.invert)
    return other if other.digest == DIGESTS["omniglot"] else prepared(ImageOps.invert, _shrunk)


def _shrunk(image: Image.Image) -> Image.Image:
    return image.resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)


def read_clinc(path: Path) -> Task:
    """The published training and validation queries are pooled, since a study cuts its own."""
    try:
        parts = json.loads(path.read_bytes())
        pool, test, out_of_scope = parts["train"] + parts["val"], parts["test"], parts["oos_test"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not CLINC150 ({error!r}); replace it by {CLINC_URL}") from None
    intents = sorted({intent for _, intent in pool})

    def ids(rows: Sequence[Sequence[str]]) -> NDArray[np.int64]:
        return tokenise([text for text, _ in rows])

    train_y, test_y = ([intents.index(intent) for _, intent in rows] for rows in (pool, test))
    data = Dataset("clinc150", ids(pool), train_y, ids(test), test_y, tuple(intents), tokens=True)
    return Task(data, ids(out_of_scope))


def _fetched(url: str) -> Path:
    path = data_root(None) / "tasks" / url.rpartition("/")[2]
    if not path.exists():
        try:
            with urlopen(url, timeout=60) as response:
                content = response.read()
        except (OSError, HTTPException) as error:
            raise OSError(
                f"could not download {url} ({error}). Fetch it on a computer with a connection "
                f"and put it at {path}"
            ) from None
        with atomic_writer(path) as file:
            file.write(content)
    return path
