"""File writes that either finish or leave the old file as it was."""

import contextlib
import errno
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from tfrl.errors import InputError

_MARK = ".partial-"


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; on success it takes the place of `path`."""
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"{path} is a folder: give the name of a file")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{_MARK}{secrets.token_hex(4)}{target.suffix}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise full_disk(path) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def full_disk(path: str | os.PathLike[str]) -> OSError:
    """The error for a file that found no room."""
    return OSError(
        errno.ENOSPC,
        f"cannot write {path}, because the disk is full. What was saved before is intact: free "
        "some space, and run the same command again",
    )


def write(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace the contents of `path`."""
    with replacing(path) as partial:
        partial.write_bytes(data)


def remove_leftovers(folder: Path) -> None:
    """Delete the scratch files of writers that were killed. The caller must own the folder."""
    for partial in folder.glob(f"{_MARK}*"):
        partial.unlink(missing_ok=True)
