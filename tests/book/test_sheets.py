"""The lab sheets, the problem sheets and the project brief."""

import re
import shlex

import lxml.html
import pytest
import yaml

from book.tools.handouts import project_brief, write_kit
from book.tools.lab_sheets import lab_sheets
from book.tools.pages import page_files
from book.tools.problems import problem_files, write_problems
from book.tools.sources import KIT, ROOT, read_chapters
from cpc.cli import main

LABS = yaml.safe_load((KIT / "labs.yml").read_bytes())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_lab_fills_two_hours_with_the_exercises_that_the_guide_lists():
    rows = re.findall(r"^\| \d\. .*", (ROOT / "book/teaching.md").read_text("utf-8"), re.M)
    for lab, row in zip(LABS, rows, strict=True):
        in_lab, at_home = (re.findall(r"`(ex-[\w-]+)`", cell) for cell in row.split("|")[3:5])
        assert in_lab == [step["exercise"] for step in lab["steps"] if "exercise" in step]
        assert at_home == lab["homework"]
        assert sum(step["minutes"] for step in lab["steps"]) == 120


def test_only_demonstrators_get_solutions_and_a_sheet_needs_no_other_file():
    chapters = read_chapters()
    sheets = {name: content.decode() for name, content in lab_sheets(chapters).items()}
    for week, lab in enumerate(LABS, start=1):
        sheet, solved = (sheets[f"week-{week}/lab-{week}{end}.md"] for end in ("", "-solutions"))
        n_exercises = len(lab["homework"]) + sum("exercise" in step for step in lab["steps"])
        assert sheet.count("**Exercise ") == solved.count("### Solution") == n_exercises
        assert "Solution" not in sheet
        for private in (
            step[key] for step in lab["steps"] for key in step.keys() & {"answer", "hint"}
        ):
            assert private in solved
            assert private not in sheet
        assert set(re.findall(r"`([\w-]+)\.ipynb`", sheet)) <= chapters.keys()
    assert "67,240 rows" in sheets["week-1/lab-1-solutions.html"]  # what a solution prints
    for name in (name for name in sheets if name.endswith(".html")):
        page = lxml.html.fromstring(sheets[name])
        assert not page.xpath("//@href | //@src"), name
        assert not re.search(
            r"\$|\\[a-z]{3}|\*\*[A-Z]|\]\(", " ".join(page.xpath("//p//text()"))
        ), name


def test_a_page_sets_mathematics_and_keeps_text_as_text():
    page = page_files("a", ["# A <b> & c", r"$\frac{1}{2}$ <script>"])["a.html"].decode()
    assert "<mfrac>" in page
    assert not re.search("<b>|<script>", page)


def test_a_seed_fixes_its_sheets_and_no_sheet_gives_away_an_answer_or_the_seed():
    ours, theirs = problem_files("my secret phrase"), problem_files("Grüße, {0} / <b>")
    assert ours == problem_files("my secret phrase")
    for week in range(1, 6):
        sheet, key = ours[f"sheets/week-{week}.md"], ours[f"keys/week-{week}-key.md"]
        assert sheet.splitlines()[1:] != theirs[f"sheets/week-{week}.md"].splitlines()[1:]
        questions = [line for line in key.splitlines() if line and not line.startswith(b">")]
        assert questions[2:] == [line for line in sheet.splitlines() if line][2:]
        assert not re.search(
            rb"\*\*|^>|secret|\d\.\d{5}", sheet, re.M
        )  # the last: an unrounded draw
        assert b"**" not in ours[f"keys/week-{week}-key.html"]


def test_a_drawn_seed_is_ones_own_and_outlives_later_runs(tmp_path):
    mine, theirs = tmp_path / "mine", tmp_path / "theirs"
    for folder in (mine, theirs):
        write_problems(folder, None)
    assert len({path.read_text() for path in tmp_path.glob("*/*/seed.txt")}) == 2
    first = contents(mine)
    write_problems(mine, None)
    assert contents(mine) == first
    assert "guess" in " ".join(write_problems(mine, "2027"))
    assert contents(mine).items() > first.items()
    with pytest.raises(ValueError, match="empty"):
        write_problems(mine, " ")


def test_the_keys_are_never_written_into_the_site(tmp_path):
    with pytest.raises(ValueError, match="would publish"):
        write_kit(tmp_path / "site" / "kit", tmp_path / "site", None)
    assert not contents(tmp_path)


def test_each_command_of_the_project_brief_plans_its_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    brief = project_brief()["project.md"].decode()
    exec(re.search(r"```python\n(.*?)```", brief, re.S)[1], {})
    commands = re.findall(r"`cpc (run .*?)`", brief)
    assert len(commands) > 3
    for command in commands:
        with pytest.raises(SystemExit) as ended:
            main([*shlex.split(command), "--list"])
        assert not ended.value.code, command
