"""The authors' notebooks, which every other form of a chapter is made from."""

from pathlib import Path

import nbformat
from nbformat import NotebookNode

from book.tools.pictures import attach_forms

ROOT = Path(__file__).parents[2]
NOTEBOOKS = ROOT / "notebooks"
KIT = ROOT / "book" / "kit"


def read_chapter(path: Path) -> NotebookNode:
    """The notebook, with the other forms of its figures."""
    notebook = nbformat.read(path, 4)
    attach_forms(notebook, path)
    return notebook


def read_chapters() -> dict[str, NotebookNode]:
    """Each notebook, by the stem of its file."""
    return {path.stem: read_chapter(path) for path in sorted(NOTEBOOKS.glob("*.ipynb"))}


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def source_of(notebook: NotebookNode, cell_type: str) -> str:
    return "".join(f"{cell.source}\n" for cell in notebook.cells if cell.cell_type == cell_type)
