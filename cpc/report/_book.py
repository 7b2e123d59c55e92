"""Where the book's chapters can be read, if this copy of the package knows."""

import json
import os
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

CHAPTERS = {
    12: "12-checking-your-own-model",
    13: "13-repairing-a-model",
    14: "14-decisions",
    15: "15-language-models",
}
_CHECKOUT = Path(__file__).resolve().parents[2]


def chapter_addresses() -> dict[int, str]:
    """The address of each chapter that a report may name, or nothing."""
    source = _own_workflow() or _installed_from()
    return {n: f"{source}/notebooks/{name}.ipynb" for n, name in CHAPTERS.items() if source}


def _own_workflow() -> str | None:
    """The repository that GitHub Actions names, if it is the book's and not a user's project."""
    name, workspace = os.environ.get("GITHUB_REPOSITORY"), os.environ.get("GITHUB_WORKSPACE")
    is_book = (_CHECKOUT / "notebooks" / f"{CHAPTERS[12]}.ipynb").exists()
    if not (name and is_book and Path(workspace or _CHECKOUT).resolve() == _CHECKOUT):
        return None
    server = os.environ.get("GITHUB_SERVER_URL", "https://github.com")
    return f"{server}/{name}/blob/{os.environ.get('GITHUB_REF_NAME', 'main')}"


def _installed_from() -> str | None:
    """The commit on GitHub that pip recorded, after ``pip install git+https://...``."""
    with suppress(PackageNotFoundError, KeyError):
        origin = json.loads(distribution("cpc-calibration").read_text("direct_url.json") or "{}")
        if found := re.fullmatch(r"(https://github\.com/.+?)(\.git)?/?", origin["url"]):
            return f"{found[1]}/blob/{origin['vcs_info']['commit_id']}"
    return None
