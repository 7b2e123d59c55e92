"""The labs of book/kit/labs.yml: a sheet for students, and one with solutions for demonstrators."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import nbformat
import yaml
from nbformat import NotebookNode

from book.tools.edition import readers_edition
from book.tools.pages import page_files
from book.tools.plain_markdown import exercise_names
from book.tools.sources import KIT, source_of, tags

_FOR_STUDENTS = (
    "Follow `INSTALL.md` before you come, and start with `jupyter lab`. The chapters are in "
    "`notebooks`, with their exercises at the end. A coding exercise has a starter cell, and a "
    "check that tells you how you did. Each solution is in the book, under its exercise: open "
    "`book/index.html` once you have tried."
)
_FOR_DEMONSTRATORS = (
    "Run the week's chapters before the lab. Give the hint before the solution, and have students "
    "predict a result before they run it. A solution's code uses the names that its chapter "
    "defines, and its last digits may differ on another computer."
)


def lab_sheets(chapters: Mapping[str, NotebookNode]) -> dict[str, bytes]:
    """Each week's two sheets, by their paths in the kit."""
    exercises, files = _Exercises(chapters), {}
    for week, lab in enumerate(yaml.safe_load((KIT / "labs.yml").read_bytes()), start=1):
        title = f"# Lab {week}: {lab['title']}"
        sheet = [title, _FOR_STUDENTS, *_text(lab, exercises, solved=False)]
        solved = [f"{title}, with solutions", _FOR_DEMONSTRATORS]
        solved += _text(lab, exercises, solved=True)
        files |= page_files(f"week-{week}/lab-{week}", sheet)
        files |= page_files(f"week-{week}/lab-{week}-solutions", solved)
    return files


class _Exercises:
    """The exercises and their solutions, cut from the reader's edition."""

    def __init__(self, chapters: Mapping[str, NotebookNode]) -> None:
        self._names = exercise_names(source_of(each, "markdown") for each in chapters.values())
        # The other cells would bring their recorded runs, which take long to pack.
        edition = readers_edition({stem: _exercises_only(each) for stem, each in chapters.items()})
        notebooks = (nbformat.reads(each, 4) for each in edition.values())
        self._cells = [cell.source for notebook in notebooks for cell in notebook.cells]

    def text(self, label: str, *, solved: bool) -> Iterator[str]:
        if label not in self._names:
            raise ValueError(f"book/kit/labs.yml sets {label}, which the chapters no longer have")
        name = re.escape(self._names[label])
        statement = self._cut(rf"(\*\*{name}[ *].*)")
        yield re.sub(r"\. The solution is [^*]*\*", ".*", statement)
        if solved:
            yield "### Solution"
            yield self._cut(rf"Solution to {name}</b></summary>(.*)</details>")

    def _cut(self, pattern: str) -> str:
        found = next(filter(None, (re.search(pattern, cell, re.DOTALL) for cell in self._cells)))
        # A sheet travels alone, so its links would lead nowhere.
        return re.sub(r"\[([^\[\]]+)\]\((?:#|[\w-]+\.ipynb)(?:\"[^\"]*\"|[^)])*\)", r"\1", found[1])


def _exercises_only(chapter: NotebookNode) -> NotebookNode:
    cells = [
        cell for cell in chapter.cells if "{exercise}" in cell.source or "solution" in tags(cell)
    ]
    return nbformat.v4.new_notebook(cells=cells)


def _text(lab: dict[str, Any], exercises: _Exercises, *, solved: bool) -> Iterator[str]:
    yield "By the end, you can:"
    yield "\n".join(f"- {outcome}" for outcome in lab["outcomes"])
    start = 0
    for number, step in enumerate(lab["steps"], start=1):
        yield f"## Step {number}: minutes {start} to {start + step['minutes']}"
        start += step["minutes"]
        if "do" in step:
            yield step["do"]
        if "exercise" in step:
            yield from exercises.text(step["exercise"], solved=solved)
        if "ask" in step:
            yield f"**Tell a demonstrator:** {step['ask']}"
        if solved and "answer" in step:
            yield f"> **Answer.** {step['answer']}"
        if solved and "hint" in step:
            yield f"> **If they are stuck.** {step['hint']}"
    yield "## Homework"
    yield f"Do this week's problem sheet, and the exercises below. {lab.get('project', '')}"
    for label in lab["homework"]:
        yield from exercises.text(label, solved=solved)
