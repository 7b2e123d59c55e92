"""The glossary and "What replicates" link to chapters, which must hold what they promise."""

import functools
import re
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
CHAPTER_LINK = re.compile(r"\]\((?:\.\./notebooks/)?(\d\d-[\w-]+)\.ipynb(?:#([\w-]+))?\)")
FIGURE = re.compile(r"\d+\.\d+ ± \d+\.\d+|\d+\.\d+|\d+(?=%)")


@functools.cache
def cells(name):
    return nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4).cells


def outputs(name, *kinds):
    visible = (c for c in cells(name) if "remove-cell" not in c.metadata.get("tags", []))
    found = [output for cell in visible for output in cell.get("outputs", [])]
    data = [output.get("data") or {"stream": output.text} for output in found]
    return [each[kind] for each in data for kind in kinds if kind in each]


def prose(name):
    return "\n".join(cell.source for cell in cells(name) if cell.cell_type == "markdown")


def sections(name):
    headings = re.findall(r"^#{2,3} (.+)", prose(name), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


GLOSSARY = (ROOT / "book" / "notation.md").read_text("utf-8")
CLAIMS = re.split(r"(?m)^- ", "\n".join(outputs("what-replicates", "text/markdown")))[1:]


@pytest.mark.parametrize("text", [GLOSSARY, "".join(CLAIMS)], ids=["glossary", "what replicates"])
def test_links_open_a_section_that_exists(text):
    links = CHAPTER_LINK.findall(text)
    assert len(links) > 20
    assert [(name, anchor) for name, anchor in links if anchor not in sections(name)] == []


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim[1:50])
def test_a_verdict_quotes_only_figures_that_its_chapters_show(claim):
    shown = " ".join(
        text
        for name, _ in CHAPTER_LINK.findall(claim)
        for text in [prose(name), *outputs(name, "stream", "text/html")]
    )
    quoted = FIGURE.findall(claim.partition("\n")[2])
    missing = [f for f in quoted if not re.search(rf"(?<![\d.]){re.escape(f)}(?!\d)", shown)]
    assert missing == []
