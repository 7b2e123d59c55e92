"""Writing into a folder that people also work in."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from cpc._files import atomic_writer, write_text

_LEDGER = ".written.json"


def update_folder(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    """Write ``files``, and return a line on each one that somebody had changed or removed.

    A ledger holds the digest of each file as we wrote it. Only a file that still has that digest
    is ever replaced or removed.
    """
    ledger = folder / _LEDGER
    before, after, notes = {}, {}, []
    with suppress(FileNotFoundError, ValueError):  # without it, every file counts as theirs
        before = json.loads(ledger.read_bytes())["files"]

    def is_ours(name: str, *also: str) -> bool:
        path = folder / name
        return not path.exists() or _digest(name, path.read_bytes()) in (before.get(name), *also)

    for name, content in files.items():
        digest, target = _digest(name, content), name
        while not is_ours(target, digest):
            after[target] = before.get(target)
            if after[target] == digest:  # they started from this very version
                notes.append(f"Kept your changes to {folder / target}")
                break
            theirs = PurePosixPath(target)
            target = str(theirs.with_stem(f"{theirs.stem}.new"))
            notes.append(f"Kept your {folder / theirs}; the book's is beside it, with .new added")
        else:
            if target in before and not (folder / target).exists():
                notes.append(f"Wrote {folder / target} again, since it was missing")
            with atomic_writer(folder / target) as file:
                file.write(content)
            after[target] = digest
    for name in filter(is_ours, before.keys() - after.keys()):
        (folder / name).unlink(missing_ok=True)
    write_text(ledger, json.dumps({"version": 1, "files": after}, indent=1) + "\n")
    return notes


def _digest(name: str, content: bytes) -> str:
    if name.endswith(".ipynb"):
        # Jupyter rewrites the metadata of a notebook that is only read.
        with suppress(ValueError, LookupError, TypeError):
            cells = [(cell["source"], cell.get("outputs")) for cell in json.loads(content)["cells"]]
            content = json.dumps(cells, sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()
