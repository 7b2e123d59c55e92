"""Write a problem sheet and its key for each week, with numbers that come from a secret seed."""

import argparse
import hashlib
import secrets
import string
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import yaml

from book.tools import problem_numbers
from book.tools.folder import update_folder
from book.tools.pages import page_files
from book.tools.sources import KIT

_INSTRUCTIONS = (
    "Show your working, and keep four significant figures until the last step. You need a "
    "calculator or Python, and the book. Logarithms are natural. The marks add up to {marks}."
)
_MARKING = (
    "**Keep this key private.** Answers are in bold. Accept small differences from rounding, "
    "and follow an early slip through the later parts."
)


def write_problems(folder: Path, seed: str | None) -> list[str]:
    """Write the sheets of ``seed``, and return what to tell the lecturer.

    Each seed has a folder of its own, so a new one never replaces the key to a sheet that is out.
    With no seed, those already in ``folder`` serve again, or else a new one is drawn.
    """
    if seed is not None and not seed.strip():
        raise ValueError("the seed is empty; give a phrase, or leave it out to have one drawn")
    kept = [path.read_text("utf-8") for path in sorted(folder.glob("*/seed.txt"))]
    notes = []
    for each in map(str.strip, [seed] if seed else kept or [secrets.token_hex(16)]):
        place = folder / f"version-{_version(each)}"
        notes += update_folder(place, problem_files(each))
        notes.append(f"Your problem sheets are in {place}. Keep its keys and seed.txt private.")
        if len(each) < 12:
            notes.append("Students could guess so short a seed. Use a longer one for marks.")
    return notes


def problem_files(seed: str) -> dict[str, bytes]:
    files = {"seed.txt": f"{seed}\n".encode()}
    for week, path in enumerate(sorted((KIT / "problems").glob("week-*.yml")), start=1):
        problems = yaml.safe_load(path.read_bytes())
        marks = sum(part["marks"] for problem in problems.values() for part in problem["parts"])
        title = f"# Problem sheet {week}, version {_version(seed)}"
        sheet = [title, _INSTRUCTIONS.format(marks=marks), *_text(problems, seed, with_key=False)]
        key = [f"{title}: the key", _MARKING, *_text(problems, seed, with_key=True)]
        files |= page_files(f"sheets/week-{week}", sheet) | page_files(f"keys/week-{week}-key", key)
    return files


def numbers(name: str, seed: str) -> problem_numbers.Numbers:
    """Each problem has its own generator, so that editing one leaves the others as they were."""
    return getattr(problem_numbers, name)(Random(f"{seed}/{name}"))


def _text(problems: dict[str, Any], seed: str, *, with_key: bool) -> Iterator[str]:
    for position, (name, problem) in enumerate(problems.items(), start=1):
        blocks = [f"## {position}. {problem['title']}", problem["given"].strip()]
        for letter, part in zip(string.ascii_lowercase, problem["parts"], strict=False):
            blocks.append(f"({letter}) {part['ask']} [{part['marks']}]")
            if with_key:
                blocks.append("> " + part["key"].strip().replace("p*", r"p\*"))
        yield _Lists().vformat("\n\n".join(blocks), (), numbers(name, seed))


def _version(seed: str) -> str:
    """What tells the sheets of one seed from those of another, without giving it away."""
    return hashlib.sha256(seed.encode()).hexdigest()[:6]


class _Lists(string.Formatter):
    """Formats each number of a list, and writes a minus as one."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, str):
            return value
        entries = (format(each, format_spec) for each in np.ravel(value).tolist())
        return ", ".join(entries).replace("-", "−")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("destination", type=Path)
    parser.add_argument("--seed", help="a secret phrase; by default one is drawn, and kept")
    arguments = parser.parse_args()
    try:
        print(*write_problems(arguments.destination, arguments.seed), sep="\n")
    except (ValueError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
