"""A set of pictures on disk, which may be larger than memory."""

import functools
import hashlib
import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from tfrl.errors import InputError
from tfrl.images import decoding, depth, pixels


class PictureStore:
    """Decoded pictures of one shape, in a scratch file that vanishes with the process.

    It is read rather than mapped, so that it never counts towards the process's memory.
    """

    def __init__(self, shape: pixels.Shape, folder: Path | None = None) -> None:
        self.shape, self._row_bytes = shape, int(np.prod(shape))
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._hash, self._count = hashlib.sha256(), 0

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        rows = np.empty((len(indices), *self.shape), np.uint8)
        for row, index in zip(rows, indices, strict=True):
            self._file.seek(int(index) * self._row_bytes)
            self._file.readinto(row.data)
        return rows

    @property
    def digest(self) -> str:
        """A fingerprint of the pictures and their order."""
        return self._hash.hexdigest()[:16]

    def extend(self, pictures: Iterable[np.ndarray]) -> None:
        self._file.seek(0, os.SEEK_END)
        for picture in pictures:
            data = picture.tobytes()
            self._file.write(data)
            self._hash.update(data)
            self._count += 1

    def close(self) -> None:
        self._file.close()


class PictureSource:
    """A folder of pictures, or a `.npy` or `.npz` file. Nothing is decoded until it is read.

    Attributes:
        shape: that of the pictures in an array; `None` for a folder.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path = Path(path).expanduser()
        self._items: list[str] | decoding.ArrayFile
        self.shape: pixels.Shape | None = None
        if path.is_dir():
            self._items = decoding.files_in(path)
        elif path.is_file() and path.suffix.lower() in (".npy", ".npz"):
            self._items = decoding.ArrayFile(path)
            self.shape = self._items.shape
        else:
            problem = "is another kind of file" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}: give a folder of pictures, or a .npy or .npz file")

    def __len__(self) -> int:
        """The number of files, or of the pictures in an array."""
        return len(self._items)

    @functools.cached_property
    def white_level(self) -> int | None:
        """The value that stands for white in all the 16-bit pictures, if there are any."""
        if isinstance(self._items, decoding.ArrayFile):
            return depth.white_level(self._items.deep_pictures())
        each = map(decoding.deep_pictures, self._items)
        return depth.white_level(itertools.chain.from_iterable(each))

    def read(
        self, shape: pixels.Shape, white: int | None = None, shallow: bool = False
    ) -> Iterator[np.ndarray]:
        """Each picture as `uint8` of `shape`.

        Args:
            white: in place of the set's own `white_level`.
            shallow: read only each file's first frame, and only the upper 8 bits of colours.
        """
        white = white or self.white_level or depth.FULL
        pictures: Iterable[np.ndarray]
        if isinstance(self._items, decoding.ArrayFile):
            pictures = self._items.read(white)
        elif shape[2] in (1, 3):
            each = (decoding.read_pictures(path, shape, white, shallow) for path in self._items)
            pictures = itertools.chain.from_iterable(each)
        else:
            raise InputError(
                f"the pictures in {self._path} can be read with 1 or 3 channels, not {shape[2]}: "
                "give stacked frames as an array"
            )
        brightest = 0
        for picture in pictures:
            brightest = max(brightest, picture.max())
            yield pixels.resized(picture, shape)
        if brightest < pixels.DIM and not shallow and self._has_floats():
            raise InputError(
                f"the floats in {self._path} stay below {pixels.DIM / 255:.2f}, and would be "
                "rounded to a few grey levels: stretch them to [0, 1], or save them as uint16"
            )
        pixels.require_light(str(self._path), brightest)

    def _has_floats(self) -> bool:
        if isinstance(self._items, decoding.ArrayFile):
            return self._items.has_floats
        frames = itertools.chain.from_iterable(map(decoding.deep_pictures, self._items))
        return any(frame.dtype.kind == "f" for frame in frames)
