"""A chapter's MyST as the plain Markdown that JupyterLab, VS Code and Colab all show."""

import re
from collections.abc import Callable, Iterable, Mapping

from myst_parser.mdit_to_docutils.base import default_slugify
from nbformat import NotebookNode

_DIRECTIVE = re.compile(
    r"^(?P<fence>`{3,}|:{3,})\{(?P<name>[\w:-]+)\} *(?P<argument>.*)\n"
    r"(?P<options>(?::[\w-]+:.*\n)*)(?P<body>(?:.*\n)*?)(?P=fence) *$",
    re.MULTILINE,
)
_REFERENCE = re.compile(r"\{ref\}`(?P<label>[^`]+)`")
_EXERCISE_LABEL = re.compile(r"\{exercise(?:-start)?\}.*\n(?::.*\n)*?:label: *(ex-(\d+)-\S+)")
_LOCAL_LINK = re.compile(
    r"(?<!!)\[(?P<text>[^\[\]]*)\]"
    r"\((?!https?:)(?P<file>[\w./-]+\.(?:md|ipynb))(?P<anchor>#[\w-]+)?"
    r"(?P<title> \"[^\"]*\")?\)"
)


def exercise_names(chapters: Iterable[str]) -> dict[str, str]:
    """What the built book calls each exercise, by its label, from the prose of each chapter."""
    return {
        label: f"Exercise {int(chapter)}.{number}"
        for prose in chapters
        for number, (label, chapter) in enumerate(_EXERCISE_LABEL.findall(prose), start=1)
    }


def section_anchors(chapters: Mapping[str, NotebookNode]) -> dict[str, str]:
    """JupyterLab's anchor for each section, by the address that a chapter or page links to."""
    return {
        f"{stem}.ipynb#{default_slugify(heading)}": _anchor(heading)
        for stem, chapter in chapters.items()
        for cell in chapter.cells
        if cell.cell_type == "markdown"
        for heading in re.findall(r"^##+ (.*)", cell.source.replace("`", ""), re.MULTILINE)
    }


def _anchor(heading: str) -> str:
    return "#" + heading.replace(" ", "-").replace("(", "%28").replace(")", "%29")


def plain_markdown(
    text: str,
    exercises: Mapping[str, str],
    link: Callable[[str], str],
    *,
    pages: str | None = None,
    references: str = "References",
    sections: Mapping[str, str] | None = None,
) -> str:
    """``link`` gives another chapter's address from its file name, and ``sections`` its anchors.

    Citations lead to the heading ``references`` in the same notebook. Links to the book's other
    pages lead into the built book at the address ``pages``, or become text if there is none.
    """

    def relink(match: re.Match[str]) -> str:
        name, anchor = match["file"].rpartition("/")[2], match["anchor"] or ""
        if name == "bibliography.md":
            return f"[{match['text']}]({_anchor(references)}{match['title'] or ''})"
        if name.endswith(".ipynb"):
            return f"[{match['text']}]({link(name)}{(sections or {}).get(name + anchor, '')})"
        page = match["file"].removeprefix("../").removesuffix(".md")
        return f"[{match['text']}]({pages}{page}.html{anchor})" if pages else match["text"]

    text = _REFERENCE.sub(lambda m: exercises[m["label"]], _plain_directives(text, exercises))
    return _LOCAL_LINK.sub(relink, text).strip()


def _plain_directives(text: str, exercises: Mapping[str, str]) -> str:
    def replace(match: re.Match[str]) -> str:
        name, title = match["name"], match["argument"].strip()
        body = _plain_directives(match["body"], exercises).strip()
        if name == "exercise":
            number = exercises[_EXERCISE_LABEL.search(match[0])[1]]
            return f"**{number}{f' ({title})' if title else ''}**\n\n{body}\n"
        if name == "solution-end":
            return "</details>"
        if name in ("solution", "solution-start", "dropdown"):
            title = title if name == "dropdown" else f"Solution to {exercises[title]}"
            opening = f"<details><summary><b>{title}</b></summary>\n"
            return opening if name == "solution-start" else f"{opening}\n{body}\n\n</details>"
        quoted = f"**{title or name.capitalize()}**\n\n{body}"
        return "".join(f"> {line}".rstrip() + "\n" for line in quoted.splitlines())

    return _DIRECTIVE.sub(replace, text)
