"""Write the teaching kit: slides, figures, a marking scheme, and a folder and zip for students."""

import argparse
import io
import os
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import torch
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell
from scipy.special import softmax

import cpc
from book.tools.citations import references, roles_to_links
from book.tools.edition import readers_edition
from book.tools.figures import description, figure_outputs, frames, picture, stored
from book.tools.folder import update_folder
from book.tools.plain_markdown import plain_markdown
from book.tools.slides import lecture
from book.tools.sources import KIT, ROOT, read_chapters

_INSTALL = "*If `import cpc` fails below, follow `INSTALL.md`, which came with this notebook.*"


def teaching_kit(chapters: Mapping[str, NotebookNode]) -> dict[str, bytes]:
    """The content of each file, by its path."""
    figures, students = figure_files(chapters), student_files(chapters)
    scheme = b"# Marking scheme for the project\n\n" + (KIT / "marking-scheme.md").read_bytes()
    return {
        "README.md": (KIT / "README.md").read_bytes(),
        "lecture.pptx": _without_dates(lecture(chapters)),
        "marking-scheme.md": scheme,
        "students.zip": _zipped({f"calibration/{name}": each for name, each in students.items()}),
        **{f"students/{name}": content for name, content in students.items()},
        **{f"figures/{name}": content for name, content in figures.items()},
    }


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
    notebooks = readers_edition(chapters, for_students=True, install=install)
    # The package is on no index, so it comes along.
    package = [ROOT / name for name in ("pyproject.toml", "LICENSE")]
    package += sorted(p for p in ROOT.glob("cpc/**/*") if p.is_file() and p.suffix != ".pyc")
    return {
        "INSTALL.md": (KIT / "INSTALL.md").read_bytes(),
        "package/README.md": b"The package `cpc`. To install it, follow `../INSTALL.md`.\n",
        "glossary.md": _glossary(),
        "predictions.csv": _sample_predictions(),
        **{f"notebooks/{name}": content for name, content in notebooks.items()},
        **{f"package/{path.relative_to(ROOT).as_posix()}": path.read_bytes() for path in package},
    }


def _glossary() -> bytes:
    text = roles_to_links((ROOT / "book" / "notation.md").read_text("utf-8"))
    text = re.sub(r"```\{index\}.*?```\n\n", "", text, flags=re.DOTALL)
    cited = "".join(f"- {line}\n" for line in references(text))
    plain = plain_markdown(text, {}, link=lambda name: f"notebooks/{name}")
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


def _without_dates(archive: bytes) -> bytes:
    """The same slides must give the same bytes, or they would count as a new version."""
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        return _zipped({name: files.read(name) for name in files.namelist()})


def _zipped(files: Mapping[str, bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("destination", type=Path)
    destination = parser.parse_args().destination
    try:
        kit = teaching_kit(read_chapters())
    except ValueError as error:
        parser.error(str(error))
    notes = update_folder(destination, kit)
    if any(f"{destination / 'students'}{os.sep}" in note for note in notes):
        notes.append(
            "students.zip has none of your changes; to pass them on, zip students yourself"
        )
    for note in notes:
        print(note)
    print(f"The kit is in {destination}; start with its README.md. Hand out students.zip.")


if __name__ == "__main__":
    main()
