"""Zip files without dates: the same content gives the same bytes, and so no new version."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import PurePosixPath

_COMPRESSED = {".png", ".pptx", ".webp", ".woff", ".woff2", ".xz", ".zip"}


def zipped(files: Mapping[str, bytes], folder: str = "") -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(str(PurePosixPath(folder, name)))
            entry.external_attr = 0o644 << 16
            is_compressed = PurePosixPath(name).suffix in _COMPRESSED
            archive.writestr(
                entry, content, zipfile.ZIP_STORED if is_compressed else zipfile.ZIP_DEFLATED
            )
    return file.getvalue()


def without_dates(archive: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        return zipped({name: files.read(name) for name in files.namelist()})
