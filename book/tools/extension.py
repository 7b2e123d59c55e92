"""The Sphinx extension: what _config.yml cannot say."""

import pkgutil
from dataclasses import dataclass, field
from typing import Any

import nbformat
from docutils import nodes
from sphinx.addnodes import index, pending_xref
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinxcontrib.bibtex.plugin import register_plugin
from sphinxcontrib.bibtex.style.referencing import BracketStyle
from sphinxcontrib.bibtex.style.referencing.author_year import AuthorYearReferenceStyle

from book.tools.citations import BIBLIOGRAPHY, links_to_roles
from book.tools.equations import add_wide_forms
from book.tools.exercises import for_the_page
from book.tools.hosting import COLAB, find_repository
from book.tools.name_links import link_names
from book.tools.outputs import add_phone_layouts, replace_downloads


def _round_brackets() -> BracketStyle:
    return BracketStyle(left="(", right=")", sep="; ", sep2="; ", last_sep="; ")


@dataclass
class _CitationStyle(AuthorYearReferenceStyle):
    bracket_parenthetical: BracketStyle = field(default_factory=_round_brackets)
    bracket_textual: BracketStyle = field(default_factory=_round_brackets)


def _configure(app: Sphinx, config: Config) -> None:
    config.bibtex_bibfiles = [str(BIBLIOGRAPHY)]
    if repository := find_repository():
        config.html_theme_options.update(
            repository_url=repository.url,
            repository_branch=repository.branch,
            repository_provider="github",
            use_repository_button=True,
            use_source_button=True,
            use_issues_button=True,
            launch_buttons={"colab_url": COLAB},
        )


def _restore_citations(app: Sphinx, page: str, source: list[str]) -> None:
    source[0] = links_to_roles(source[0])


def _complete_exercises(app: Sphinx, page: str, source: list[str]) -> None:
    if str(app.env.doc2path(page)).endswith(".ipynb"):
        chapter = nbformat.reads(source[0], 4)
        for_the_page(chapter)
        source[0] = nbformat.writes(chapter)


def _keep_colons(
    app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]
) -> None:
    # Napoleon takes whatever precedes the first colon in an attribute's docstring for its type.
    if kind in ("attribute", "data", "property") and lines and lines[0]:
        lines[0] = f": {lines[0]}"


def _accept_foreign_name(
    app: Sphinx, env: object, node: pending_xref, text: nodes.Element
) -> nodes.Element | None:
    """Leave a name from Python or another library unlinked, provided that it exists.

    Intersphinx would need the network. A broken reference to a name of ours remains an error.
    """
    if node.get("refdomain") != "py":
        return None
    name = node["reftarget"]
    if name.startswith("cpc."):
        return None
    try:
        pkgutil.resolve_name(name if "." in name else f"builtins.{name}")
    except (AttributeError, ImportError, ValueError):
        return None
    return text


def _point_aliases_at_terms(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Search then shows a term's definition for its other names too, and not an empty anchor."""
    for aliases in doctree.findall(index) if page == "book/notation" else []:
        term = aliases.next_node(nodes.section, ascend=True)["ids"][0]
        aliases["entries"] = [(*entry[:2], term, *entry[3:]) for entry in aliases["entries"]]


def _adjust_page(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    # Jupyter Book always loads Thebe, which we do not use, and declares its constants twice.
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body', '')}".lower()
    ]
    # The theme would open the chapter itself in Colab, where its imports fail.
    repository = find_repository()
    for group in context.get("header_buttons", []):
        for button in group.get("buttons", []):
            if repository and button.get("url", "").startswith(COLAB):
                button["url"] = repository.colab_url(button["url"].rpartition("/")[2])


def setup(app: Sphinx) -> dict[str, bool]:
    register_plugin("sphinxcontrib.bibtex.style.referencing", "round_author_year", _CitationStyle)
    app.connect("config-inited", _configure, priority=100)
    app.connect("source-read", _restore_citations)
    app.connect("source-read", _complete_exercises)
    app.connect("autodoc-process-docstring", _keep_colons, priority=100)
    app.connect("missing-reference", _accept_foreign_name, priority=900)
    app.connect("doctree-resolved", add_wide_forms)
    app.connect("doctree-resolved", _point_aliases_at_terms)
    app.connect("html-page-context", _adjust_page, priority=900)
    app.connect("html-page-context", link_names)
    app.connect("html-page-context", add_phone_layouts)
    app.connect("build-finished", replace_downloads)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
