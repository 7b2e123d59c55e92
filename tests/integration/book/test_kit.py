"""The teaching kit, as `make handouts` writes it."""

import re
import subprocess
import sys
import zipfile

import pptx
import pytest
from pptx.enum.shapes import MSO_SHAPE_TYPE

from book.tools.sources import ROOT, read_chapters


def handouts(folder):
    command = [sys.executable, "-m", "book.tools.handouts", folder]
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    handouts(folder)
    return folder


def test_every_figure_has_a_vector_file_under_its_own_name(kit):
    names = [
        f"{stem}/{cell.metadata.figure}"
        for stem, chapter in read_chapters().items()
        for cell in chapter.cells
        if "figure" in cell.metadata
    ]
    assert len(set(names)) == len(names) > 60
    for name in names:
        assert b"<svg" in (kit / "figures" / f"{name}.svg").read_bytes()
        assert (kit / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_the_slides_have_notes_that_answer_the_guide_and_nothing_overlaps(kit):
    deck = pptx.Presentation(kit / "lecture.pptx")
    notes = [slide.notes_slide.notes_text_frame.text for slide in deck.slides]
    assert all(notes)
    periods = re.findall(
        r"^\| (\d+)–(\d+) \|", (ROOT / "book/teaching.md").read_text("utf-8"), re.M
    )
    _, *parts = re.split(r"Minutes (\d+) to (\d+)\.", " ".join(notes))
    assert list(zip(parts[::3], parts[1::3], strict=True)) == periods
    assert all("In the room" in part and "Answer:" in part for part in parts[2::3])

    kinds = {shape.shape_type for slide in deck.slides for shape in slide.shapes}
    assert {MSO_SHAPE_TYPE.TABLE, MSO_SHAPE_TYPE.PICTURE} <= kinds
    for slide in deck.slides:
        boxes = [(s.left, s.top, s.left + s.width, s.top + s.height) for s in slide.shapes]
        for i, (left, top, right, bottom) in enumerate(boxes):
            assert 0 <= left < right <= deck.slide_width, slide.shapes.title.text
            assert 0 <= top < bottom <= deck.slide_height, slide.shapes.title.text
            for other in boxes[:i]:
                apart = (
                    right <= other[0] or other[2] <= left or bottom <= other[1] or other[3] <= top
                )
                assert apart, slide.shapes.title.text


def test_a_second_run_keeps_a_lecturers_work_and_passes_none_of_it_on(kit):
    mine = [
        kit / "my-slides.txt",
        kit / "lecture.pptx",
        kit / "students/notebooks/03-the-cpc-loss.ipynb",
    ]
    for path in mine:
        path.write_text("MY OWN WORK")
    assert "03-the-cpc-loss" in handouts(kit)
    assert not list(kit.rglob("*.new.*"))
    assert all(path.read_text() == "MY OWN WORK" for path in mine)
    with zipfile.ZipFile(kit / "students.zip") as archive:
        notebooks = [archive.read(name) for name in archive.namelist() if name.endswith(".ipynb")]
    assert len(notebooks) == len(read_chapters())
    assert not any(re.search(rb"MY OWN WORK|Solution to|\bassert ", each) for each in notebooks)
