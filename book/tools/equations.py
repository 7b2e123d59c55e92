"""A chapter breaks its long equations for a phone. Where there is room, they are joined again."""

import re

from docutils import nodes
from sphinx.application import Sphinx

_DISPLAY = re.compile(r"(?<=\$\$\n)\\begin\{aligned\}.*?\\end\{aligned\}(?=\n\$\$)", re.DOTALL)
_CONTINUATION = re.compile(r"\\\\\s*&( *\\quad)?( *\\times)?")


def lines_of(display: str) -> list[str]:
    """LaTeX for each equation of a display, on one line."""
    display = re.sub(r"\\(begin|end)\{aligned\}|\{\}", "", display)
    display = re.sub(r"\\\\\s*&(?=\\text)", r"\\quad ", display)
    joined = _CONTINUATION.sub(" ", display).replace("&", "")
    return [" ".join(line.split()) for line in joined.split(r"\\")]


def joined(display: str) -> str:
    """One equation that was broken once, on one line. A longer derivation keeps its steps."""
    lines = lines_of(display)
    return lines[0] if len(lines) == 1 and display.count(r"\\") == 1 else display


def join_displays(markdown: str) -> str:
    return _DISPLAY.sub(lambda match: joined(match[0]), markdown)


def add_wide_forms(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """The style sheet shows whichever form fits the screen."""
    for broken in list(doctree.findall(nodes.math_block)):
        if (latex := joined(broken.astext())) != broken.astext() and not broken.get("number"):
            wide = broken.deepcopy()
            wide[:] = [nodes.Text(latex)]
            wide["classes"].append("cpc-wide")
            broken["classes"].append("cpc-narrow")
            broken.parent.insert(broken.parent.index(broken), wide)
