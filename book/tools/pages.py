"""A sheet in two forms: Markdown to edit, and a web page to print that needs no other file."""

import html
import re
from collections.abc import Iterable

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from book.tools.sources import KIT

_PAGE = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
{body}</html>
"""


def page_files(path: str, blocks: Iterable[str]) -> dict[str, bytes]:
    """``blocks`` are Markdown, and begin with the title."""
    text = "\n\n".join(block.strip() for block in blocks) + "\n"
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    page = _PAGE.format(
        title=html.escape(text.partition("\n")[0].removeprefix("# ")),
        style=(KIT / "sheet.css").read_text("utf-8"),
        body=markdown.use(dollarmath_plugin, renderer=_as_mathml).render(text),
    )
    return {f"{path}.md": text.encode(), f"{path}.html": page.encode()}


def _as_mathml(latex: str, options: dict[str, bool]) -> str:
    # The converter knows this environment only by its other name.
    latex = latex.replace("{aligned}", "{align*}")
    latex = re.sub(r"\\(ln|cosh|tanh)\b", r"\\,\g<0>\\,", latex)  # a browser leaves no space here
    return convert(latex, display="block" if options["display_mode"] else "inline")
