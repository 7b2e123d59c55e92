"""The exercises: their text is in the chapters, and the rest in book/exercises."""

import ast
import functools
import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass

import yaml
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from book.tools.checker import judge
from book.tools.sources import ROOT, tags

_OPENING = re.compile(
    r"\{exercise\} *(?P<title>.*)\n(?::.*\n)*?:label: *(?P<label>ex-(?P<chapter>\d+)-\S+)\n(:.*\n)*"
)

_CHECKS = """\
# @title The checks of this chapter's exercises: run this cell, but reading it spoils them
{judge}

def check_answer(number):
    checks = {{
{checks}
    }}
    print("Exercise {{}}. {{}}. {{}}".format(number, *_judge(*checks[number], globals())))\
"""

_OTTER = """\
from otter.test_files import test_case

OK_FORMAT = False
name = "{name}"
points = 1


{judge}

@test_case(name="Exercise {number}")
def test_answer(env):
    verdict, hint = _judge({names!r}, {check!r}, env)
    assert verdict == "Right", f"{{verdict}}. {{hint}}"
"""


@dataclass(frozen=True)
class Exercise:
    label: str
    number: str  # as in "2.4"
    title: str
    solution: str  # its code
    minutes: int | None = None
    starter: str = ""
    check: str = ""
    mistakes: tuple[dict[str, str], ...] = ()

    @property
    def is_code(self) -> bool:
        return bool(self.starter)

    @property
    def names(self) -> list[str]:
        """The variables and functions that the starter leaves blank."""
        blank = [
            statement
            for statement in ast.parse(self.starter).body
            if any(getattr(node, "value", None) is ... for node in ast.walk(statement))
        ]
        return [name for statement in blank for name in _defined_by(statement)]

    @property
    def effort(self) -> str:
        kind = "Code" if self.is_code else "Paper"
        return f"{kind}, about {self.minutes} minutes" if self.minutes else kind


@functools.cache
def entries() -> dict[str, dict]:
    """What book/exercises says about each exercise, by its label."""
    files = sorted((ROOT / "book" / "exercises").glob("*.yml"))
    return {k: v for path in files for k, v in yaml.safe_load(path.read_bytes()).items()}


def exercises_of(chapter: NotebookNode) -> list[Exercise]:
    found = []
    for cell in chapter.cells:
        if cell.cell_type == "markdown" and (opening := _OPENING.search(cell.source)):
            found.append((opening, []))
        elif cell.cell_type == "code" and "solution" in tags(cell) and found:
            found[-1][1].extend([cell.source] * ("remove-cell" not in tags(cell)))
    return [
        Exercise(
            label=opening["label"],
            number=f"{int(opening['chapter'])}.{position}",
            title=opening["title"],
            solution="\n\n".join(code),
            **entries().get(opening["label"], {}),
        )
        for position, (opening, code) in enumerate(found, start=1)
    ]


def exercise_in(cell: NotebookNode, exercises: list[Exercise]) -> Exercise | None:
    """The one that this cell sets, if any."""
    opening = _OPENING.search(cell.source) if cell.cell_type == "markdown" else None
    return next((each for each in exercises if opening and each.label == opening["label"]), None)


def with_effort(markdown: str, exercise: Exercise, solution: str = "folded below") -> str:
    """Open an exercise with its kind, its length and the place of its solution."""
    line = f"\n*{exercise.effort}. The solution is {solution}.*\n\n"
    return _OPENING.sub(lambda opening: opening[0] + line, markdown).replace(f"{line}\n", line)


def for_the_page(chapter: NotebookNode) -> None:
    """Add what the built book shows of each exercise, in place."""
    exercises, cells = exercises_of(chapter), []
    for cell in chapter.cells:
        cells.append(cell)
        if exercise := exercise_in(cell, exercises):
            cell.source = with_effort(cell.source, exercise)
        if exercise and exercise.is_code:
            starter = (
                f"````{{dropdown}} Starter code for Exercise {exercise.number}\n"
                f"```python\n{exercise.starter}\n{checking_call(exercise)}\n```\n"
                "The last line checks your answer, in the notebook that the download button at "
                "the top of this page gives.\n````"
            )
            cells.append(new_markdown_cell(starter, id=f"{exercise.label}-starter"))
    chapter.cells = cells


def checking_call(exercise: Exercise) -> str:
    return f'check_answer("{exercise.number}")'


def checking_code(exercises: list[Exercise]) -> str:
    """Code that defines `check_answer`, so that a notebook needs no file beside it."""
    lines = [
        f'        "{each.number}": ({each.names!r}, {each.check!r}),'
        for each in exercises
        if each.is_code
    ]
    return _CHECKS.format(judge=_judge_source(), checks="\n".join(lines))


def otter_tests(chapters: Mapping[str, NotebookNode]) -> dict[str, bytes]:
    """The same checks as test files for otter-grader, by their path: a folder for each chapter."""
    files = {}
    for stem, chapter in chapters.items():
        for each in (each for each in exercises_of(chapter) if each.is_code):
            name = f"exercise-{each.number.replace('.', '-')}"
            fields = {"number": each.number, "names": each.names, "check": each.check}
            source = _OTTER.format(name=name, judge=_judge_source(), **fields)
            files[f"{stem}/{name}.py"] = source.encode()
    return files


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef):
        return [statement.name]
    return [node.id for node in ast.walk(statement.targets[0]) if isinstance(node, ast.Name)]


def _judge_source() -> str:
    return inspect.getsource(judge).replace("def judge", "def _judge")
