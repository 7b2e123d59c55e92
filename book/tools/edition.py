"""The reader's edition of the chapters: for the download button, `make lab`, Colab and handouts.

It has no hidden checks, so any setting can be changed; and no MyST or neighbouring files, so it
runs anywhere.
"""

import copy
import itertools
from collections.abc import Callable, Mapping

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from book.tools.citations import references, roles_to_links
from book.tools.equations import join_displays
from book.tools.exercises import (
    checking_call,
    checking_code,
    exercise_in,
    exercises_of,
    with_effort,
)
from book.tools.hosting import find_repository
from book.tools.packed_records import MENTION, folder_name, unpacking_code
from book.tools.plain_markdown import exercise_names, plain_markdown, section_anchors
from book.tools.sources import source_of, tags


def readers_edition(
    chapters: Mapping[str, NotebookNode],
    *,
    for_students: bool = False,
    install: NotebookNode | None = None,
    link: Callable[[str], str] = lambda name: name,
    pages: str | None = None,
) -> dict[str, bytes]:
    """The content of each notebook, by its file name.

    Students get neither solutions nor outputs. ``install`` is the cell that says how to install the
    package, and ``link`` gives another chapter's address from its file name. ``pages`` is the
    address of the built book, if the reader has it, and ends in a slash.
    """
    exercises = exercise_names(source_of(chapter, "markdown") for chapter in chapters.values())
    sections = section_anchors(chapters)
    files = {}
    for stem, chapter in chapters.items():
        # JupyterLab looks for an anchor in all of its tabs, so each chapter needs its own.
        chapter_name = f"chapter {int(stem[:2])}" if stem[:2].isdigit() else stem.replace("-", " ")
        heading = f"References for {chapter_name}"
        page = pages and f"{pages}notebooks/{stem}.html"
        cells = _visible_cells(chapter, for_students)
        notebook = new_notebook(cells=_with_starters(cells, chapter, for_students, page))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        notebook.metadata.language_info = {"name": "python"}
        cited = references(roles_to_links(source_of(notebook, "markdown")))
        unpack = unpacking_code(source_of(notebook, "code"))
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                prose = join_displays(roles_to_links(cell.source))
                cell.source = plain_markdown(
                    prose, exercises, link, pages=pages, references=heading, sections=sections
                )
            cell.source = MENTION.sub(folder_name(), cell.source)
        opening = [install or _how_to_install()]
        if unpack:
            opening.append(new_code_cell(unpack, id="recorded-runs", metadata=_folded()))
        notebook.cells[1:1] = opening
        if cited:
            listing = "\n".join(f"- {line}" for line in cited)
            notebook.cells.append(new_markdown_cell(f"## {heading}\n\n{listing}", id="references"))
        files[f"{stem}.ipynb"] = f"{nbformat.writes(notebook)}\n".encode()
    return files


def _how_to_install() -> NotebookNode:
    if repository := find_repository():
        how = f'`pip install "cpc-calibration[notebooks] @ {repository.pip_url}"`'
    else:
        how = '`pip install ".[notebooks]"` in the folder that this book was built from'
    return new_markdown_cell(f"*If `import cpc` fails below, run {how}.*", id="install")


def _visible_cells(chapter: NotebookNode, for_students: bool) -> list[NotebookNode]:
    cells = []
    shown = (cell for cell in copy.deepcopy(chapter.cells) if "remove-cell" not in tags(cell))
    for is_solution, group in itertools.groupby(shown, lambda cell: "solution" in tags(cell)):
        if not is_solution:
            cells += [_to_work_in(cell, for_students) for cell in group]
        elif not for_students:
            # One cell of prose: Run All would run a code cell, and unfold its answer.
            parts = list(group)
            cells.append(new_markdown_cell("\n\n".join(map(_as_prose, parts)), id=parts[0].id))
    return cells


def _with_starters(
    cells: list[NotebookNode], chapter: NotebookNode, for_students: bool, page: str | None
) -> list[NotebookNode]:
    exercises, result = exercises_of(chapter), []
    first_in_code = next((each for each in exercises if each.is_code), None)
    for cell in cells:
        result.append(cell)
        if not (exercise := exercise_in(cell, exercises)):
            continue
        in_book = f"[in the book]({page}#{exercise.label})" if page else "in the book"
        where = f"{in_book}, under this exercise" if for_students else "folded below"
        cell.source = with_effort(cell.source, exercise, where)
        if exercise is first_in_code:
            result.append(new_code_cell(checking_code(exercises), id="checks", metadata=_folded()))
        if exercise.is_code:
            result.append(new_code_cell(exercise.starter.strip(), id=f"{exercise.label}-answer"))
            result.append(new_code_cell(checking_call(exercise), id=f"{exercise.label}-check"))
        else:
            result.append(new_markdown_cell("*Your answer.*", id=f"{exercise.label}-answer"))
    return result


def _folded(*, with_output: bool = False) -> dict:
    """Jupyter and VS Code read the first key, and Colab the second."""
    output = {"outputs_hidden": True} if with_output else {}
    return {"jupyter": {"source_hidden": True, **output}, "cellView": "form"}


def _to_work_in(cell: NotebookNode, for_students: bool) -> NotebookNode:
    folds = {"hide-input", "hide-cell"} & set(tags(cell))
    cell.metadata = _folded(with_output="hide-cell" in folds and not for_students) if folds else {}
    if cell.cell_type == "markdown":
        return cell
    cell.execution_count = None
    cell.outputs = [] if for_students else cell.outputs
    for output in cell.outputs:
        output.get("metadata", {}).clear()
        if "execution_count" in output:
            output.execution_count = None
    return cell


def _as_prose(cell: NotebookNode) -> str:
    if cell.cell_type == "markdown":
        return cell.source
    printed = "".join(out.get("text") or out.data["text/plain"] for out in cell.outputs).rstrip()
    result = f"\n\n*This prints:*\n\n```text\n{printed}\n```\n\n---" * bool(printed)
    return f"```python\n{cell.source}\n```{result}"
