"""Pieces of a chapter for a slide, each found by its name or by some text that it holds."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

import lxml.html
from nbformat import NotebookNode

from book.tools.equations import lines_of
from book.tools.figures import description, figure_outputs, frames, picture
from book.tools.lectures import Plan
from book.tools.plain_markdown import exercise_names
from book.tools.sources import source_of

Piece = TypeVar("Piece")


def filled(plans: Iterable[Plan], chapters: Mapping[str, NotebookNode]) -> Iterator[Plan]:
    """Each plan, with the pieces that it names."""
    by_number = {int(stem[:2]): each for stem, each in chapters.items() if stem[:2].isdigit()}
    exercises = exercise_names(source_of(each, "markdown") for each in chapters.values())
    for plan in plans:
        try:
            prose = {
                key: with_exercise_names(plan[key], exercises)
                for key in plan.keys() & {"notes", "answer"}
            }
            yield {"latex": []} | plan | prose | _pieces(plan, by_number.get(plan.get("chapter")))
        except ValueError as error:
            raise ValueError(f"the slide {plan['title']!r} in book/kit/lectures: {error}") from None


def with_exercise_names(text: str, exercises: Mapping[str, str]) -> str:
    def name(label: re.Match[str]) -> str:
        return _first((exercises[each] for each in exercises if each == label[0]), label[0])

    return re.sub(r"\bex-\d\d-\w+", name, text)


def _pieces(plan: Plan, chapter: NotebookNode) -> Plan:
    pieces = {}
    if "figure" in plan:
        pieces["picture"], pieces["alt"] = figure(chapter, plan["figure"], plan.get("frame"))
    if "equation" in plan:
        found = [latex for text in plan["equation"] for latex in equations(chapter, text)]
        pieces["latex"] = found + plan.get("latex", [])
    if "table" in plan:
        pieces["rows"] = table(chapter, plan["table"])
    if "printed" in plan:
        lines = printed(chapter, plan["printed"]).splitlines()
        pieces["printed"] = "\n".join(lines[: plan.get("lines")])
    return pieces


def figure(chapter: NotebookNode, name: str, frame: str | None) -> tuple[bytes, str]:
    """A PNG file, and its description."""
    found = (pair for pair in figure_outputs(chapter) if pair[0].metadata.get("figure") == name)
    cell, output = _first(found, name)
    if frame is None:
        return picture(output), description(cell, output)
    png = _first((png for setting, png in frames(output) if setting == frame), frame)
    return png, description(cell, output).rpartition(" (")[0]


def equations(chapter: NotebookNode, text: str) -> list[str]:
    """LaTeX for each equation of a display, without the line breaks that a phone needs."""
    displays = re.findall(r"\$\$(.*?)\$\$", source_of(chapter, "markdown"), re.DOTALL)
    display = _first((each for each in displays if text in each), text)
    return [line.rstrip(",. ") for line in lines_of(re.sub(r"\\[bB]ig[lr]?\b", "", display))]


def table(chapter: NotebookNode, text: str) -> list[list[str]]:
    """The rows of the first table that holds this text, or whose code does."""
    found = (rows for rows, code in _tables(chapter) if text in code or text in str(rows))
    return _first(found, text)


def _tables(chapter: NotebookNode) -> Iterator[tuple[list[list[str]], str]]:
    for cell in chapter.cells:
        for lines in re.findall(r"(?:^\|.*\n?){3,}", cell.source, re.MULTILINE):
            heading, _, *rows = re.sub(r"[*`$]", "", lines).splitlines()
            yield [[each.strip() for each in row.split("|")[1:-1]] for row in (heading, *rows)], ""
        for output in cell.get("outputs", []):
            if "<table" in (html := output.get("data", {}).get("text/html", "")):
                page = lxml.html.fromstring(html)
                rows = [[entry.text_content() for entry in row] for row in page.iter("tr")]
                # pandas gives the name of the index a row of its own.
                yield [row for row in rows if any(row[1:])], cell.source


def printed(chapter: NotebookNode, text: str) -> str:
    outputs = (out.get("text", "") for cell in chapter.cells for out in cell.get("outputs", []))
    return _first((each for each in outputs if text in each), text).rstrip()


def _first(found: Iterable[Piece], text: str) -> Piece:
    for each in found:
        return each
    raise ValueError(f"the chapters no longer have {text!r}")
