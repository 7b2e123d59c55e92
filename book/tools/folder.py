"""Writing into a folder that people also work in."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from cpc._files import atomic_writer, write_text

_LEDGER = ".written.json"


def update_folder(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    """Write ``files``, and return a line on each one that was left alone as somebody's work.

    A ledger holds the digest of each file as we wrote it. Only a file that still has that digest
    is ever replaced or removed.
    """
    ledger = folder / _LEDGER
    before, after, notes = {}, {}, []
    with suppress(FileNotFoundError, ValueError):  # without it, every file counts as theirs
        before = json.loads(ledger.read_bytes())["files"]

    def is_ours(name: str, *also: str) -> bool:
        path = folder / name
        return not path.exists() or _digest(path.read_bytes()) in (before.get(name), *also)

    for name, content in files.items():
        digest, target = _digest(content), name
        while not is_ours(target, digest):
            after[target] = before.get(target)
            if after[target] == digest:  # they started from this very version
                notes.append(f"Kept your changes to {folder / target}")
                break
            theirs = PurePosixPath(target)
            target = str(theirs.with_stem(f"{theirs.stem}.new"))
            notes.append(f"Kept your {folder / theirs}; the book's is beside it, with .new added")
        else:
            with atomic_writer(folder / target) as file:
                file.write(content)
            after[target] = digest
    for name in filter(is_ours, before.keys() - after.keys()):
        (folder / name).unlink(missing_ok=True)
    write_text(ledger, json.dumps({"version": 1, "files": after}, indent=1) + "\n")
    return notes


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
