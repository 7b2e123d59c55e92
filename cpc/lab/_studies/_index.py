"""A study as it was asked for, and the index by which it opens without data, code or torch."""

import glob
import hashlib
import json
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cpc._files import write_text
from cpc._json import strict_json
from cpc.datasets import Dataset
from cpc.datasets._outline import Data, Inputs, may_have_digest, name_of
from cpc.lab._results._records import VERSION, Store, read_json, read_record
from cpc.lab._results._study import Study
from cpc.lab._run import LABELS, NETWORK_NAMES, Recipe, resolve
from cpc.lab._studies._designs import scale_of

Index = dict[str, Any]

_DAMAGE = (json.JSONDecodeError, UnicodeDecodeError, LookupError, TypeError)
_SINCE_VERSION_3 = {"n_train": None, "choose_by": None}


@dataclass(frozen=True)
class Request:
    """The arguments of `run_study` that say what to run. None is the study's own choice."""

    study: str
    scale: str = "quick"
    data: Data | None = None
    methods: Sequence[Any] | None = None
    network: Any = None
    recipe: str | Recipe | None = None
    seeds: int | None = None
    n_train: int | None = None
    choose_by: str | None = None

    @property
    def source(self) -> str | Dataset:
        data = scale_of(self.study, self.scale).data if self.data is None else self.data
        return data if isinstance(data, Dataset) else os.fspath(data)

    @property
    def method_names(self) -> list[str]:
        return sorted(_listed_as(method, "Method") for method in self.methods or [])

    def choices(self) -> Index:
        """What tells studies of one data set apart, with None for each of the study's own."""
        usual, network = scale_of(self.study, self.scale), _listed_as(self.network, "Network")
        methods, recipe = self.method_names, resolve(self.recipe or usual.recipe, Recipe, {})
        # An index of version 2 lacks this field, and must keep its name.
        settings = dict(item for item in asdict(recipe).items() if item != ("head_rate_factor", 1))
        return {
            "methods": None if methods in ([], sorted(usual.methods)) else methods,
            "network": None if network == usual.network else network,
            "recipe": None if recipe == usual.recipe else settings,
            "n_train": None if self.n_train == usual.n_train else self.n_train,
            "choose_by": None if self.choose_by == "ece" else self.choose_by,
        }

    def path(self, out: Path, *endings: str | None) -> Path:
        stem = "-".join(filter(None, [self.study, self.scale, name_of(self.source), *endings]))
        return out / "studies" / (re.sub(r"[^\w.-]+", "_", stem) + ".json")

    def command(self, out: Path) -> str:
        words = ["cpc", "run", self.study, "--scale", self.scale, "--out", str(out)]
        words += ["--data", getattr(self.source, "name", self.source)]
        options = self.choices() | {"methods": None}
        for name, value in [*(("method", name) for name in self.method_names), *options.items()]:
            is_known = name in _SINCE_VERSION_3 or value in (*LABELS, *NETWORK_NAMES)
            flag = "--" + name.replace("_", "-")
            words += [flag, str(value) if is_known else "module:object"] if value else []
        return shlex.join(words)


def save_study(request: Request, digest: str, contents: Index, out: Path) -> Study:
    """Write the index. Its name ends in the request's hash, except for the first usual study."""
    identity = {"digest": digest, **request.choices()}
    named = dict(item for item in identity.items() if item not in _SINCE_VERSION_3.items())
    suffix = hashlib.sha256(json.dumps(named).encode()).hexdigest()[:8]
    plain, hashed = (request.path(out, identity["network"], end) for end in (None, suffix))
    apart = hashed.exists() or any(identity[key] for key in identity.keys() - {"digest", "network"})
    with suppress(FileNotFoundError, *_DAMAGE):
        apart = apart or not identity.items() <= _read_index(plain, request).items()
    about = {"study": request.study, "scale": request.scale, "data": name_of(request.source)}
    text = strict_json({"version": VERSION, **about, **identity, **contents}, indent=1)
    try:
        study = _open(json.loads(text), path := hashed if apart else plain)
    except FileNotFoundError:
        raise OSError(f"records are missing from {out}; is it shared with every worker?") from None
    write_text(path, text + "\n")
    return study


def load_study(study: str, *, out: str | os.PathLike[str] = "runs", **options: Any) -> Study:
    """Read a study that `run_study` finished with the same arguments.

    The ``options`` are ``scale``, ``data``, ``methods``, ``network``, ``recipe``, ``n_train`` and
    ``choose_by``. It needs neither the data set, your code nor torch: names will do. The last
    five may be left out if only one study fits. Data, a `Method` or a `Network` that is given in
    full must be the one that the study ran with.

    Examples
    --------
    The book's recorded runs, from the root of a clone:

    >>> folder = "notebooks/results/cifar"
    >>> study = load_study("shift", scale="long", data="cifar10", out=folder)
    >>> raw = study.scores.query("not scaled")
    >>> print(raw.groupby("method").ece.mean()[["cross-entropy", "cpc"]].round(3).to_dict())
    {'cross-entropy': 0.156, 'cpc': 0.053}
    """
    if "seeds" in options:
        raise TypeError("a study opens with the seeds that it last ran; leave seeds out")
    request = Request(study, **options)
    command = request.command(Path(out))
    try:
        index, path = _find(request, Path(out), command)
        result = _open(index, path)
    except FileNotFoundError as error:
        raise ValueError(f"{error.filename} is missing; `{command}` writes it") from None
    except _DAMAGE as error:
        raise ValueError(f"an index or a record in {out} is damaged; run `{command}`") from error
    methods = [code for method in request.methods or [] if (code := _code(method, "Method"))]
    if (network := _code(request.network, "Network")) or methods:
        from cpc.lab._training._behaviour import check_recorded

        inputs = Inputs(index["shape"], index["tokens"])
        check_recorded(result.records + result.search_records, methods, network, inputs)
    return result


def _find(request: Request, out: Path, command: str) -> tuple[Index, Path]:
    """The index with the request's choices, or else the only one that has those it gives."""
    wanted, name, found = request.choices(), name_of(request.source), []
    for path in sorted(out.glob(f"studies/{glob.escape(request.path(out).stem)}*.json")):
        index = _read_index(path, request)
        same = {key: index[key] == wanted[key] for key in wanted}
        # A study's own list of methods may have grown since the index was written.
        listed = (index["methods"] or sorted(index["labels"])) == request.method_names
        given = [listed if key == "methods" else same[key] for key in same if getattr(request, key)]
        network_fits = same["network"] or index["network"] not in NETWORK_NAMES
        if index["data"] == name and all(given) and network_fits:
            found.append((index, path))
    if not found:
        plain = request.path(out, wanted["network"])
        raise ValueError(f"{plain} is missing, or lists other runs; `{command}` writes it")
    found = [(i, p) for i, p in found if may_have_digest(request.source, i["digest"], i["shape"])]
    if not found:
        raise ValueError(f"the study was run on other data than {name}; run `{command}`")
    found = [(index, path) for index, path in found if wanted.items() <= index.items()] or found
    if len(found) > 1:
        differ = [key for key in ("digest", *wanted) if len({str(i[key]) for i, _ in found}) > 1]
        raise ValueError(
            f"{' and '.join(path.name for _, path in found)} all fit; say which, with "
            + ", ".join(differ).replace("digest", "data (its path, or the data set itself)")
        )
    return found[0]


def _read_index(path: Path, request: Request) -> Index:
    """An index of any version. Version 1 names its data and network only in the file's name."""
    index: Index = _SINCE_VERSION_3 | {"tokens": None, "metrics": {}} | read_json(path)
    if index["version"] > 1:
        return index
    out, network = path.parents[1], request.choices()["network"]
    runs = [read_record(Store(out).record_path(key)).run for key in index["records"]]
    data = name_of(request.source) if path == request.path(out, network) else None
    index |= {"data": data, "digest": runs[0].digest, "network": network}
    index["labels"] = {run.method: LABELS[run.method] for run in runs}
    return index | dict.fromkeys(["methods", "recipe", "shape"])


def _open(index: Index, path: Path) -> Study:
    out, own = path.parents[1], index["metrics"]
    records, search = (
        tuple(read_record(Store(out).record_path(key), own.get(key)) for key in index[part])
        for part in ("records", "search")
    )
    about = index["labels"], path.stem, index["choose_by"]
    return Study(index["study"], index["scale"], records, search, out, *about)


def _code(value: Any, kind: str) -> Any:
    """The `Method` or `Network`, or None for a name alone."""
    if value is None or (isinstance(value, str) and ":" not in value):
        return None
    from cpc.lab._training import _parts

    return resolve(value, getattr(_parts, kind), {})


def _listed_as(value: Any, kind: str) -> Any:
    """A part's name. A user's that shares one of our names must not replace our index."""
    if not (part := _code(value, kind)):
        return value
    from cpc.lab._training._built_in import is_ours

    taken = part.name in (LABELS if kind == "Method" else NETWORK_NAMES)
    return f"own {part.name}" if taken and not is_ours(part) else part.name
