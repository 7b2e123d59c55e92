"""Write copies of the chapters to work in. Those that you have changed are kept."""

import argparse
from pathlib import Path

import nbformat
from nbformat.sign import NotebookNotary

from book.tools.edition import readers_edition
from book.tools.folder import update_folder
from book.tools.sources import read_chapters


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("destination", type=Path)
    destination = parser.parse_args().destination
    notebooks = readers_edition(read_chapters())
    for note in update_folder(destination, notebooks):
        print(note)
    print(f"Your copies are in {destination}. Delete one to get the book's version again.")
    # JupyterLab moves the saved frames of an explorer only in a notebook that it trusts.
    notary = NotebookNotary()
    for content in notebooks.values():
        notary.sign(nbformat.reads(content.decode(), 4))


if __name__ == "__main__":
    main()
