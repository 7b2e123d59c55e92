"""What the built book takes from the notebooks' other forms: phone layouts and downloads."""

import hashlib
import re
from pathlib import Path
from typing import Any

import nbformat
from sphinx.application import Sphinx

from book.tools.edition import readers_edition
from book.tools.figures import figure_outputs, stored
from book.tools.sources import read_chapters
from cpc._files import atomic_writer

# A notebook's figure, or one frame of an explorer.
_IMAGE = re.compile(r'<img [^>]*src="(?:\.\./_images/\w{64}\.png|data:image/webp)[^>]*>')


def add_phone_layouts(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    if context.get("page_source_suffix") != ".ipynb":
        return
    notebook = nbformat.read(app.env.doc2path(page), 4)
    layouts = [file for _, output in figure_outputs(notebook) for file in stored(output, "phone")]
    if len(layouts) != len(_IMAGE.findall(context["body"])):
        return  # saved from Jupyter, and not by `make notebooks`; the tests say so

    def with_layout(image: re.Match[str]) -> str:
        content = layouts.pop(0)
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
