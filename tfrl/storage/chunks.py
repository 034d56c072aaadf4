"""Large arrays in files beside a checkpoint, so that a save writes only those that changed.

A file is named by the SHA-256 of its bytes. Outside `writing`, a chunk pickles like any array.
"""

import contextlib
import contextvars
import functools
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.errors import InputError
from tfrl.storage import atomic

BYTES = 2**22  # The size to aim for.
_SMALLEST = 2**20  # Below this, a chunk stays in the pickle.
_FOLDER = "replay"
_OWN = re.compile(r"[0-9a-f]{64}\.chunk")
_writing: contextvars.ContextVar[tuple[Path, set[str]]] = contextvars.ContextVar("writing")
_reading: contextvars.ContextVar[Path] = contextvars.ContextVar("reading")


class Chunk:
    """An array that nobody changes any more."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = np.ascontiguousarray(array)

    @functools.cached_property
    def _name(self) -> str:
        return f"{hashlib.sha256(self.array.data).hexdigest()}.chunk"

    def __reduce__(self) -> Any:
        if (target := _writing.get(None)) is None or self.array.nbytes < _SMALLEST:
            return Chunk, (self.array,)
        folder, used = target
        if not (folder / self._name).exists():
            atomic.write(folder / self._name, self.array.tobytes())
        used.add(self._name)
        return read, (self._name, self.array.dtype.str, self.array.shape)


def split(array: np.ndarray) -> list[Chunk]:
    """Copies of the rows of `array`, in pieces whose borders stay put as it grows."""
    rows = max(BYTES // max(array[:1].nbytes, 1), 1)
    return [Chunk(array[at : at + rows].copy()) for at in range(0, max(len(array), 1), rows)]


def join(pieces: list[Chunk]) -> np.ndarray:
    """The array that `split` was given."""
    return np.concatenate([piece.array for piece in pieces])


@contextlib.contextmanager
def writing(snapshot: Path) -> Iterator[None]:
    """Put chunks beside `snapshot`. Once it is written, delete those that it no longer needs."""
    folder = snapshot.with_name(_FOLDER)
    used: set[str] = set()
    token = _writing.set((folder, used))
    try:
        yield
    finally:
        _writing.reset(token)
    if folder.is_dir():
        atomic.remove_leftovers(folder)
        for path in folder.iterdir():
            if _OWN.fullmatch(path.name) and path.name not in used:
                path.unlink()


@contextlib.contextmanager
def reading(snapshot: str | os.PathLike[str]) -> Iterator[None]:
    """Look for chunks beside `snapshot`."""
    token = _reading.set(Path(snapshot).resolve().with_name(_FOLDER))
    try:
        yield
    finally:
        _reading.reset(token)


def read(name: str, dtype: str, shape: tuple[int, ...]) -> Chunk:
    """The chunk that a snapshot refers to."""
    if (folder := _reading.get(None)) is None:
        raise InputError(
            f"this checkpoint keeps its replay in the folder {_FOLDER} beside it, which plain "
            "pickle cannot find: open it with tfrl.load"
        )
    path = folder / name
    data = path.read_bytes() if path.is_file() else b""
    if f"{hashlib.sha256(data).hexdigest()}.chunk" != name:
        raise InputError(
            f"its replay file {folder.name}/{name[:12]}... is missing or damaged: copy the whole "
            "run folder again, or begin a new run with --start-from RUN/policy.pkl"
        )
    return Chunk(np.frombuffer(data, dtype).reshape(shape))
