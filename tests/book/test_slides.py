"""The lectures against the chapters. tests/integration/book/test_kit.py checks the drawn slides."""

import re

import pytest
import torch
from nbformat.v4 import new_markdown_cell, new_notebook

import cpc
from book.tools import excerpts
from book.tools.lectures import read_lectures
from book.tools.sources import ROOT, read_chapters, source_of

LECTURES = read_lectures()
SLIDES = {
    plan["title"]: plan for each in LECTURES.values() for plan in each.slides if "part" in plan
}
KEYS = {"title", "chapter", "part", "timing", "points", "ask", "answer", "notes"}
KEYS |= {"figure", "frame", "equation", "table", "printed", "lines", "rows", "latex", "code"}


@pytest.fixture(scope="module")
def chapters():
    return read_chapters()


@pytest.fixture(scope="module")
def filled(chapters):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(excerpts, "picture", lambda output: b"")  # drawing them is slow
        return {plan["title"]: plan for plan in excerpts.filled(SLIDES.values(), chapters)}


def shown(plan):
    keys = ("title", "points", "ask", "rows", "printed", "latex")
    return " ".join(str(plan.get(key, "")) for key in keys)


def test_every_slide_finds_its_pieces_in_its_chapter(filled):
    for title, plan in SLIDES.items():
        assert plan.keys() <= KEYS, title
        assert ("ask" in plan) == ("answer" in plan), title
        assert "ask" in plan or plan["notes"], title
        assert all(isinstance(point, str) for point in plan.get("points", [])), title
        assert not re.search(r"ex-\d\d", str(filled[title])), title


def test_a_percentage_on_a_slide_is_one_that_its_chapter_gives(chapters):
    prose = {stem[:2]: source_of(chapter, "markdown") for stem, chapter in chapters.items()}
    lost = [
        (title, figure)
        for title, plan in SLIDES.items()
        for figure in re.findall(r"[\d.]*\d%", str([plan.get(k) for k in KEYS - {"title"}]))
        if not re.search(rf"(?<![\d.]){re.escape(figure)}", prose[f"{plan['chapter']:02}"])
    ]
    assert not lost


@pytest.mark.parametrize("name", LECTURES)
def test_a_lecture_fills_its_time_and_each_part_asks_something(name):
    slides = LECTURES[name].slides
    periods = [minutes for _, minutes in slides[2]["rows"][1:]]
    if name == "lecture.pptx":
        guide = (ROOT / "book/teaching.md").read_text("utf-8")
        assert periods == re.findall(r"^\| (\d+–\d+) \|", guide, re.M)
    else:
        assert periods[-1].endswith("–60")
    asked = {plan["part"] for plan in slides if "ask" in plan}
    assert asked == {part for part, _ in slides[2]["rows"][1:]}


@pytest.mark.parametrize("name", LECTURES)
@pytest.mark.parametrize(
    ("term", "meaning"), [("NLL", "negative log-likelihood"), ("Brier", "squared error")]
)
def test_a_score_is_spelt_out_by_the_first_slide_that_shows_it(filled, name, term, meaning):
    so_far = ""
    for plan in LECTURES[name].slides:
        so_far += shown(filled.get(plan["title"], plan))
        assert term not in so_far or meaning in so_far, plan["title"]


@pytest.mark.parametrize("title", [title for title in SLIDES if "code" in SLIDES[title]])
def test_the_code_on_a_slide_trains_and_then_repairs(title):
    split = cpc.datasets.load("letter").split(n_train=500, n_val=500, seed=0)
    torch.manual_seed(0)
    model = cpc.models.mlp(16, 26)
    names = {name: torch.as_tensor(getattr(split, name)) for name in ("val_x", "val_y", "test_x")}
    names |= {"cpc": cpc, "model": model, "optimiser": torch.optim.Adam(model.parameters(), 0.01)}
    names["training_batches"] = [(torch.tensor(split.train_x), torch.tensor(split.train_y))] * 30
    exec(SLIDES[title]["code"], names)
    raw = model(names["test_x"]).softmax(1)
    assert cpc.metrics.nll(names["probs"], split.test_y) < cpc.metrics.nll(raw, split.test_y)


def test_a_slide_joins_the_lines_of_one_equation_and_keeps_two_apart():
    display = r"$$\begin{aligned} a = {} & b \\ & \times c, \\ d &= e. \end{aligned}$$"
    chapter = new_notebook(cells=[new_markdown_cell(display)])
    assert excerpts.equations(chapter, "d &= e") == ["a = b c", "d = e"]


@pytest.mark.parametrize(
    "lost", [{"equation": ["gone"]}, {"table": "gone"}, {"notes": "ex-01-gone"}]
)
def test_a_lost_piece_is_named_with_its_slide(lost):
    with pytest.raises(ValueError, match=r"'My slide'.*gone"):
        list(
            excerpts.filled([{"title": "My slide", "chapter": 1, **lost}], {"01-a": new_notebook()})
        )
