"""Writing a file so that readers see all of it or none of it, and nobody's work is lost."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_writer(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that replaces ``path`` only once it is completely on disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):  # a full disk names no file
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_writer(path) as file:
        file.write(text.encode())


def same_file(first: Path, second: Path) -> bool:
    """Whether two paths lead to one file, through any links, even if it does not exist yet."""
    first, second = _resolved(first), _resolved(second)
    if first.exists() or second.exists():
        return first.exists() and second.exists() and first.samefile(second)
    # Some file systems ignore case, and there is no file yet to ask.
    return str(first).casefold() == str(second).casefold()


def _resolved(path: Path) -> Path:
    """Writing makes missing folders, after which ``new/../old.csv`` is a file that exists now."""
    return path if path.exists() else Path(os.path.realpath(path))


def check_replaceable(
    path: Path, is_ours: Callable[[Path], bool], *, force: bool, option: str
) -> None:
    """Refuse to write on a file that ``is_ours`` does not know, unless ``force`` says so.

    ``option`` is the flag that named the path. A folder, a device or a pipe is always refused.
    """
    if not (path := _resolved(path)).exists():
        return
    if not path.is_file():
        kind = "a folder" if path.is_dir() else "not a regular file"
        raise ValueError(f"{option} {path} is {kind}. Name a file to write.")
    if not (force or path.stat().st_size == 0 or is_ours(path)):
        raise ValueError(
            f"{option} would replace {path}, which is not an earlier output of this option. "
            "Name another file, or add --force to replace it."
        )
