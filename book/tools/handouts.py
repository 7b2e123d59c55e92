"""Write the teaching kit: slides, labs, problem sheets, figures, and a zip for students."""

import argparse
import fnmatch
import os
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import torch
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell
from scipy.special import softmax

import cpc
from book.tools.archives import without_dates, zipped
from book.tools.built_book import PAGES, book_files, build_book, offer_download
from book.tools.citations import references, roles_to_links
from book.tools.edition import readers_edition
from book.tools.exercises import otter_tests
from book.tools.figures import description, figure_outputs, frames, picture, stored
from book.tools.folder import update_folder
from book.tools.lab_sheets import lab_sheets
from book.tools.lectures import read_lectures
from book.tools.pages import page_files
from book.tools.plain_markdown import plain_markdown, section_anchors
from book.tools.problems import write_problems
from book.tools.slides import deck
from book.tools.sources import KIT, ROOT, read_chapters

_INSTALL = "*If `import cpc` fails below, follow `INSTALL.md`, which came with this notebook.*"


def teaching_kit(
    chapters: Mapping[str, NotebookNode], book: Mapping[str, bytes]
) -> dict[str, bytes]:
    """The content of each file that may be public, by its path. ``book`` is the built book."""
    decks = {name: without_dates(deck(each, chapters)) for name, each in read_lectures().items()}
    labs, project = lab_sheets(chapters), project_brief()
    students = student_files(chapters) | _within("book", book)
    students["project.html"] = project["project.html"]
    students |= {
        f"labs/{Path(name).name}": labs[name] for name in fnmatch.filter(labs, "*/lab-?.html")
    }
    return {
        "README.md": (KIT / "README.md").read_bytes(),
        "students.zip": zipped(students, "calibration"),
        **decks,
        **labs,
        **project,
        **_within("students", students),
        **_within("autograder", otter_tests(chapters)),
        **_within("figures", figure_files(chapters)),
    }


def project_brief() -> dict[str, bytes]:
    brief, marks = ((KIT / name).read_text("utf-8") for name in ("project.md", "marking-scheme.md"))
    return page_files("project", [brief, "## Marks", marks])


def _within(folder: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {f"{folder}/{name}": content for name, content in files.items()}


def figure_files(chapters: Mapping[str, NotebookNode]) -> dict[str, bytes]:
    files, index = {}, ["# Figures"]
    for stem, chapter in chapters.items():
        drawn = [(cell, out) for cell, out in figure_outputs(chapter) if stored(out, "svg")]
        if [cell for cell, _ in drawn] != [c for c in chapter.cells if "figure" in c.metadata]:
            raise ValueError(
                f"notebooks/{stem}.ipynb has lost a figure, or its name; undo the edit, or run "
                f"`make notebooks NOTEBOOKS=notebooks/{stem}.ipynb`"
            )
        index += [f"\n## {stem}\n"] * bool(drawn)
        for cell, output in drawn:
            path = f"{stem}/{cell.metadata.figure}"
            files |= {f"{path}.{form}": stored(output, form)[0] for form in ("svg", "pdf")}
            files[f"{path}.png"] = picture(output)
            files |= {f"{path}/{setting}.png": png for setting, png in frames(output)}
            index.append(f"- [{cell.metadata.figure}]({path}.svg): {description(cell, output)}")
    return files | {"index.md": "\n".join([*index, ""]).encode()}


def student_files(chapters: Mapping[str, NotebookNode]) -> dict[str, bytes]:
    install = new_markdown_cell(_INSTALL, id="install")
    notebooks = readers_edition(chapters, for_students=True, install=install, pages="../book/")
    # The package is on no index, so it comes along.
    package = [ROOT / name for name in ("pyproject.toml", "LICENSE")]
    package += sorted(p for p in ROOT.glob("cpc/**/*") if p.is_file() and p.suffix != ".pyc")
    return {
        "README.md": (KIT / "students.md").read_bytes(),
        "INSTALL.md": (KIT / "INSTALL.md").read_bytes(),
        "package/README.md": b"The package `cpc`. To install it, follow `../INSTALL.md`.\n",
        "glossary.md": _glossary(chapters),
        "predictions.csv": _sample_predictions(),
        **{f"notebooks/{name}": content for name, content in notebooks.items()},
        **{f"package/{path.relative_to(ROOT).as_posix()}": path.read_bytes() for path in package},
    }


def _glossary(chapters: Mapping[str, NotebookNode]) -> bytes:
    text = roles_to_links((ROOT / "book" / "notation.md").read_text("utf-8"))
    text = re.sub(r"```\{index\}.*?```\n\n", "", text, flags=re.DOTALL)
    cited = "".join(f"- {line}\n" for line in references(text))
    plain = plain_markdown(
        text,
        {},
        link=lambda name: f"notebooks/{name}",
        pages="book/book/",
        sections=section_anchors(chapters),
    )
    return f"{plain}\n\n## References\n\n{cited}".encode()


def _sample_predictions() -> bytes:
    """The overconfident network of chapter 1, on its test rows."""
    split = cpc.datasets.load("letter").split(n_train=500, n_val=1000, seed=0)
    torch.manual_seed(0)
    network = cpc.models.mlp(n_features=16, n_classes=26)
    recipe = cpc.lab.Recipe(epochs=50, epoch_steps=20, batch_size=128)
    cpc.lab.train(network, torch.nn.CrossEntropyLoss(), split, recipe=recipe, device="cpu")
    probs = softmax(cpc.lab.predict(network, split.test_x).astype(float), axis=1)
    table = pd.DataFrame(probs, columns=split.classes)
    table.insert(0, "label", table.columns[split.test_y])
    return table.to_csv(index=False, float_format="%.6g").encode()


def write_kit(destination: Path, pages: Path | None, seed: str | None) -> list[str]:
    """Write the kit, offer it in the built book at ``pages``, and return what to tell the user."""
    if destination.resolve().is_relative_to((pages or PAGES).resolve()):
        raise ValueError(
            f"{destination} is inside the book, which would publish the problems' keys"
        )
    # The sheets are written apart from the kit, so that no archive of it can hold them.
    about_problems = write_problems(destination / "problems", seed)
    pages = pages or build_book()
    kit = teaching_kit(read_chapters(), book_files(pages))
    notes = update_folder(destination, kit)
    if any(f"{destination / 'students'}{os.sep}" in note for note in notes):
        notes.append(
            "students.zip has none of your changes; to pass them on, zip students yourself"
        )
    download = {name: each for name, each in kit.items() if not name.startswith("students/")}
    offer_download(pages, zipped(download, "teaching-kit"))
    closing = f"The kit is in {destination}; start with its README.md. Hand out students.zip."
    return [*notes, *about_problems, closing]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("destination", type=Path)
    parser.add_argument("--seed", help="a secret phrase for the problem sheets' numbers")
    parser.add_argument("--book", type=Path, help="the built book; by default it is built first")
    arguments = parser.parse_args()
    try:
        print(*write_kit(arguments.destination, arguments.book, arguments.seed), sep="\n")
    except (ValueError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
