"""Telling an export from everything else, which must never be replaced.

A mark is a digest of the export's other contents, so one that was changed since has lost it. It
ends a file, as a zip archive's comment or an ONNX model's `doc_string`, and is a file in a folder.
"""

import hashlib
import zipfile
from pathlib import Path

from tfrl.errors import InputError

_PREFIX = b"tfrl export "
_SIZE = len(_PREFIX) + 64
_DOC_STRING = bytes([6 << 3 | 2, _SIZE])  # The key and the length of that field, in protobuf.
_IN_FOLDER = "tfrl-export.txt"


def add(kind: str, path: Path) -> None:
    """Mark what was just written."""
    if kind == "savedmodel":
        (path / _IN_FOLDER).write_bytes(_of_folder(path))
        return
    if kind == "keras":
        with zipfile.ZipFile(path, "a") as archive:
            archive.comment = bytes(_SIZE)
        contents = path.read_bytes()[:-_SIZE]
    else:
        contents = path.read_bytes() + _DOC_STRING
    path.write_bytes(contents + _of(contents))


def require_replaceable(kind: str, path: Path) -> None:
    """Refuse a `path` that holds anything but an earlier export."""
    if not path.exists():
        return
    if kind != "savedmodel" and path.is_dir():
        raise InputError(f"{path} is a folder: give the name of a file")
    if not (_is_own_folder(path) if kind == "savedmodel" else _is_own_file(path)):
        raise InputError(
            f"{path} exists, and holds something that tfrl export did not write: give a new "
            f"{'folder' if kind == 'savedmodel' else 'file name'}, or remove it yourself"
        )


def _is_own_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:  # Another program's file may be too large to read whole.
        file.seek(max(path.stat().st_size - _SIZE, 0))
        mark = file.read()
    return mark.startswith(_PREFIX) and mark == _of(path.read_bytes()[:-_SIZE])


def _is_own_folder(path: Path) -> bool:
    if (mark := path / _IN_FOLDER).is_file():
        return mark.read_bytes() == _of_folder(path)
    return path.is_dir() and not any(path.iterdir())


def _of(contents: bytes) -> bytes:
    return _PREFIX + hashlib.sha256(contents).hexdigest().encode()


def _of_folder(folder: Path) -> bytes:
    """Empty folders do not count, because archives and version control drop them."""
    files = {
        path.relative_to(folder).as_posix(): _of(path.read_bytes()) if path.is_file() else b""
        for path in folder.rglob("*")
        if path != folder / _IN_FOLDER and (path.is_symlink() or not path.is_dir())
    }
    return _of(repr(sorted(files.items())).encode())
