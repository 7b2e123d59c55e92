import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_notebook, new_output

from book.tools.execute import tidy, update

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
