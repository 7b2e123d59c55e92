"""The index of a finished study, from which it opens without its data or anybody's code."""

import hashlib
import json
import os
import re
import shlex
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cpc import datasets
from cpc._files import write_text
from cpc.datasets import Dataset
from cpc.datasets._cifar import CIFAR_FOLDERS
from cpc.datasets._load import NAMES
from cpc.lab._built_in import METHODS, NETWORKS, code_of
from cpc.lab._designs import scale_of
from cpc.lab._parts import Method, Network, resolve
from cpc.lab._plan import Plan
from cpc.lab._recipe import Recipe
from cpc.lab._records import VERSION, Store, read_json, read_record
from cpc.lab._run import Run
from cpc.lab._study import Study

Data = str | os.PathLike[str] | Dataset | None
Index = dict[str, Any]

_DAMAGE = (json.JSONDecodeError, UnicodeDecodeError, LookupError, TypeError)


def save_study(
    study: str, scale: str, plan: Plan, runs: Sequence[Run], out: Path, *, own_network: bool
) -> Study:
    """List a study's records. It replaces only an index of the same data and choices."""
    network = _listed_as(plan.network) if own_network else None
    methods = [_listed_as(method) for method in plan.methods.values()]
    choices = _choices(study, scale, methods, network, plan.scale.recipe)
    identity = {"digest": plan.dataset.digest, **choices}
    path = out / "studies" / f"{_stem(study, scale, plan.dataset.name, choices['network'])}.json"
    taken = False
    with suppress(FileNotFoundError, *_DAMAGE):
        taken = not identity.items() <= _read_index(path, choices["network"]).items()
    suffix = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:8]
    apart = path.with_stem(f"{path.stem}-{suffix}")
    if taken or apart.exists() or choices["methods"] or choices["recipe"]:
        path = apart
    index = {
        "version": VERSION,
        "study": study,
        "scale": scale,
        "data": plan.dataset.name,
        "shape": plan.dataset.train_x.shape[1:],
        **identity,
        "labels": plan.labels,
        "records": [run.key for run in runs],
        "search": [run.key for run in plan.searches()],
    }
    try:
        result = _open(index, path, out)
    except FileNotFoundError:
        raise OSError(f"records are missing from {out}; is it shared with every worker?") from None
    write_text(path, json.dumps(index, indent=1) + "\n")
    return result


def load_study(
    study: str,
    *,
    scale: str = "quick",
    data: Data = None,
    methods: Sequence[str | Method] | None = None,
    network: str | Network | None = None,
    recipe: str | Recipe | None = None,
    out: str | os.PathLike[str] = "runs",
) -> Study:
    """Read a study that `run_study` finished with the same arguments.

    It needs neither the data set nor your code: names will do for both. Your own methods, network
    and recipe may be left out if only one study fits. Data, a `Method` or a `Network` that is
    given in full must be the one that the study ran with.

    Examples
    --------
    The book's recorded runs, from the root of a clone:

    >>> folder = "notebooks/results/cifar"
    >>> study = load_study("shift", scale="long", data="cifar10", out=folder)
    >>> raw = study.scores.query("not scaled")
    >>> print(raw.groupby("method").ece.mean()[["cross-entropy", "cpc"]].round(3).to_dict())
    {'cross-entropy': 0.156, 'cpc': 0.053}
    """
    usual = scale_of(study, scale)
    source = data.name if isinstance(data, Dataset) else os.fspath(data or usual.data)
    name = source if isinstance(data, Dataset) else _data_name(source)
    parts = [_name_or(method, Method) for method in methods or []]
    built = _name_or(network, Network)
    names = [_listed_as(part) for part in parts]
    network_name = _listed_as(built)
    given = {"methods": methods, "network": network, "recipe": recipe}
    recipe = usual.recipe if recipe is None else resolve(recipe, Recipe, {})
    wanted = _choices(study, scale, names or usual.methods, network_name, recipe)

    options = ["--scale", scale, "--data", source, "--out", os.fspath(out)]
    for flag, ours, chosen in (
        ("--method", METHODS, names),
        ("--network", NETWORKS, [network_name]),
    ):
        for each in filter(None, chosen):
            options += [flag, each if each in ours else "module:object"]
    options += ["--recipe", "module:object"] * bool(wanted["recipe"])
    command = shlex.join(["cpc", "run", study, *options])
    folder = Path(out) / "studies"
    path = plain = folder / f"{_stem(study, scale, name, wanted['network'])}.json"
    try:
        found = {}
        for path in sorted(folder.glob(f"{_stem(study, scale, name, None)}*.json")):
            if path == plain or read_json(path).get("data") == name:
                found[path] = _read_index(path, wanted["network"])
        found = {
            path: index
            for path, index in found.items()
            if all(index[key] == wanted[key] for key in given if given[key] is not None)
            and (index["network"] == wanted["network"] or index["network"] not in NETWORKS)
        }
        if not found:
            raise ValueError(f"{plain} is missing, or lists other runs; `{command}` writes it")
        found = {path: index for path, index in found.items() if _is_of(index, data)}
        exact = {path: index for path, index in found.items() if wanted.items() <= index.items()}
        path, index = _only(exact or found, source, command)
        result = _open(index, path, Path(out))
    except FileNotFoundError as error:
        raise ValueError(f"{error.filename} is missing; `{command}` writes it") from None
    except _DAMAGE as error:
        raise ValueError(f"{path} or one of its records is damaged; run `{command}`") from error

    recorded = {(r.run.method, r.run.method_code) for r in result.records}
    recorded |= {(r.run.network, r.run.network_code) for r in result.records}
    for part in (*parts, built):
        if isinstance(part, Method | Network) and (part.name, code_of(part)) not in recorded:
            raise ValueError(
                f"the code of {part.name} has changed since {path} was written; run the study "
                f"again, or give the name {_listed_as(part)!r} alone to read the earlier results"
            )
    runs = [record.run for record in result.records + result.search_records]
    for method in (part for part in parts if isinstance(part, Method)):
        tried = {run.strength for run in runs if run.method == method.name}
        if tried != set(method.candidates or [None]):
            raise ValueError(f"{method.name} last ran with other candidates; run the study again")
    return result


def _listed_as(part: Any) -> Any:
    """A part's name. A user's that shares one of our names must not replace our index."""
    if not isinstance(part, Method | Network):
        return part
    ours = METHODS if isinstance(part, Method) else NETWORKS
    return f"own {part.name}" if part.name in ours and code_of(part) else part.name


def _choices(
    study: str, scale: str, methods: Sequence[str], network: str | None, recipe: Recipe
) -> Index:
    """What tells studies of one data set apart. None stands for the study's own choice."""
    usual = scale_of(study, scale)
    return {
        "methods": None if set(methods) == set(usual.methods) else sorted(methods),
        "network": None if network == usual.network else network,
        "recipe": None if recipe == usual.recipe else asdict(recipe),
    }


def _stem(study: str, scale: str, data: str, network: str | None) -> str:
    return re.sub(r"[^\w.-]+", "_", "-".join(filter(None, [study, scale, data, network])))


def _read_index(path: Path, network: str | None) -> Index:
    """An index of any version. Version 1 names its network only in the file's name."""
    index = read_json(path)
    if index["version"] > 1:
        return index
    run = read_record(Store(path.parents[1]).record_path(index["records"][0])).run
    labels = {name: method.label for name, method in METHODS.items()}
    choices = {"methods": None, "network": network, "recipe": None}
    return index | choices | {"digest": run.digest, "shape": None, "labels": labels}


def _open(index: Index, path: Path, out: Path) -> Study:
    records, search = (
        tuple(read_record(Store(out).record_path(key)) for key in index[part])
        for part in ("records", "search")
    )
    return Study(index["study"], index["scale"], records, search, out, index["labels"], path.stem)


def _only(found: dict[Path, Index], source: str, command: str) -> tuple[Path, Index]:
    if not found:
        raise ValueError(f"the study was run on other data than {source}; run `{command}`")
    if len(found) > 1:
        keys = ("digest", "methods", "network", "recipe")
        differ = [key for key in keys if len({str(index[key]) for index in found.values()}) > 1]
        raise ValueError(
            f"{' and '.join(path.name for path in found)} all fit; say which, with "
            + ", ".join(differ).replace("digest", "data (its path, or the data set itself)")
        )
    return next(iter(found.items()))


def _is_of(index: Index, data: Data) -> bool:
    """False if the data are at hand, and are not those that the study ran on."""
    if data is None or data in NAMES:
        return True
    if isinstance(data, Dataset):
        return bool(data.digest == index["digest"])
    path = Path(data).expanduser()
    # A name alone, or a folder that version 1 read at a size that it did not note.
    if not path.exists() or (path.is_dir() and not index["shape"]):
        return True
    with warnings.catch_warnings(action="ignore"):
        if not path.is_dir() or path.name in CIFAR_FOLDERS:
            return bool(datasets.load(data).digest == index["digest"])
        digests = []  # it stays empty for a folder without its images, which is a name alone
        with suppress(ValueError):  # images of several sizes can be read only at a given one
            for size in (index["shape"][0], None):
                digests.append(datasets.load(data, size=size).digest)
                if index["digest"] in digests:
                    return True
    return not digests


def _name_or(value: Any, kind: type) -> Any:
    is_name = value is None or (isinstance(value, str) and ":" not in value)
    return value if is_name else resolve(value, kind, {})


def _data_name(source: str) -> str:
    """The name that `cpc.datasets.load` gives, found without reading the data."""
    path = Path(source).expanduser()
    if path.name in CIFAR_FOLDERS:
        return CIFAR_FOLDERS[path.name]
    return path.resolve().name if path.is_dir() else path.name.removesuffix(".npz")
