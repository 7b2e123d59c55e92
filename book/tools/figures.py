"""The other forms of a figure: vector files for lecturers, and a layout for phones.

They can be drawn only while the figure exists. So `make notebooks` loads this module in the
kernel, and saves them in the metadata of the figure's output, where nothing else looks.
"""

import base64
import html
import io
import itertools
import re
import zlib
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl
import pypdfium2
from IPython.core.formatters import BaseFormatter
from IPython.core.interactiveshell import InteractiveShell
from matplotlib.figure import Figure
from nbformat import NotebookNode
from PIL import Image

from book.tools import phone
from cpc.plots import Explorer

FORMS = "application/vnd.cpc.figure+json"
_FRAME = re.compile(
    r'<img alt="(?P<alt>[^"]*)"[^>]* src="data:image/webp;base64,(?P<data>[^"]+)"'
    r' style="display: (?P<display>\w+)'
)


def figure_outputs(notebook: NotebookNode) -> Iterator[tuple[NotebookNode, NotebookNode]]:
    """Each figure and explorer, as its cell and its output."""
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            if "image/png" in data or "cpc-explorer" in data.get("text/html", ""):
                yield cell, output


def description(cell: NotebookNode, output: NotebookNode) -> str:
    if "image/png" in output.data:
        return cell.metadata.mystnb.image.alt
    shown = _FRAME.finditer(output.data["text/html"])
    return html.unescape(next(frame["alt"] for frame in shown if frame["display"] == "block"))


def picture(output: NotebookNode) -> bytes:
    """A PNG file, sharp enough for a projector."""
    page = pypdfium2.PdfDocument(stored(output, "pdf")[0])[0]
    return _as_png(page.render(scale=3).to_pil())


def frames(output: NotebookNode) -> Iterator[tuple[str, bytes]]:
    """Each setting of an explorer's sliders, fit to name a file, and its frame as a PNG file."""
    for frame in _FRAME.finditer(output.data.get("text/html", "")):
        setting = re.sub(r",(?=\d)", "", frame["alt"].rpartition("(")[2])
        image = Image.open(io.BytesIO(base64.b64decode(frame["data"])))
        yield "-".join(re.findall(r"[\w.-]+", setting)), _as_png(image)


def _as_png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, format="png")
    return file.getvalue()


def stored(output: NotebookNode, form: str) -> list[bytes]:
    """The files of one form: "svg", "pdf", or "phone", which has a file for each frame."""
    packed = output.metadata.get(FORMS, {}).get(form, [])
    return [zlib.decompress(base64.b64decode(text)) for text in packed]


class _Forms(BaseFormatter):
    # Not through for_type: Matplotlib's backend unregisters Figure from every formatter.
    def __call__(self, shown: object) -> dict[str, list[str]] | None:
        if isinstance(shown, Figure):
            return _forms_of_figure(shown)
        return _forms_of_explorer(shown) if isinstance(shown, Explorer) else None


def load_ipython_extension(shell: InteractiveShell) -> None:
    shell.display_formatter.formatters[FORMS] = _Forms(parent=shell.display_formatter)


def _forms_of_figure(figure: Figure) -> dict[str, list[str]]:
    forms = _vector_forms(figure)
    phone.stack_panels(figure)  # ours is the last formatter, so the page's picture is drawn by now
    return forms | {"phone": [_pack(_svg(figure))]}


def _forms_of_explorer(explorer: Explorer) -> dict[str, list[str]]:
    settings = itertools.product(*(range(len(values)) for values in explorer._sliders.values()))
    frames = [_pack(_phone_frame(explorer._figure(positions))) for positions in settings]
    return _vector_forms(explorer._figure(explorer._start)) | {"phone": frames}


def _vector_forms(figure: Figure) -> dict[str, list[str]]:
    with mpl.rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        pdf = _saved(figure, format="pdf", bbox_inches="tight", metadata={"CreationDate": None})
    return {"svg": [_pack(_svg(figure))], "pdf": [_pack(pdf)]}


def _svg(figure: Figure) -> bytes:
    with mpl.rc_context({"svg.hashsalt": "cpc"}):  # the same figure gives the same bytes
        return _saved(figure, format="svg", bbox_inches="tight", metadata={"Date": None})


def _phone_frame(figure: Figure) -> bytes:
    phone.stack_panels(figure)
    image, file = Image.open(io.BytesIO(_saved(figure, format="png", dpi=130))), io.BytesIO()
    # A palette makes it a third of the size.
    image.convert("RGB").quantize(64).save(file, "webp", lossless=True)
    return file.getvalue()


def _saved(figure: Figure, **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, **options)
    return file.getvalue()


def _pack(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 9)).decode()
