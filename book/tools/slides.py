"""The lecture of book/kit/lecture.yml as a PowerPoint file, with text and tables left editable."""

import io
import re
from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import pptx
import yaml
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image
from nbformat import NotebookNode
from PIL import Image
from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.slide import Slide
from pptx.util import Inches, Pt

from book.tools import excerpts
from book.tools.figures import description, frames, picture
from book.tools.plain_markdown import exercise_names
from book.tools.sources import KIT, source_of

Box = tuple[float, float, float, float]  # left, top, width and height, in inches

_WIDTH, _HEIGHT = 13.333, 7.5
_LEFT, _TOP, _BOTTOM = 0.7, 1.5, 6.8
_COLUMN = _WIDTH - 2 * _LEFT
_GAP = 0.3
_EQUATION_DPI = 300
_COVER, _POINTS, _TITLE_ONLY = 0, 1, 5  # layouts of python-pptx's template


def lecture(chapters: Mapping[str, NotebookNode]) -> bytes:
    deck = _wide_deck()
    by_number = {int(stem[:2]): each for stem, each in chapters.items() if stem[:2].isdigit()}
    exercises = exercise_names(source_of(each, "markdown") for each in chapters.values())
    for plan in yaml.safe_load((KIT / "lecture.yml").read_bytes()):
        layout = _COVER if "subtitle" in plan else _POINTS if "points" in plan else _TITLE_ONLY
        slide = deck.slides.add_slide(deck.slide_layouts[layout])
        slide.shapes.title.text = plan["title"]
        notes = re.sub(r"\bex-\d\d-\w+", lambda label: exercises[label[0]], plan["notes"])
        slide.notes_slide.notes_text_frame.text = notes.strip()
        if layout != _TITLE_ONLY:
            slide.placeholders[1].text = plan.get("subtitle") or "\n".join(plan["points"])
        if layout == _POINTS:
            slide.placeholders[1].text_frame.vertical_anchor = MSO_ANCHOR.MIDDLE
        if "chapter" in plan:
            _fill(slide, plan, by_number[plan["chapter"]])
            _add_text(slide, f"Chapter {plan['chapter']}", (_LEFT, _BOTTOM + 0.15, 3, 0.4), 12)
    file = io.BytesIO()
    deck.save(file)
    return file.getvalue()


def _wide_deck() -> Any:
    """The template is 4:3. Its master is changed, so that a lecturer's new slides match ours."""
    deck = pptx.Presentation()
    stretch = Inches(_WIDTH) / deck.slide_width
    deck.slide_width, deck.slide_height = Inches(_WIDTH), Inches(_HEIGHT)
    master = deck.slide_master
    for page in (master, *deck.slide_layouts):
        for offset in page.element.xpath("//p:sp//a:off"):
            offset.x = round(offset.x * stretch)
        for size in page.element.xpath("//p:sp//a:xfrm/a:ext"):
            size.cx = round(size.cx * stretch)
    _place(master.placeholders[0], (_LEFT, 0.35, _COLUMN, 1))
    master.element.xpath("//p:titleStyle//a:defRPr")[0].attrib.update({"sz": "3400", "b": "1"})
    master.element.xpath("//p:bodyStyle//a:defRPr")[0].set("sz", "2600")
    master.element.xpath("//p:bodyStyle//a:spcBef/a:spcPct")[0].set("val", "60000")
    deck.core_properties.title = "Calibrating classifiers"
    deck.core_properties.last_modified_by = deck.core_properties.comments = ""
    return deck


def _fill(slide: Slide, plan: Mapping[str, Any], chapter: NotebookNode) -> None:
    """A figure stands beside the points. Anything else stands above them."""
    top = _TOP
    if "figure" in plan:
        width = _COLUMN * (0.6 if "points" in plan else 1)
        cell, output = excerpts.figure(chapter, plan["figure"])
        box = _LEFT, top, width, _BOTTOM - top
        png = dict(frames(output))[plan["frame"]] if "frame" in plan else picture(output)
        _add_picture(slide, png, description(cell, output), box)
        if "points" in plan:
            beside = _LEFT + width + _GAP, top, _COLUMN - width - _GAP, _BOTTOM - top
            _place(slide.placeholders[1], beside)
        return
    for text in plan.get("equation", []):
        for latex in excerpts.equations(chapter, text):
            top += _add_equation(slide, latex, top) + _GAP
    if "table" in plan:
        top += _add_table(slide, excerpts.table(chapter, plan["table"]), top) + _GAP
    if "code" in plan:
        _add_text(slide, plan["code"], (_LEFT, top, _COLUMN, _BOTTOM - top), 22, font="Courier New")
    if "printed" in plan:
        text = excerpts.printed(chapter, plan["printed"])
        width, height = 0.22 * max(map(len, text.splitlines())), 0.5 * len(text.splitlines())
        box = (_WIDTH - width) / 2, top + _GAP, width, height
        _add_text(slide, text, box, 26, font="Courier New")
        top += height + 3 * _GAP
    if "points" in plan:
        _place(slide.placeholders[1], (_LEFT, top, _COLUMN, _BOTTOM - top))


def _add_equation(slide: Slide, latex: str, top: float) -> float:
    """A picture, which every slide program shows. Its LaTeX goes in the notes."""
    file, formula = io.BytesIO(), "$" + latex.replace(r"\frac", r"\dfrac") + "$"
    with mpl.rc_context({"mathtext.fontset": "cm", "font.family": "serif"}):
        math_to_image(formula, file, FontProperties(size=34), _EQUATION_DPI, "png")
    height = Image.open(file).height / _EQUATION_DPI
    _add_picture(slide, file.getvalue(), latex, (_LEFT, top, _COLUMN, height))
    slide.notes_slide.notes_text_frame.add_paragraph().text = f"LaTeX: {latex}"
    return height


def _add_picture(slide: Slide, png: bytes, alt: str, box: Box) -> None:
    left, top, width, height = box
    across, down = Image.open(io.BytesIO(png)).size
    scale = min(width / across, height / down)
    across, down = scale * across, scale * down
    fitted = left + (width - across) / 2, top + (height - down) / 2, across, down
    shape = slide.shapes.add_picture(io.BytesIO(png), *map(Inches, fitted))
    shape.element.nvPicPr.cNvPr.set("descr", alt)


def _add_table(slide: Slide, rows: list[list[str]], top: float) -> float:
    height = min(0.8 * len(rows), 3.8)
    box = map(Inches, (_LEFT, top, _COLUMN, height))
    table = slide.shapes.add_table(len(rows), len(rows[0]), *box).table
    for i, row in enumerate(rows):
        for j, text in enumerate(row):
            cell = table.cell(i, j)
            cell.text, cell.vertical_anchor = text, MSO_ANCHOR.MIDDLE
            paragraph = cell.text_frame.paragraphs[0]
            paragraph.alignment = PP_ALIGN.CENTER if j else PP_ALIGN.LEFT
            for run in paragraph.runs:
                run.font.size = Pt(22)
    return height


def _add_text(slide: Slide, text: str, box: Box, size: int, font: str | None = None) -> None:
    frame = slide.shapes.add_textbox(*map(Inches, box)).text_frame
    frame.text = text
    for run in (run for paragraph in frame.paragraphs for run in paragraph.runs):
        run.font.size, run.font.name = Pt(size), font


def _place(shape: Any, box: Box) -> None:
    shape.left, shape.top, shape.width, shape.height = map(Inches, box)
