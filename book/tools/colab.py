"""Write the chapters for Colab.

Their first code installs the package from the repository, so they are made on publishing.
"""

import argparse
from collections.abc import Mapping
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from book.tools.edition import readers_edition
from book.tools.folder import update_folder
from book.tools.hosting import Repository, find_repository
from book.tools.sources import read_chapters


def colab_edition(chapters: Mapping[str, NotebookNode], repository: Repository) -> dict[str, bytes]:
    # Without the extra: Colab has all of it, and does not survive a new ipykernel.
    install = new_code_cell(f'%pip install --quiet "{repository.pip_url}"', id="install")
    return readers_edition(chapters, install=install, link=repository.colab_url)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("destination", type=Path)
    destination = parser.parse_args().destination
    repository = find_repository()
    if repository is None:
        parser.error("GITHUB_REPOSITORY is not set; set it to the repository's owner/name")
    for note in update_folder(destination, colab_edition(read_chapters(), repository)):
        print(note)


if __name__ == "__main__":
    main()
