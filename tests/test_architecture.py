"""Imports go one way, the NumPy parts need no torch, and importing changes nothing."""

import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import cpc

PACKAGE = Path(cpc.__file__).parent
SOURCES = sorted(PACKAGE.rglob("*.py"))
NUMPY_PARTS = ["choice", "metrics", "pairwise", "plots", "posthoc", "report", "stats"]
TORCH_PARTS = ["lab", "losses", "models"]
PUBLIC_PARTS = [*NUMPY_PARTS, *TORCH_PARTS, "cli", "datasets", "sklearn"]
JUPYTER = {"IPython", "ipykernel", "ipywidgets", "jupyter_client", "nbformat", "traitlets"}


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports(path):
    """Every name that a file imports, inside functions too, as a list of its dotted parts."""
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


def importers(*prefix):
    """The parts of the package that import ``prefix``. The top level only lists lazy names."""
    return {
        part_of(path)
        for path in SOURCES
        if any(tuple(name[: len(prefix)]) == prefix for name in imports(path))
    } - {"__init__"}


def run_python(code, cwd):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    ("part", "allowed"),
    [
        ("cli", {"cli", "__main__"}),
        ("lab", {"lab", "cli"}),
        ("report", {"report", "cli"}),
        ("plots", {"plots", "lab", "report", "cli"}),
    ],
)
def test_imports_go_one_way(part, allowed):
    found = importers("cpc", part)
    assert found, f"nothing imports cpc.{part}; is the search broken?"
    assert found <= allowed


def test_the_numpy_parts_never_import_torch():
    users = importers("torch") | importers("torchvision")
    users |= {user for part in TORCH_PARTS for user in importers("cpc", part)}
    assert "losses" in users
    assert not users & set(NUMPY_PARTS)


def test_only_the_widgets_import_jupyter():
    users = {path.name for path in SOURCES if any(name[0] in JUPYTER for name in imports(path))}
    assert users == {"_explorer.py"}


def test_only_the_estimator_imports_scikit_learn():
    assert importers("sklearn") == {"sklearn"}
    assert not importers("cpc", "sklearn")


def test_every_other_module_is_private():
    for path in SOURCES:
        part, *inner = path.relative_to(PACKAGE).with_suffix("").parts
        assert part in PUBLIC_PARTS or part.startswith("_"), path
        assert not inner or inner[0].startswith("_"), path


def test_every_imported_library_is_declared():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    # Triton comes with the builds of torch that can use it.
    lines = [*project["dependencies"], *extras["slurm"], *extras["sklearn"], "ipywidgets", "triton"]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    providers = packages_distributions()
    for path in SOURCES:
        for library in {name[0] for name in imports(path)} - {"cpc", *sys.stdlib_module_names}:
            names = {canonicalize_name(name) for name in providers.get(library, [library])}
            assert names & declared, f"{path} imports {library}, which pyproject.toml omits"


def test_the_light_parts_load_neither_torch_nor_jupyter(tmp_path):
    modules = ", ".join(f"cpc.{part}" for part in [*NUMPY_PARTS, "cli", "datasets"])
    loaded = run_python(f"import sys, {modules}; print(*sys.modules)", tmp_path).stdout.split()
    assert "cpc.metrics" in loaded
    assert not {"torch", "sklearn", *JUPYTER} & set(loaded)


IMPORT_EVERYTHING = """
import importlib, logging, os, pkgutil, random, sys, warnings

# What these libraries do when they are imported is their own affair.
import matplotlib.pyplot, numpy, pandas, scipy.optimize, scipy.stats, torch, torchvision, typer
import sklearn.frozen, sklearn.model_selection

def settings():
    return {
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "warnings": list(warnings.filters),
        "exception hook": sys.excepthook,
        "Python's generator": random.getstate(),
        "NumPy's generator": numpy.random.get_state()[1].tobytes(),
        "NumPy's options": (numpy.geterr(), numpy.get_printoptions()),
        "pandas's options": repr(pandas.options.display.d),
        "Matplotlib's options": repr(dict.items(matplotlib.rcParams)),
        "torch's generator": torch.get_rng_state().tolist(),
        "torch's options": (
            torch.get_default_dtype(),
            torch.get_float32_matmul_precision(),
            torch.get_num_threads(),
            torch.is_grad_enabled(),
            torch.are_deterministic_algorithms_enabled(),
            torch.backends.cudnn.benchmark,
            torch.cuda.is_initialized(),
        ),
    }

before, connections = settings(), []
sys.addaudithook(lambda event, _: event.startswith("socket.") and connections.append(event))
import cpc
for module in pkgutil.walk_packages(cpc.__path__, "cpc."):
    lacks_triton = module.name.endswith("._cuda") and not importlib.util.find_spec("triton")
    if module.name != "cpc.__main__" and not lacks_triton:
        importlib.import_module(module.name)
assert "cpc.losses" in sys.modules
changed = [name for name, value in settings().items() if value != before[name]]
assert not changed, f"importing changed {changed}"
assert not connections, f"importing used the network: {connections}"
"""


def test_importing_changes_no_setting_and_writes_nothing(tmp_path):
    assert run_python(IMPORT_EVERYTHING, tmp_path).stdout == ""
    assert not list(tmp_path.iterdir())
