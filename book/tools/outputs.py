"""What the built book takes from the notebooks' other forms: phone layouts and downloads."""

import hashlib
import re
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from book.tools.edition import readers_edition
from book.tools.figures import figure_outputs, stored
from book.tools.sources import read_chapter, read_chapters
from cpc._files import atomic_writer

# A notebook's figure, or one frame of an explorer.
_IMAGE = re.compile(r'<img [^>]*src="(?:\.\./_images/\w{64}\.png|data:image/webp)[^>]*>')


def add_phone_layouts(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    if context.get("page_source_suffix") != ".ipynb":
        return
    layouts = []
    for _, output in figure_outputs(read_chapter(Path(app.env.doc2path(page)))):
        n_images = len(_IMAGE.findall(output.data.get("text/html", ""))) or 1
        layouts += stored(output, "phone") or [None] * n_images

    def with_layout(image: re.Match[str]) -> str:
        if (content := layouts.pop(0)) is None:  # redrawn outside `make notebooks`
            return image[0]
        suffix = "webp" if "image/webp" in image[0] else "svg"
        name = f"_images/{hashlib.sha256(content).hexdigest()[:16]}.{suffix}"
        with atomic_writer(Path(app.outdir, name)) as file:
            file.write(content)
        source = f'<source media="(max-width: 600px)" srcset="../{name}">'
        return f"<picture>{source}{image[0]}</picture>"

    context["body"] = _IMAGE.sub(with_layout, context["body"])


def replace_downloads(app: Sphinx, error: Exception | None) -> None:
    """The download button links to a page's source, which Sphinx has just copied."""
    if error is None and app.builder.format == "html":
        for name, content in readers_edition(read_chapters()).items():
            with atomic_writer(Path(app.outdir, "_sources", "notebooks", name)) as file:
                file.write(content)
