"""What can be told without running a chapter. tests/integration/book runs every check."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from book.tools.checker import judge
from book.tools.edition import readers_edition
from book.tools.exercises import (
    Exercise,
    checking_code,
    entries,
    exercises_of,
    for_the_page,
    otter_tests,
)
from book.tools.sources import read_chapters, source_of, tags

CHAPTERS = read_chapters()
EXERCISES = {name: exercises_of(chapter) for name, chapter in CHAPTERS.items()}
EVERY = [each for exercises in EXERCISES.values() for each in exercises]


def test_each_exercise_has_an_entry_and_each_entry_an_exercise():
    assert set(entries()) == {each.label for each in EVERY}, "see book/exercises"


@pytest.mark.parametrize("exercise", EVERY, ids=lambda each: each.label)
def test_an_exercise_has_a_time_and_if_its_solution_has_code_a_check(exercise):
    assert 5 <= exercise.minutes <= 60
    assert exercise.is_code == bool(exercise.solution)
    if exercise.is_code:
        assert exercise.names, "the starter leaves nothing blank"
        assert all(name in exercise.solution and name in exercise.check for name in exercise.names)
        assert exercise.mistakes
        assert all(mistake["right"] in exercise.solution for mistake in exercise.mistakes)


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_check_needs_only_the_chapter_and_its_own_starter(name, tmp_path):
    """A student's variables are not those of the book's solution, and they may skip exercises."""
    shown = [
        cell.source
        for cell in CHAPTERS[name].cells
        if cell.cell_type == "code" and not {"solution", "remove-cell"} & set(tags(cell))
    ]
    for each in EXERCISES[name]:
        program = ["display = np = expect = compare = None", *shown, each.starter, each.check]
        (tmp_path / f"{each.label}.py").write_text("\n".join(program), "utf-8")
    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select=F821"]
    done = subprocess.run([*ruff, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_blanks_of_a_starter_are_found():
    starter = (
        "given = 1\na, z = ..., ...\nb = {k: [..., 1] for k in 'xy'}\ndef c(x):\n    return ..."
    )
    assert Exercise("", "", "", "", starter=starter).names == ["a", "z", "b", "c"]


@pytest.mark.parametrize(
    ("answer", "verdict", "hint"),
    [
        ([0.2, 0.4], "Right", ""),
        (np.float32([0.2, 0.4]), "Right", ""),
        (..., "Not answered", "`a`"),
        ([0.2, ...], "Not answered", "`a`"),
        ({"x": (..., 1)}, "Not answered", "`a`"),
        (lambda x: ..., "Not answered", "`a`"),
        (lambda x: x[...], "Not yet", "TypeError"),
        ([0.4, 0.2], "Not yet", "Swapped."),
        ([20, 40], "Not yet", "as a fraction"),
        ([0.002, 0.004], "Not yet", "in per cent"),
        ([0.00205, 0.004], "Not yet", "General."),
        ([0.3, 0.4], "Not yet", "General."),
        ([np.nan, 0.4], "Not yet", "NaN"),
        (0.2, "Not yet", "shape (2,)"),
        (None, "Not yet", "shape (2,)"),
        ("text", "Not yet", "ValueError"),
    ],
)
def test_any_answer_gets_a_verdict_and_no_variable_is_touched(answer, verdict, hint):
    check = "b = 0\ncompare('a', [0.2, 0.4], 'General.', known=[([0.4, 0.2], 'Swapped.')])"
    notebook = {"a": answer}
    said = judge(["a"], check, notebook)
    assert said[0] == verdict
    assert hint in said[1]
    assert list(notebook) == ["a"]


def test_the_first_part_of_an_answer_is_checked_before_the_second_is_there():
    check = "expect(a == one, 'Wrong a.')\nexpect(b == 2, 'Wrong b.')"
    assert judge(["a", "b"], check, {"one": 1, "a": 0, "b": ...}) == ("Not yet", "Wrong a.")
    assert judge(["a", "b"], check, {"one": 1, "a": 1}) == ("Not answered", "Fill in `b`.")
    assert "cells above" in judge(["a", "b"], check, {"a": 1, "b": 2})[1]


def test_a_notebook_needs_nothing_beside_it_to_answer_back(chapter, capsys):
    notebook = {}
    exec(checking_code(exercises_of(chapter)), notebook)
    for total in (..., 38, 42):
        notebook["total"] = total
        notebook["check_answer"]("7.2")
    assert capsys.readouterr().out.splitlines() == [
        "Exercise 7.2. Not answered. Fill in `total`.",
        "Exercise 7.2. Not yet. That is the difference.",
        "Exercise 7.2. Right. The check finds no fault.",
    ]
    assert b"That is the difference." in readers_edition({"07": chapter})["07.ipynb"]


def test_an_otter_test_fails_unless_the_answer_is_right(chapter, monkeypatch):
    # otter-grader itself would add extensions to the JupyterLab that other tests look at.
    otter = SimpleNamespace(test_case=lambda name: lambda test: test)
    monkeypatch.setitem(sys.modules, "otter.test_files", otter)
    ((path, source),) = otter_tests({"07-sums": chapter}).items()
    assert path == "07-sums/exercise-7-2.py"
    exec(source, module := {})
    module["test_answer"]({"total": 42})
    for total, hint in [(38, "the difference"), (..., "Not answered")]:
        with pytest.raises(AssertionError, match=hint):
            module["test_answer"]({"total": total})


def test_the_page_shows_the_effort_and_the_starter(chapter):
    for_the_page(chapter)
    prose = source_of(chapter, "markdown")
    assert (
        ":label: ex-07-pencil\n\n*Paper, about 5 minutes. The solution is folded below.*" in prose
    )
    assert prose.count("total = ...") == 1
