import io

import nbformat
import pytest
from matplotlib.figure import Figure
from nbformat.v4 import new_code_cell, new_notebook
from PIL import Image

from book.tools.execute import update
from book.tools.handouts import figure_files
from book.tools.phone import stack_panels
from book.tools.sources import read_chapter

FIGURE = "import matplotlib.pyplot as plt\nplt.subplots(1, 2, figsize=(8, 3))\nplt.show()"
EXPLORER = """\
from cpc.plots import Explorer
Explorer(lambda figure, n: figure.subplots(), sliders={"n": [0.5, 1000]}, alt="A & B")"""


def test_executing_a_chapter_gives_its_figures_in_every_form(tmp_path):
    panels = {"figure": "two-panels", "mystnb": {"image": {"alt": "Two panels"}}}
    cells = [new_code_cell(FIGURE, metadata=panels), new_code_cell(EXPLORER)]
    cells[1].metadata.figure = "slider"
    nbformat.write(new_notebook(cells=cells), tmp_path / "a.ipynb")
    update(tmp_path / "a.ipynb")
    notebook = read_chapter(tmp_path / "a.ipynb")
    files = figure_files({"a": notebook})
    assert set(files) == {
        *(
            f"a/{name}.{form}"
            for name in ("two-panels", "slider")
            for form in ("svg", "pdf", "png")
        ),
        *("a/slider/n-0.5.png", "a/slider/n-1000.png", "index.md"),
    }
    assert b"<path" in files["a/two-panels.svg"]
    assert b"<image" not in files["a/two-panels.svg"]
    width, height = Image.open(io.BytesIO(files["a/two-panels.png"])).size
    assert width > max(1400, 2 * height)  # sharp, and not the phone's layout
    assert b"A & B (n = 0.5)" in files["index.md"]

    notebook.cells[0].outputs = []
    with pytest.raises(ValueError, match=r"a\.ipynb has lost a figure"):
        figure_files({"a": notebook})


def test_stacked_panels_keep_their_labels_and_their_legend():
    figure = Figure(figsize=(8, 3), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    left.set_ylabel("ECE")
    right.errorbar([0, 1], [0, 1], 0.1, linestyle="--", label="dashed")
    figure.legend(ncols=4)
    stack_panels(figure)
    figure.draw_without_rendering()
    assert right.get_position().y1 < left.get_position().y0
    assert right.get_ylabel() == "ECE"
    assert right.get_yticklabels()
    assert "--" in [
        line.get_linestyle() for line in figure.legends[0].findobj(type(right.lines[0]))
    ]
