"""The notebooks in JupyterLab, with a real kernel."""

import json
import os
import re
import subprocess
import sys
import time

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect

from book.tools.sources import NOTEBOOKS, ROOT, read_chapters, source_of

CHAPTERS = read_chapters()
PATIENCE = 120_000  # milliseconds
expect.set_options(timeout=PATIENCE)

EXPLORER = """\
from cpc.plots import Explorer

def draw(figure, power):
    figure.subplots().plot([x**power for x in range(5)])

explorer = Explorer(draw, sliders={"power": [1, 2, 3]}, alt="A power law")
explorer
"""


@pytest.fixture(scope="module")
def open_notebook(browser, tmp_path_factory):
    """Start JupyterLab with the files and defaults of `make lab`, and no user's settings."""
    home = tmp_path_factory.mktemp("jupyter")
    folder = home / "work"
    places = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"]
    environment = os.environ | dict.fromkeys(places, str(home))
    environment["JUPYTER_CONFIG_PATH"] = str(ROOT / "book" / "tools" / "jupyter")

    def make_lab():
        command = [sys.executable, "-m", "book.tools.lab", folder]
        return subprocess.check_output(command, cwd=ROOT, env=environment, text=True)

    make_lab()
    notebook = new_notebook(cells=[new_code_cell(EXPLORER), new_code_cell("explorer.live()")])
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "explorer.ipynb")

    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options],
        cwd=folder,
        env=environment,
    )
    try:
        deadline = time.monotonic() + PATIENCE / 1000
        while not list(home.glob("jpserver-*-open.html")):  # written after the JSON file
            assert server.poll() is None, "JupyterLab stopped"
            assert time.monotonic() < deadline, "JupyterLab did not start"
            time.sleep(0.2)
        address = json.loads(next(home.glob("jpserver-*.json")).read_text())

        def open_notebook(name, height=30_000, mode="doc"):
            # Tall by default, because JupyterLab renders only the cells that are in view.
            page = browser.new_page(viewport={"width": 1000, "height": height})
            page.set_default_timeout(PATIENCE)
            page.goto(f"{address['url']}{mode}/tree/{name}?token={address['token']}")
            page.wait_for_selector(".jp-Notebook .jp-Cell")
            return page

        open_notebook.make_lab = make_lab
        yield open_notebook
    finally:
        server.terminate()
        server.wait()


def wait_for_kernel(page):
    page.wait_for_function(
        "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )


def run_all(page):
    wait_for_kernel(page)
    page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-all-cells'); }")


def test_both_kinds_of_slider_change_their_picture(open_notebook):
    page = open_notebook("explorer.ipynb")
    run_all(page)
    live = page.locator(".widget-html img")
    expect(live).to_have_attribute("alt", "A power law (power = 1)")
    before = live.get_attribute("src")
    page.locator(".noUi-handle").press("ArrowRight")
    expect(live).to_have_attribute("alt", "A power law (power = 2)")
    assert live.get_attribute("src") != before

    page.locator(".cpc-explorer input").press("End")
    frame = page.locator(".cpc-explorer img:visible")
    expect(frame).to_have_attribute("alt", "A power law (power = 3)")
    page.close()


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapter_has_the_books_exercises_with_their_solutions_folded(open_notebook, name):
    page = open_notebook(f"{name}.ipynb")
    expect(page.locator(".jp-RenderedMarkdown h2").last).to_contain_text("References")
    text = "\n".join(page.locator(".jp-RenderedMarkdown").all_inner_texts())
    built = (ROOT / "_build" / "html" / "notebooks" / f"{name}.html").read_text("utf-8")
    numbers = re.findall(r'<span class="caption-number">(Exercise [\d.]+) ', built)
    assert len(numbers) == source_of(CHAPTERS[name], "markdown").count("{exercise}")
    assert re.findall(r"^(Exercise [\d.]+) \(", text, re.MULTILINE) == numbers
    assert re.findall(r"^Solution to (.*)", text, re.MULTILINE) == numbers
    assert not re.search(r"\{[a-z:-]+\}|[a-z]\d{4}[a-z]|</?details", text)
    assert page.locator(".jp-Notebook details[open]").count() == 0
    page.close()


def test_run_all_and_save_keeps_the_explorer_and_touches_no_source(open_notebook):
    name = "02-from-classes-to-pairs.ipynb"
    source = (NOTEBOOKS / name).read_bytes()
    page = open_notebook(name)
    run_all(page)
    expect(page.locator(".jp-OutputArea", has_text="Exercise 2.4. Not answered")).to_have_count(1)
    assert page.locator(".jp-Notebook details[open]").count() == 0
    assert page.locator('[data-mime-type="application/vnd.jupyter.stderr"]').count() == 0
    page.evaluate("async () => { await jupyterapp.commands.execute('docmanager:save'); }")
    assert (NOTEBOOKS / name).read_bytes() == source
    page.evaluate("() => jupyterapp.serviceManager.sessions.shutdownAll()")
    page.close()

    page = open_notebook(name)
    frame = page.locator(".cpc-explorer img:visible")
    before = frame.get_attribute("alt")
    page.locator(".cpc-explorer input").first.press("End")
    expect(frame).not_to_have_attribute("alt", before)
    page.close()


def test_a_citation_leads_to_its_reference(open_notebook):
    # Nothing is run or resized: JupyterLab would scroll, and could move the link in mid-click.
    page = open_notebook("02-from-classes-to-pairs.ipynb", height=800)
    wait_for_kernel(page)
    entry = page.locator(".jp-RenderedMarkdown li", has_text="Calibrating deep neural networks")
    expect(entry).to_be_attached()
    expect(entry).not_to_be_in_viewport()
    page.get_by_role("link", name="Cheng and Vasconcelos").first.click()
    expect(entry).to_be_in_viewport()
    page.close()


def test_a_citation_works_in_a_second_tab(open_notebook):
    page = open_notebook("01-what-calibration-is.ipynb", height=800, mode="lab")
    expect(page.locator(".jp-RenderedMarkdown h2", has_text="References")).to_be_attached()
    opened = "path => jupyterapp.commands.execute('docmanager:open', {path}).then(() => {})"
    page.evaluate(opened, "03-the-cpc-loss.ipynb")
    tab = page.locator(".jp-NotebookPanel", has=page.locator("h1", has_text="The CPC loss"))
    page.wait_for_function("jupyterapp.shell.currentWidget?.title.label.startsWith('03')")
    wait_for_kernel(page)
    entry = tab.locator(".jp-RenderedMarkdown li", has_text="Calibrating deep neural networks")
    expect(entry).to_be_attached()
    expect(entry).not_to_be_in_viewport()
    tab.get_by_role("link", name="Cheng and Vasconcelos").first.click()
    expect(entry).to_be_in_viewport()
    page.close()


def test_a_chapter_that_is_saved_unchanged_is_not_taken_for_work(open_notebook):
    name = "01-what-calibration-is.ipynb"
    page = open_notebook(name)
    wait_for_kernel(page)
    page.evaluate("async () => { await jupyterapp.commands.execute('docmanager:save'); }")
    page.close()
    assert name not in open_notebook.make_lab()
