"""Each chapter as its download button gives it, run alone in an empty folder."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from packaging.requirements import Requirement

import cpc
from book.tools.sources import ROOT, read_chapters, source_of

HTML = ROOT / "_build" / "html"
CHAPTERS = read_chapters()
# A setting that a reader would try in each chapter. Most would trip one of the hidden checks.
CHANGES = {
    "01": ("n_train=500", "n_train=2000"),
    "02": ("[0.50, 0.25, 0.15, 0.10]", "[0.40, 0.30, 0.20, 0.10]"),
    "03": ("n_train=500", "n_train=1000"),
    "04": ("n_train=500", "n_train=1000"),
    "05": ("one_logit = 3.7", "one_logit = 1.2"),
    "06": ("n_train=200", "n_train=400"),
    "07": ("n_train=250", "n_train=1000"),
    "08": ("severity=5", "severity=2"),
    "09": ("readings = 2 *", "readings = 3 *"),
    "10": ("seed=0", "seed=1"),
    "11": ("default_rng(0)", "default_rng(7)"),
    "12": ("seed=0", "seed=1"),
    "13": ("seed=0", "seed=1"),
    "14": ("percent=90", "percent=80"),
    "15": ("default_rng(0)", "default_rng(7)"),
    "wh": ("before.min() > 0.5", "before.min() > 0.9"),
}


def download(name):
    page = HTML / "notebooks" / f"{name}.html"
    (link,) = set(re.findall(r'href="([^"]+\.ipynb)"[^>]*btn-download', page.read_text("utf-8")))
    return nbformat.read(page.parent / link, 4)


def change(notebook, old, new):
    assert old in source_of(notebook, "code")
    for cell in notebook.cells:
        cell.source = cell.source.replace(old, new)
    return notebook


def run(notebook, folder):
    """All the text that the notebook prints, and the number of its figures."""
    NotebookClient(notebook, resources={"metadata": {"path": str(folder)}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    kinds = [kind for output in outputs for kind in output.get("data", {})]
    figures = sum(kind == "image/png" or "widget-view" in kind for kind in kinds)
    return "".join(output.get("text", "") for output in outputs), figures


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_download_runs_to_its_end_with_a_setting_changed(name, tmp_path):
    notebook = change(download(name), *CHANGES[name[:2]])
    assert "pip install" in notebook.cells[1].source
    printed, figures = run(notebook, tmp_path)
    assert figures == sum("figure" in cell.metadata for cell in CHAPTERS[name].cells)
    assert not re.search(r"(agree|Identical).*False", printed)


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_download_imports_only_what_its_install_line_brings(name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = project["dependencies"] + project["optional-dependencies"]["notebooks"]
    brought = {Requirement(line).name for line in lines} | {"ipython"}  # with ipykernel
    modules = {m for m, names in packages_distributions().items() if brought & set(names)}
    for node in ast.walk(ast.parse(source_of(download(name), "code"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", node.names[0].name).partition(".")[0]
            assert module in {"cpc", *modules, *sys.stdlib_module_names}


@pytest.mark.parametrize(
    ("name", "study", "data"),
    [
        ("06-training-on-a-gpu", "pairs", "fashion"),
        ("07-classes-and-examples", "classes", "letter"),
        ("08-baselines-and-shift", "shift", "fashion"),
        ("09-ensembles", "ensembles", "fashion"),
    ],
)
def test_one_setting_plots_a_readers_runs_and_trains_nothing_twice(name, study, data, tmp_path):
    runs, work = tmp_path / "runs", tmp_path / "work"
    work.mkdir()
    cpc.lab.run_study(study, out=runs, progress=False)
    before = {path: path.stat().st_mtime_ns for path in runs.glob("[rc]*/*.[jp]*")}
    printed, _ = run(change(download(name), 'SCALE = "recorded"', 'SCALE = "quick"'), work)

    commands = set(re.findall(rf"^cpc run {study} .*", printed, re.MULTILINE))
    assert commands == {f"cpc run {study} --scale quick --data {data}"}
    assert before == {path: path.stat().st_mtime_ns for path in before}
    if study != "classes":  # chapter 7 has a second study, which is not run above
        assert set(runs.glob("[rc]*/*.[jp]*")) == set(before)
    assert not list(Path(work).glob("runs"))


def test_a_scale_that_the_reader_has_not_run_is_named_and_not_trained(tmp_path):
    (tmp_path / "work").mkdir()
    notebook = change(download("09-ensembles"), 'SCALE = "recorded"', 'SCALE = "paper"')
    printed, _ = run(notebook, tmp_path / "work")
    assert re.search(r"not yours.*cpc run ensembles --scale paper", printed)
    assert not list(tmp_path.glob("runs/studies/*paper*"))
