"""What the built book takes from the notebooks' other forms: phone layouts and downloads."""

import hashlib
import io
import re
from pathlib import Path
from typing import Any

from PIL import Image
from sphinx.application import Sphinx

from book.tools.edition import readers_edition
from book.tools.figures import figure_outputs, stored
from book.tools.sources import ROOT, read_chapter, read_chapters
from cpc._files import atomic_writer

# A notebook's figure, or one frame of an explorer.
_IMAGE = re.compile(r'<img [^>]*src="(?:\.\./_images/\w{64}\.png|data:image/webp)[^>]*>')
_WELCOME_IMAGE = re.compile(r'<img [^>]*src="\.\./_images/quickstart\.png"[^>]*>')
_CAPTION = 0.045  # the share of the welcome figure's height that lies above its panels


def add_phone_layouts(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    if page == "book/welcome":
        stacked = _stacked(Image.open(ROOT / "book" / "_static" / "quickstart.png"))
        context["body"] = _WELCOME_IMAGE.sub(
            lambda image: _picture(app, image[0], stacked, "png"), context["body"]
        )
    if context.get("page_source_suffix") != ".ipynb":
        return
    layouts = []
    for _, output in figure_outputs(read_chapter(Path(app.env.doc2path(page)))):
        n_images = len(_IMAGE.findall(output.data.get("text/html", ""))) or 1
        layouts += stored(output, "phone") or [None] * n_images

    def with_layout(image: re.Match[str]) -> str:
        if (content := layouts.pop(0)) is None:  # redrawn outside `make notebooks`
            return image[0]
        return _picture(app, image[0], content, "webp" if "image/webp" in image[0] else "svg")

    context["body"] = _IMAGE.sub(with_layout, context["body"])


def _picture(app: Sphinx, image: str, for_phones: bytes, suffix: str) -> str:
    name = f"_images/{hashlib.sha256(for_phones).hexdigest()[:16]}.{suffix}"
    with atomic_writer(Path(app.outdir, name)) as file:
        file.write(for_phones)
    return f'<picture><source media="(max-width: 600px)" srcset="../{name}">{image}</picture>'


def _stacked(figure: Image.Image) -> bytes:
    """A figure of two panels under a caption, with the right panel moved below the left."""
    half, height, top = figure.width // 2, figure.height, round(_CAPTION * figure.height)
    stacked, file = Image.new("RGB", (half, 2 * height - top)), io.BytesIO()
    stacked.paste(figure.crop((half // 2, 0, half // 2 + half, top)))
    stacked.paste(figure.crop((0, top, half, height)), (0, top))
    stacked.paste(figure.crop((half, top, 2 * half, height)), (0, height))
    stacked.save(file, "png")
    return file.getvalue()


def replace_downloads(app: Sphinx, error: Exception | None) -> None:
    """The download button links to a page's source, which Sphinx has just copied."""
    if error is None and app.builder.format == "html":
        for name, content in readers_edition(read_chapters()).items():
            with atomic_writer(Path(app.outdir, "_sources", "notebooks", name)) as file:
                file.write(content)
