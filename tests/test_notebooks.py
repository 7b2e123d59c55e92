"""What nbval cannot see: it passes a notebook with no outputs, and never reads the prose."""

import copy
import json
import re
import warnings
from pathlib import Path

import nbformat
import pytest
import yaml

from book.tools.citations import roles_to_links
from book.tools.figures import figure_outputs
from book.tools.pictures import attach_forms

ROOT = Path(__file__).parents[1]
NOTEBOOKS = {
    path.stem: nbformat.read(path, as_version=4) for path in sorted(ROOT.glob("notebooks/*.ipynb"))
}
CHAPTERS = [name for name in NOTEBOOKS if name[:2].isdigit()]
MACHINE_PATH = re.compile(
    r"(?<![\w.:/~-])/(home|Users|root|work|tmp|var|opt|usr|private)/|\b[A-Z]:\\\\|site-packages"
)
EXERCISE = re.compile(r"\{exercise(?:-start)?\}.*\n(?::.*\n)*?:label: *(\S+)")
SOLUTION = re.compile(r"\{solution(?:-start)?\} +(\S+)\n((?::.*\n)*)")

every_notebook = pytest.mark.parametrize("name", NOTEBOOKS)
every_chapter = pytest.mark.parametrize("name", CHAPTERS)


def code_cells(name):
    return [cell for cell in NOTEBOOKS[name].cells if cell.cell_type == "code"]


def prose(name):
    return "\n".join(c.source for c in NOTEBOOKS[name].cells if c.cell_type == "markdown") + "\n"


def tags(cell):
    return cell.metadata.get("tags", [])


def shown(cell, mime_type):
    return [out.data[mime_type] for out in cell.outputs if mime_type in out.get("data", {})]


def test_the_contents_list_every_notebook_and_page():
    toc = yaml.safe_load((ROOT / "_toc.yml").read_text())
    listed = {toc["root"], *(page["file"] for part in toc["parts"] for page in part["chapters"])}
    pages = [*ROOT.glob("book/*.md"), *ROOT.glob("book/reference/*.md")]
    present = {page.relative_to(ROOT).with_suffix("").as_posix() for page in pages}
    assert listed == present | {f"notebooks/{name}" for name in NOTEBOOKS}


@every_notebook
def test_every_cell_was_executed(name):
    nbformat.validate(NOTEBOOKS[name])
    # In any order: nbval proves that the outputs are those of a run from top to bottom.
    assert all(cell.execution_count for cell in code_cells(name) if cell.source), "run every cell"
    assert any(cell.outputs for cell in code_cells(name)), "run `make notebooks`"


@every_notebook
def test_cells_that_show_something_kept_their_output(name):
    # nbval notices a missing output only in the cells that it compares.
    for cell in code_cells(name):
        if re.search(r"^(print|display|plt\.show)\(", cell.source, re.MULTILINE):
            assert cell.outputs, f"cell {cell.execution_count}: run `make notebooks`"


@every_notebook
def test_no_table_is_cut_short(name):
    for cell in code_cells(name):
        for html in shown(cell, "text/html"):
            assert "<td>...</td>" not in html, f"cell {cell.execution_count}"


@every_notebook
def test_no_cell_escapes_nbval_and_some_output_is_compared(name):
    for cell in code_cells(name):
        assert not {"nbval-skip", "raises-exception", "skip-execution"} & set(tags(cell))
        assert "NBVAL_" not in cell.source, "use the tag nbval-ignore-output"
    compared = [cell for cell in code_cells(name) if "nbval-ignore-output" not in tags(cell)]
    assert any(cell.outputs for cell in compared)


@every_notebook
def test_outputs_hold_no_error_warning_or_path(name):
    for cell in code_cells(name):
        for output in cell.outputs:
            where = f"cell {cell.execution_count}"
            assert output.output_type != "error", where
            assert output.get("name") != "stderr", where
            data = {k: v for k, v in output.get("data", {}).items() if k != "image/png"}
            text = re.sub(r"base64,[\w+/=]+", "", json.dumps([output.get("text"), data]))
            path = MACHINE_PATH.search(text.replace("\\n", " "))
            assert not path, f"{where} shows {path[0]}"


@every_notebook
def test_every_citation_is_in_the_bibliography(name):
    assert "{cite" not in roles_to_links(prose(name))


@every_notebook
def test_each_figure_has_its_own_alternative_text(name):
    for cell in code_cells(name):
        if figures := shown(cell, "image/png"):
            alt = cell.metadata.get("mystnb", {}).get("image", {}).get("alt", "")
            assert len(figures) == 1, f"cell {cell.execution_count} draws several figures"
            assert len(alt.split()) >= 4, f"cell {cell.execution_count} needs mystnb.image.alt"


@every_notebook
def test_each_figure_has_a_name(name):
    names = [cell.metadata.get("figure", "") for cell, _ in figure_outputs(NOTEBOOKS[name])]
    assert all(re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)+", each) for each in names)
    assert len(set(names)) == len(names)
    path = Path("notebooks", f"{name}.ipynb")
    if redrawn := attach_forms(copy.deepcopy(NOTEBOOKS[name]), ROOT / path):
        advice = f"run `make notebooks NOTEBOOKS={path}` before you publish"
        warnings.warn(f"no vector or phone form of {', '.join(redrawn)}: {advice}", stacklevel=1)


@every_notebook
def test_checks_are_hidden(name):
    for cell in code_cells(name):
        assert "remove-cell" in tags(cell) or "assert " not in cell.source, cell.source[:80]


@every_notebook
def test_only_public_names_are_used(name):
    for cell in code_cells(name):
        assert not re.search(r"\bcpc(\.\w+)*\._[a-z]|from cpc\S* import .*\b_[a-z]", cell.source)


def test_six_explorers():
    pages = [page for name in NOTEBOOKS for c in code_cells(name) for page in shown(c, "text/html")]
    assert sum("cpc-explorer" in page for page in pages) >= 6


@every_chapter
def test_chapter_has_objectives_checks_take_aways_and_exercises(name):
    for part in ("In this chapter", "Running time", "## Take-aways", "## Exercises"):
        assert part in prose(name)
    assert any("remove-cell" in tags(c) and "assert" in c.source for c in code_cells(name))
    assert len(EXERCISE.findall(prose(name))) >= 3


@every_chapter
def test_each_exercise_has_one_folded_solution(name):
    solutions = SOLUTION.findall(prose(name))
    assert [label for label, _ in solutions] == EXERCISE.findall(prose(name))
    for label, options in solutions:
        assert label.startswith(f"ex-{name[:2]}-")
        assert "dropdown" in options, label


@every_chapter
def test_exactly_the_cells_of_solutions_are_tagged(name):
    """The handouts drop cells by their tag, so a missing tag would give an answer away."""
    inside = False
    for cell in NOTEBOOKS[name].cells:
        inside |= "{solution-start}" in cell.source
        is_solution = inside or "{solution}" in cell.source
        assert ("solution" in tags(cell)) == is_solution, cell.source[:80]
        assert not (is_solution and "{exercise}" in cell.source), cell.source[:80]
        inside &= "{solution-end}" not in cell.source
    assert not inside, "a solution never ends"


def test_thirty_exercises():
    assert sum(len(EXERCISE.findall(prose(name))) for name in CHAPTERS) >= 30
