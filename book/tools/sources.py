"""The authors' notebooks, which every other form of a chapter is made from."""

from pathlib import Path

import nbformat
from nbformat import NotebookNode

ROOT = Path(__file__).parents[2]
NOTEBOOKS = ROOT / "notebooks"
KIT = ROOT / "book" / "kit"


def read_chapters() -> dict[str, NotebookNode]:
    """Each notebook, by the stem of its file."""
    return {path.stem: nbformat.read(path, 4) for path in sorted(NOTEBOOKS.glob("*.ipynb"))}


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def source_of(notebook: NotebookNode, cell_type: str) -> str:
    return "".join(f"{cell.source}\n" for cell in notebook.cells if cell.cell_type == cell_type)
