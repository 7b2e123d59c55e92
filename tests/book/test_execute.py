import base64
import io
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_notebook, new_output
from PIL import Image

from book.tools.execute import tidy, update
from book.tools.figures import picture, stored
from book.tools.pictures import attach_forms, shrink
from book.tools.sources import read_chapter

SANITISER = Path(__file__).parents[1] / "nbval.cfg"


def test_tidy_drops_dead_widgets_and_links_citations(chapter):
    view = {"text/plain": "Run me", "application/vnd.jupyter.widget-view+json": {"model_id": "1"}}
    chapter.cells[1].outputs = [new_output("display_data", view)]
    chapter.metadata["widgets"] = {}
    tidied = tidy(chapter)
    assert tidied.cells[1].outputs[0].data == {"text/plain": "Run me"}
    assert "widgets" not in tidied.metadata
    assert "{cite" not in tidied.cells[0].source
    assert tidy(tidied) == tidied


def test_a_failing_cell_leaves_the_file_alone(tmp_path):
    path = tmp_path / "failing.ipynb"
    nbformat.write(new_notebook(cells=[new_code_cell("print(1)"), new_code_cell("1 / 0")]), path)
    before = path.read_bytes()
    with pytest.raises(CellExecutionError):
        update(path)
    assert path.read_bytes() == before


def pixels(encoded):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"), int)


def test_a_save_from_jupyter_keeps_the_forms_of_a_figure_and_never_those_of_another(tmp_path):
    path = tmp_path / "01-figure.ipynb"
    draw = "import matplotlib.pyplot as plt\nplt.plot([0, 1, 4])\nplt.show()"
    nbformat.write(new_notebook(cells=[new_code_cell(draw, metadata={"figure": "a-b"})]), path)
    update(path)
    saved = nbformat.read(path, 4)
    assert saved.cells[0].outputs[0].metadata == {}
    forms = read_chapter(path).cells[0].outputs[0]
    assert b"<path" in stored(forms, "svg")[0]

    saved.cells.append(new_code_cell(draw.replace("4", "9"), metadata={"figure": "c-d"}))
    NotebookClient(saved).execute()
    small, large = forms.data["image/png"], saved.cells[0].outputs[0].data["image/png"]
    assert len(small) < len(large) / 2
    assert abs(pixels(small) - pixels(large)).max() <= 24
    assert attach_forms(saved, path) == ["c-d"]
    same, other = (cell.outputs[0] for cell in saved.cells)
    assert all(stored(same, form) == stored(forms, form) != [] for form in ("svg", "pdf", "phone"))
    assert stored(other, "phone") == []
    assert other.data["image/png"].encode() in stored(other, "svg")[0]
    assert picture(other).startswith(b"\x89PNG")


def test_a_picture_of_many_colours_keeps_them():
    file = io.BytesIO()
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    Image.fromarray(noise).save(file, "png")
    output = new_output("display_data", {"image/png": base64.b64encode(file.getvalue()).decode()})
    shrink(output)
    assert (pixels(output.data["image/png"]) == noise).all()


def test_a_pale_band_keeps_its_colour_exactly():
    picture, file = np.full((100, 100, 3), 255, np.uint8), io.BytesIO()
    picture[:30] = np.random.default_rng(0).integers(190, 256, size=(30, 100, 3))
    picture[50:52] = 217, 234, 243
    Image.fromarray(picture).save(file, "png")
    output = new_output("display_data", {"image/png": base64.b64encode(file.getvalue()).decode()})
    shrink(output)
    shrunk = pixels(output.data["image/png"])
    assert (shrunk[:30] != picture[:30]).any()
    assert (shrunk[30:] == picture[30:]).all()


def test_nbval_notices_a_changed_number_but_not_changed_pixels(tmp_path):
    (tmp_path / "beside.txt").write_text("ECE 2.31%")
    sources = ["print(open('beside.txt').read())", "print('data:image/webp;base64,AAAA')"]
    path = tmp_path / "numbers.ipynb"
    nbformat.write(new_notebook(cells=[new_code_cell(source) for source in sources * 2]), path)
    update(path)
    notebook = nbformat.read(path, as_version=4)
    assert notebook.cells[0].outputs[0].text == "ECE 2.31%\n"
    notebook.cells[2].outputs[0].text = "ECE 2.32%\n"
    notebook.cells[3].outputs[0].text = "data:image/webp;base64,BBBB\n"
    nbformat.write(notebook, path)

    nbval = ["--nbval", "--nbval-current-env", "--nbval-sanitize-with", SANITISER]
    command = [sys.executable, "-m", "pytest", "-q", *nbval, path.name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("..F."), done.stdout
