"""Execute notebooks in place, and save them small and free of what changes from run to run."""

import argparse
import copy
import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from book.tools.citations import roles_to_links
from book.tools.figures import FORMS, figure_outputs
from book.tools.pictures import detach_forms, shrink
from book.tools.sources import ROOT
from cpc._files import write_text

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def tidy(notebook: NotebookNode) -> NotebookNode:
    """Return a copy with nothing that changes from run to run, or that died with the kernel."""
    notebook = copy.deepcopy(notebook)
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        if cell.cell_type == "markdown":
            cell.source = roles_to_links(cell.source)
        for output in cell.get("outputs", []):
            # Its model died with the kernel: JupyterLab would show an error instead of the text.
            output.get("data", {}).pop(_WIDGET_VIEW, None)
            if FORMS in output.get("data", {}):
                output.metadata[FORMS] = output.data.pop(FORMS)
    for _, output in figure_outputs(notebook):
        shrink(output)
    return notebook


def update(path: Path, *, execute: bool = True) -> None:
    """Rewrite one notebook. If a cell fails, the file stays as it was."""
    notebook = tidy(nbformat.read(path, as_version=4))  # a bad citation fails before the long run
    if execute:
        NotebookClient(
            notebook,
            kernel_name="python3",
            coalesce_streams=True,
            extra_arguments=[
                "--IPKernelApp.extra_extensions=book.tools.figures",
                "--IPKernelApp.capture_fd_output=False",  # the loss says there that it compiles
            ],
            resources={"metadata": {"path": str(path.parent)}},
        ).execute(env=os.environ | {"PYTHONPATH": str(ROOT)})
        notebook = tidy(notebook)
    detach_forms(notebook, path)
    write_text(path, nbformat.writes(notebook) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="+", type=Path)
    parser.add_argument(
        "--keep-outputs", action="store_true", help="only tidy, after a save from Jupyter"
    )
    arguments = parser.parse_args()
    for path in arguments.notebooks:
        print(path, flush=True)
        try:
            update(path, execute=not arguments.keep_outputs)
        except (CellExecutionError, OSError, ValueError) as error:
            sys.exit(f"{path} is unchanged: {error}")


if __name__ == "__main__":
    main()
