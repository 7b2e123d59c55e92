"""Keeping the notebooks small: pictures get a palette, and the figures' other forms a file.

Saving from Jupyter cannot lose a file that lies beside the notebook. The forms are filed under the
digest of the picture that they were drawn with, so none is ever shown in place of another.
"""

import base64
import hashlib
import io
import re
import tarfile
import zlib
from pathlib import Path

import numpy as np
from nbformat import NotebookNode
from PIL import Image, ImageChops

from book.tools.figures import FORMS, figure_outputs, stored
from cpc._files import atomic_writer

_FRAME = re.compile(r"(?<=data:image/webp;base64,)[\w+/=]+")
_OPENING_FRAME = re.compile(r'base64,([\w+/=]+)" style="display: block')
_UNSEEN = 24  # of 255: the most that a palette may change any pixel
_EXACT = 32  # the commonest colours are kept as they are: a pale band must not turn grey
_Forms = dict[str, list[bytes]]


def shrink(output: NotebookNode) -> None:
    """Give a figure, or each frame of an explorer, a palette. That saves half or more."""
    if "image/png" in output.data:
        output.data["image/png"] = _shrunk(output.data["image/png"])
    else:
        frames = output.data["text/html"]
        output.data["text/html"] = _FRAME.sub(lambda frame: _shrunk(frame[0]), frames)


def detach_forms(notebook: NotebookNode, path: Path) -> None:
    """Move the forms that the kernel has just drawn into the chapter's archive."""
    before, files = _unpacked(path), {}
    for _, output in figure_outputs(notebook):
        digest = _digest(output)
        if FORMS in output.metadata:
            files[digest] = {form: stored(output, form) for form in ("svg", "phone", "pdf")}
            del output.metadata[FORMS]
        elif digest in before:
            files[digest] = before[digest]
    if files != before:
        _pack(files, path)


def attach_forms(notebook: NotebookNode, path: Path) -> list[str]:
    """Put each figure's forms where `figures.stored` finds them.

    Returns the names of the figures that were redrawn outside `make notebooks`. Until that is run,
    their forms are the saved picture itself.
    """
    files, redrawn = _unpacked(path), []
    for cell, output in figure_outputs(notebook):
        if FORMS in output.metadata:
            continue
        if _digest(output) not in files:
            shrink(output)
        if not (forms := files.get(_digest(output))):
            redrawn.append(cell.metadata.get("figure", "a figure without a name"))
            forms = _from_picture(output)
        output.metadata[FORMS] = {
            form: [base64.b64encode(zlib.compress(each, 0)).decode() for each in contents]
            for form, contents in forms.items()
        }
    return redrawn


def _shrunk(encoded: str) -> str:
    return base64.b64encode(_with_palette(base64.b64decode(encoded))).decode()


def _with_palette(content: bytes) -> bytes:
    original = Image.open(io.BytesIO(content))
    if original.convert("RGBA").getextrema()[3][0] < 255:  # transparent
        return content
    image, file = original.convert("RGB"), io.BytesIO()
    if original.mode == "P" or (original.format == "WEBP" and image.getcolors(256)):
        return content
    for colours in (24, 48, 96, 256 - _EXACT):
        fewer = _quantised(image, colours)
        errors = ImageChops.difference(image, fewer.convert("RGB")).getextrema()
        if max(largest for _, largest in errors) <= _UNSEEN:
            fewer.save(file, original.format, optimize=True, lossless=True)
            return file.getvalue()
    return content


def _quantised(image: Image.Image, colours: int) -> Image.Image:
    rough = image.quantize(colours, Image.Quantize.MAXCOVERAGE)
    palette, indices = rough.getpalette(), np.array(rough)
    pixels = np.asarray(image) @ [65536, 256, 1]
    for _, (red, green, blue) in sorted(image.getcolors(pixels.size))[-_EXACT:]:
        indices[pixels == 65536 * red + 256 * green + blue] = len(palette) // 3
        palette += [red, green, blue]
    result = Image.fromarray(indices)
    result.putpalette(palette)
    return result


def _archive(notebook: Path) -> Path:
    return notebook.parent / "figures" / f"{notebook.stem}.tar.xz"


def _digest(output: NotebookNode) -> str:
    shown = output.data.get("image/png") or "".join(_FRAME.findall(output.data["text/html"]))
    return hashlib.sha256(shown.strip().encode()).hexdigest()[:16]


def _pack(files: dict[str, _Forms], notebook: Path) -> None:
    with atomic_writer(_archive(notebook)) as file, tarfile.open(None, "w:xz", file) as archive:
        for digest, forms in files.items():
            for form, contents in forms.items():
                for number, content in enumerate(contents):
                    entry = tarfile.TarInfo(f"{digest}/{form}/{number}")
                    entry.size = len(content)
                    archive.addfile(entry, io.BytesIO(content))


def _unpacked(notebook: Path) -> dict[str, _Forms]:
    files = {}
    if _archive(notebook).exists():
        with tarfile.open(_archive(notebook)) as archive:
            for entry in archive:
                digest, form, _ = entry.name.split("/")
                content = archive.extractfile(entry).read()
                files.setdefault(digest, {}).setdefault(form, []).append(content)
    return files


def _from_picture(output: NotebookNode) -> _Forms:
    encoded = output.data.get("image/png") or _OPENING_FRAME.search(output.data["text/html"])[1]
    image, pdf = Image.open(io.BytesIO(base64.b64decode(encoded))), io.BytesIO()
    image.convert("RGB").save(pdf, "pdf", resolution=110, quality=95, creationDate="", modDate="")
    size = f'width="{image.width}" height="{image.height}"'
    address = f"data:image/{image.format.lower()};base64,{encoded.strip()}"
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size}><image {size} href="{address}"/></svg>'
    return {"svg": [svg.encode()], "pdf": [pdf.getvalue()]}
