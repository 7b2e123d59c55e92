"""The built book: the students' copy of it, and the kit that it offers as a download."""

import fnmatch
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from book.tools.sources import ROOT
from cpc._files import atomic_writer

PAGES = ROOT / "_build" / "html"
DOWNLOAD = "teaching-kit.zip"
_GUIDE = "book/teaching.html"
# The guide leaves this empty, so that it has a link only where there is a file.
_OFFER = re.compile(rb'(<p id="kit-download">).*?(</p>)')
# No page loads these: source maps, and the other builds of MathJax.
_UNUSED = re.compile(r"\.map$|^_static/mathjax/(?!tex-chtml\.js)[^/]+\.js$")
# JupyterLab shows a linked page without its style sheets. What they undo is for that view alone.
_MENUS = (
    ":where(.skip-link, #pst-back-to-top, .bd-sidebar, .bd-header-article, #jb-print-docs-body)"
)
_UNDO = f"\n{_MENUS} {{ display: revert; }}\n#unstyled {{ display: none; }}\n"
_UNSTYLED = (
    '<p id="unstyled"><strong>For this page\'s layout, figures and mathematics, open '
    "<code>book/{name}</code> from your file manager, and not in JupyterLab.</strong></p>"
)


def build_book() -> Path:
    """As `make book` does. Returns the folder of its pages."""
    program = shutil.which("jupyter-book", path=sysconfig.get_path("scripts")) or "jupyter-book"
    options = ["--all", "--warningiserror", "--nitpick", "--keep-going", "--quiet"]
    if subprocess.run([program, "build", ROOT, *options], stdout=sys.stderr).returncode:
        raise ValueError("the book did not build, for the reasons above")
    return PAGES


def book_files(pages: Path) -> dict[str, bytes]:
    """The book in the folder ``pages``, without the kit."""
    if not (pages / _GUIDE).is_file() or not _OFFER.search((pages / _GUIDE).read_bytes()):
        raise ValueError(f"{pages} does not hold this book; leave out --book to have it built")
    paths = (path for path in sorted(pages.rglob("*")) if path.is_file())
    files = {path.relative_to(pages).as_posix(): path.read_bytes() for path in paths}
    files = {name: files[name] for name in files if name != DOWNLOAD and not _UNUSED.search(name)}
    files[_GUIDE] = _OFFER.sub(rb"\1\2", files[_GUIDE])
    files["_static/book.css"] += _UNDO.encode()
    return files | {
        name: _for_jupyterlab(name, files[name]) for name in fnmatch.filter(files, "*/*.html")
    }


def _for_jupyterlab(name: str, page: bytes) -> bytes:
    page = page.replace(
        b"<head>", f"<head><style>{_MENUS} {{ display: none; }}</style>".encode(), 1
    )
    return re.sub(rb"<body[^>]*>", rb"\g<0>" + _UNSTYLED.format(name=name).encode(), page, count=1)


def offer_download(pages: Path, kit: bytes) -> None:
    link = f'<a href="../{DOWNLOAD}" download>Download the teaching kit</a>'
    offer = rf"\1<strong>{link}</strong> (zip, {len(kit) / 1e6:.0f} MB).\2"
    guide = _OFFER.sub(offer.encode(), (pages / _GUIDE).read_bytes())
    for name, content in {DOWNLOAD: kit, _GUIDE: guide}.items():
        with atomic_writer(pages / name) as file:
            file.write(content)
