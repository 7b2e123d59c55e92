"""A lecture as a PowerPoint file, with its text and tables left editable."""

import copy
import functools
import io
import math
import re
from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import pptx
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image
from nbformat import NotebookNode
from PIL import Image
from pptx.dml.color import RGBColor
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE, PP_ALIGN
from pptx.slide import Slide
from pptx.util import Inches, Pt

from book.tools import excerpts
from book.tools.lectures import Lecture, Plan

Box = tuple[float, float, float, float]  # left, top, width and height, in inches

_WIDTH, _HEIGHT = 13.333, 7.5
_LEFT, _TOP, _BOTTOM = 0.7, 1.4, 6.85
_COLUMN = _WIDTH - 2 * _LEFT
_GAP = 0.2
_LINE, _LETTERS_IN_A_LINE = 0.52, 80  # of a point
_QUESTION_HEIGHT, _QUESTION_COLOUR = 0.95, RGBColor(0xFF, 0xF2, 0xCC)
_EQUATION_DPI = 300
_COVER, _POINTS, _TITLE_ONLY = 0, 1, 5  # layouts of python-pptx's template


def deck(lecture: Lecture, chapters: Mapping[str, NotebookNode]) -> bytes:
    slides = _wide_deck(lecture.title)
    for plan in excerpts.filled(lecture.slides, chapters):
        layout = _COVER if "subtitle" in plan else _POINTS if "points" in plan else _TITLE_ONLY
        slide = slides.slides.add_slide(slides.slide_layouts[layout])
        slide.shapes.title.text = plan["title"]
        slide.notes_slide.notes_text_frame.text = _notes(plan)
        if layout == _COVER:
            slide.placeholders[1].text = plan["subtitle"]
        else:
            _fill(slide, plan)
            _add_footer(slide, plan, len(slides.slides))
    file = io.BytesIO()
    slides.save(file)
    return file.getvalue()


def _wide_deck(title: str) -> Any:
    """The template is 4:3. Its master is changed, so that a lecturer's new slides match ours."""
    slides = pptx.Presentation()
    stretch = Inches(_WIDTH) / slides.slide_width
    slides.slide_width, slides.slide_height = Inches(_WIDTH), Inches(_HEIGHT)
    master = slides.slide_master
    for page in (master, *slides.slide_layouts):
        for offset in page.element.xpath("//p:sp//a:off"):
            offset.x = round(offset.x * stretch)
        for size in page.element.xpath("//p:sp//a:xfrm/a:ext"):
            size.cx = round(size.cx * stretch)
        for pale in page.element.xpath("//a:tint"):  # of the subtitle and the slide's number
            pale.getparent().remove(pale)
    _place(master.placeholders[0], (_LEFT, 0.3, _COLUMN, 1))
    master.element.xpath("//p:titleStyle//a:defRPr")[0].attrib.update({"sz": "3400", "b": "1"})
    master.element.xpath("//p:bodyStyle//a:defRPr")[0].set("sz", "2400")
    master.element.xpath("//p:bodyStyle//a:spcBef/a:spcPct")[0].set("val", "45000")
    slides.core_properties.title = title
    slides.core_properties.last_modified_by = slides.core_properties.comments = ""
    return slides


def _notes(plan: Plan) -> str:
    lines = [plan.get("timing", "")]
    if "ask" in plan:
        lines += [f"In the room: {plan['ask']}", f"Answer: {plan['answer']}"]
    lines += [plan.get("notes", ""), *(f"LaTeX: {latex}" for latex in plan["latex"])]
    return "\n".join(line.strip() for line in lines if line)


def _fill(slide: Slide, plan: Plan) -> None:
    """The question stands below the points. A figure is above or beside them, as suits it."""
    points = plan.get("points", [])
    lines = sum(math.ceil(len(point) / _LETTERS_IN_A_LINE) for point in points)
    question = _QUESTION_HEIGHT if "ask" in plan else 0
    text_top = _BOTTOM - _LINE * lines - question - _GAP * (bool(points) + bool(question))
    left, top = _LEFT, text_top
    if png := plan.get("picture"):
        box = _LEFT, _TOP, _COLUMN, text_top - _TOP
        beside = _LEFT, _TOP, 0.64 * _COLUMN, _BOTTOM - _TOP
        if _fitted(png, beside)[2] > _fitted(png, box)[2]:
            box, left, top, question = beside, _LEFT + beside[2] + _GAP, _TOP, 2 * question
        _add_picture(slide, png, plan["alt"], box)
    else:
        top = _add_stack(slide, plan, text_top)
    width, bottom = _LEFT + _COLUMN - left, _BOTTOM
    if question:
        _add_question(slide, plan["ask"], (left, bottom - question, width, question))
        bottom -= question + _GAP
    if points:
        frame = slide.placeholders[1].text_frame
        frame.text, frame.vertical_anchor = "\n".join(points), MSO_ANCHOR.MIDDLE
        _place(slide.placeholders[1], (left, top, width, bottom - top))
        if (left, top) == (_LEFT, _TOP):  # they have the slide to themselves
            _set_size(frame, 28)


def _add_stack(slide: Slide, plan: Plan, bottom: float) -> float:
    """Equations, a table and fixed-width text, shrunk alike to fit. Returns where they end."""
    blocks = [
        (functools.partial(_add_picture, slide, png, latex), height)
        for latex in plan["latex"]
        for png, height in [_equation(latex)]
    ]
    if rows := plan.get("rows"):
        blocks.append((functools.partial(_add_table, slide, rows), 0.72 * len(rows)))
    if text := plan.get("code") or plan.get("printed"):
        height = 0.45 * len(text.splitlines()) + 0.2
        blocks.append((functools.partial(_add_fixed_width, slide, text), height))
    if not blocks:
        return _TOP
    wanted = sum(height + _GAP for _, height in blocks)
    scale = min(1, (bottom - _TOP) / wanted)
    space = min(0.45, (bottom - _TOP - scale * wanted) / (len(blocks) + 1))
    top = _TOP
    for add, height in blocks:
        add((_LEFT, top + space, _COLUMN, scale * height))
        top += space + scale * (height + _GAP)
    return top


@functools.cache
def _equation(latex: str) -> tuple[bytes, float]:
    """A picture, which every slide program shows, and its height."""
    file = io.BytesIO()
    latex = re.sub(r"\\([lg])e\b", r"\\\1eq", latex)
    latex = re.sub(r"\\frac(\w)(\w)", r"\\frac{\1}{\2}", latex).replace(r"\frac", r"\dfrac")
    with mpl.rc_context({"mathtext.fontset": "cm", "font.family": "serif"}):
        math_to_image(f"${latex}$", file, FontProperties(size=32), _EQUATION_DPI, "png")
    return file.getvalue(), Image.open(file).height / _EQUATION_DPI


def _add_picture(slide: Slide, png: bytes, alt: str, box: Box) -> None:
    shape = slide.shapes.add_picture(io.BytesIO(png), *map(Inches, _fitted(png, box)))
    shape.element.nvPicPr.cNvPr.set("descr", alt)


def _fitted(png: bytes, box: Box) -> Box:
    left, top, width, height = box
    across, down = Image.open(io.BytesIO(png)).size
    scale = min(width / across, height / down)
    across, down = scale * across, scale * down
    return left + (width - across) / 2, top + (height - down) / 2, across, down


def _add_table(slide: Slide, rows: list[list[str]], box: Box) -> None:
    table = slide.shapes.add_table(len(rows), len(rows[0]), *map(Inches, box)).table
    # The constant is for a cell's margins.
    widths = [max(map(len, column)) + 6 for column in zip(*rows, strict=True)]
    for j, width in enumerate(widths):
        table.columns[j].width = Inches(box[2] * width / sum(widths))
        is_prose = j == 0 or any(re.search("[a-z]{3}", row[j]) for row in rows[1:])
        for i, row in enumerate(rows):
            cell = table.cell(i, j)
            cell.text, cell.vertical_anchor = row[j], MSO_ANCHOR.MIDDLE
            cell.text_frame.paragraphs[0].alignment = PP_ALIGN.LEFT if is_prose else PP_ALIGN.CENTER
            _set_size(cell.text_frame, 22 if sum(widths) < 105 else 18)


def _add_fixed_width(slide: Slide, text: str, box: Box) -> None:
    left, top, width, height = box
    letters, lines = max(map(len, text.splitlines())), len(text.splitlines())
    # A letter of Courier is 0.6 of its size across, and a line 1.2 of it high.
    size = int(min(26, 72 * (width - 0.3) / (0.6 * letters), 72 * (height - 0.1) / (1.2 * lines)))
    used = 0.6 * size * letters / 72 + 0.3
    frame = _add_text(slide, text.rstrip(), (left + (width - used) / 2, top, used, height), size)
    for run in (run for paragraph in frame.text_frame.paragraphs for run in paragraph.runs):
        run.font.name = "Courier New"


def _add_question(slide: Slide, text: str, box: Box) -> None:
    shape = _add_text(slide, text, box, 24)
    shape.name = "Question"
    shape.fill.solid()
    shape.fill.fore_color.rgb = _QUESTION_COLOUR
    shape.text_frame.paragraphs[0].alignment = PP_ALIGN.CENTER
    shape.text_frame.paragraphs[0].runs[0].font.bold = True


def _add_footer(slide: Slide, plan: Plan, number: int) -> None:
    if "part" in plan:
        source = f"{plan['part']}  ·  Chapter {plan['chapter']}"
        _add_text(slide, source, (_LEFT, _BOTTOM + 0.1, 8, 0.4), 12)
    # python-pptx leaves out the layout's number, which is a field, and so follows a moved slide.
    for placeholder in slide.slide_layout.placeholders:
        if placeholder.placeholder_format.type == PP_PLACEHOLDER.SLIDE_NUMBER:
            field = copy.deepcopy(placeholder.element)
            field.nvSpPr.cNvPr.id = max(shape.shape_id for shape in slide.shapes) + 1
            field.xpath(".//a:fld/a:t")[0].text = str(number)
            slide.shapes[-1].element.addnext(field)


def _add_text(slide: Slide, text: str, box: Box, size: int) -> Any:
    shape = slide.shapes.add_textbox(*map(Inches, box))
    frame = shape.text_frame
    frame.text, frame.word_wrap, frame.vertical_anchor = text, True, MSO_ANCHOR.MIDDLE
    frame.auto_size = MSO_AUTO_SIZE.NONE
    _set_size(frame, size)
    return shape


def _set_size(frame: Any, size: int) -> None:
    for run in (run for paragraph in frame.paragraphs for run in paragraph.runs):
        run.font.size = Pt(size)


def _place(shape: Any, box: Box) -> None:
    shape.left, shape.top, shape.width, shape.height = map(Inches, box)
