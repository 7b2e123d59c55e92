"""The package, installed outside the checkout with nothing but what it declares."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_notebook
from packaging.requirements import Requirement

from book.tools.colab import colab_edition
from book.tools.handouts import student_files
from book.tools.hosting import Repository

ROOT = Path(__file__).parents[2]
PREDICTIONS = "label,p0,p1\n" + "0,0.75,0.25\n0,0.75,0.25\n1,0.75,0.25\n1,0.25,0.75\n" * 25


def run(*command, cwd, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def runtime_distributions():
    """The installed distributions that pyproject.toml requires, directly or not."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    waiting, seen = [Requirement(line) for line in declared], set()
    while waiting:
        requirement = waiting.pop()
        found = distribution(requirement.name)
        for extra in {"", *requirement.extras}:
            if (found.name, extra) not in seen:
                seen.add((found.name, extra))
                needs = map(Requirement, found.requires or [])
                waiting += [n for n in needs if not n.marker or n.marker.evaluate({"extra": extra})]
    return [distribution(name) for name in {name for name, _ in seen}]


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """A folder of links to the runtime dependencies, since torch alone weighs gigabytes."""
    folder = tmp_path_factory.mktemp("libraries")
    for found in runtime_distributions():
        for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(found.locate_file(name))
    return folder


@pytest.fixture
def python(libraries, tmp_path):
    """A new environment. The links stay outside it, where pip will never uninstall them."""
    venv.create(tmp_path / "env", with_pip=True, symlinks=True)
    (site_packages,) = (tmp_path / "env").glob("lib/python*/site-packages")
    (site_packages / "libraries.pth").write_text(f"{libraries}\n")
    return tmp_path / "env" / "bin" / "python"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree, so that uncommitted work is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    run(*git, "init", "--initial-branch=main", cwd=folder)
    run(*git, "add", ".", cwd=folder)
    run(*git, "commit", "--message=Snapshot", cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_commands_work_without_the_book(source, repository, python, tmp_path):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, repository, cwd=tmp_path)
        (target,) = tmp_path.glob("*.whl")
    else:
        target = f"git+{repository.as_uri()}"
    run(python, "-m", "pip", "install", target, cwd=tmp_path)

    find = "import sys, importlib.util as u; print(*(n for n in sys.argv[1:] if u.find_spec(n)))"
    others = ["book", "IPython", "ipywidgets", "sklearn", "sphinx", "submitit", "yaml"]
    assert run(python, "-c", find, "cpc", *others, cwd=tmp_path).split() == ["cpc"]

    cpc = python.with_name("cpc")
    assert "ECE" in run(cpc, "run", "quickstart", "--out", "study", cwd=tmp_path)
    assert list((tmp_path / "study").rglob("*.png"))

    (tmp_path / "predictions.csv").write_text(PREDICTIONS)
    report = json.loads(run(cpc, "report", "predictions.csv", "--json", cwd=tmp_path))
    assert (report["n"], report["classes"], report["accuracy"]) == (100, 2, 0.75)
    run(python, "-m", "cpc", "report", "predictions.csv", "--html", "report.html", cwd=tmp_path)
    assert "ECE" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_saved_repair_applies_with_numpy_and_scipy_alone(repository, tmp_path):
    """Installs as book/reference/posthoc.md says, into an environment with nothing else."""
    page = (ROOT / "book" / "reference" / "posthoc.md").read_text("utf-8")
    lines = re.search(r"```bash\n(pip install numpy.*?)```", page, re.S)[1].splitlines()
    venv.create(tmp_path / "bare", with_pip=True, symlinks=True)
    python = tmp_path / "bare" / "bin" / "python"
    for line in lines:
        run(python, "-m", *shlex.split(line, comments=True), cwd=repository)
    listed = json.loads(run(python, "-m", "pip", "list", "--format=json", cwd=tmp_path))
    installed = {package["name"] for package in listed} - {"pip", "setuptools"}
    assert installed == {"cpc-calibration", "numpy", "scipy"}

    sample = json.loads((ROOT / "tests" / "fixtures" / "calibrators-v2.json").read_text())[0]
    code = (
        "from cpc.posthoc import Calibrator; "
        f"print(Calibrator.from_dict({sample['repair']}).apply(probs={sample['probs']})[0].tolist())"
    )
    repaired = json.loads(run(python, "-c", code, cwd=tmp_path))
    assert repaired == pytest.approx(sample["repaired"][0])


def test_the_first_colab_cell_installs_the_package(repository, python, tmp_path):
    local = Repository(server=repository.parent.as_uri(), name=repository.name, branch="main")
    (content,) = colab_edition({"empty": new_notebook()}, local).values()
    line = nbformat.reads(content.decode(), 4).cells[0].source
    run(python, "-m", *shlex.split(line.removeprefix("%")), cwd=tmp_path)
    use = "import cpc; print(len(cpc.datasets.load('letter').classes))"
    assert run(python, "-c", use, cwd=tmp_path) == "26\n"


def test_the_students_install_sheet_runs_as_copied(python, tmp_path):
    for name, content in student_files({}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    blocks = re.findall(r"```bash\n(.*?)```", (tmp_path / "INSTALL.md").read_text("utf-8"), re.S)
    create, *lines = "".join(blocks).splitlines()
    assert create == "python3 -m venv .venv"  # the fixture has, with links in place of torch
    (tmp_path / ".venv").symlink_to(python.parents[1])
    script = "\n".join([*lines, "jupyter lab --version", "python -c 'import ipywidgets, sklearn'"])
    printed = run("bash", "-ec", script, cwd=tmp_path, PATH=os.defpath)
    assert "not calibrated" in printed.lower()
