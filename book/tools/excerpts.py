"""Pieces of a chapter for a slide, each found by some text that it holds."""

import re
from collections.abc import Iterable

import lxml.html
from nbformat import NotebookNode

from book.tools.equations import lines_of
from book.tools.figures import figure_outputs
from book.tools.sources import source_of


def figure(chapter: NotebookNode, name: str) -> tuple[NotebookNode, NotebookNode]:
    """The cell and the output."""
    found = (pair for pair in figure_outputs(chapter) if pair[0].metadata.get("figure") == name)
    return _first(found, name)


def equations(chapter: NotebookNode, text: str) -> list[str]:
    """LaTeX for each equation of a display, without the line breaks that a phone needs."""
    displays = re.findall(r"\$\$(.*?)\$\$", source_of(chapter, "markdown"), re.DOTALL)
    display = _first((each for each in displays if text in each), text)
    return [line.rstrip(",. ") for line in lines_of(re.sub(r"\\big[lr]?\b", "", display))]


def table(chapter: NotebookNode, text: str) -> list[list[str]]:
    """The rows of a table in the prose, or of the one that a cell with this code shows."""
    for cell in (cell for cell in chapter.cells if text in cell.source):
        if cell.cell_type == "markdown":
            lines = re.search(rf"^\|.*{re.escape(text)}.*\n(\|.*\n?)+", cell.source, re.M)[0]
            heading, _, *rows = lines.replace("**", "").splitlines()
            return [[entry.strip() for entry in row.split("|")[1:-1]] for row in (heading, *rows)]
        page = lxml.html.fromstring(cell.outputs[-1].data["text/html"])
        return [[entry.text_content() for entry in row] for row in page.iter("tr")]
    return _first([], text)


def printed(chapter: NotebookNode, text: str) -> str:
    outputs = (out.get("text", "") for cell in chapter.cells for out in cell.get("outputs", []))
    return _first((each for each in outputs if text in each), text).rstrip()


def _first(found: Iterable, text: str):
    for each in found:
        return each
    raise ValueError(f"a slide in book/kit/lecture.yml needs {text!r}, which its chapter has lost")
