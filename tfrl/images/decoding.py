"""Picture folders and array files, read a little at a time."""

import contextlib
import itertools
import os
import sys
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from tfrl.errors import InputError, brief
from tfrl.images import depth, pixels

_SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png"),
    *(".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp"),
}
_UNREADABLE = {".arw", ".cr2", ".dng", ".exr", ".heic", ".heif", ".jxl", ".nef", ".svg"}
_CHUNK_BYTES = 2**23
_SUBFILE_KIND = 254  # The TIFF tag whose lowest bit marks a smaller copy of another page.
_OTHER_ORDER = {
    f"{mode};16{order}": f"{mode};16{other}"
    for mode in ("RGB", "RGBA", "RGBX")
    for order, other in {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}.items()
}


def files_in(folder: Path) -> list[str]:
    """The pictures under `folder`, in a fixed order, less hidden ones and those of runs."""
    found, others = [], []
    seen: set[Path] = set()

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot list {error.filename} ({error.strerror}): fix its permissions")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        is_run = bool(seen) and {"checkpoint.pkl", "config.json"} <= set(names)
        if (real := Path(parent).resolve()) in seen or is_run:  # Links may lead in a circle.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(n for n in folders if not n.startswith((".", "__MACOSX", "@eaDir")))
        for name in sorted(n for n in names if not n.startswith(".")):
            suffix = Path(name).suffix.lower()
            if suffix in _SUFFIXES:
                found.append(str(Path(parent, name)))
            elif suffix in _UNREADABLE:
                others.append(str(Path(parent, name)))
    if others:
        warnings.warn(
            f"left out {len(others)} picture(s) of a kind that cannot be read, such as "
            f"{others[0]}: convert them to PNG or JPEG",
            stacklevel=2,
        )
    if not found:
        raise InputError(
            f"{folder} holds no pictures, in sub-folders either: give a folder of PNG, JPEG, TIFF, "
            "BMP, GIF or WebP files, or the path of a .npy or .npz file"
        )
    return found


def read_pictures(
    path: str, shape: pixels.Shape, white: int, shallow: bool = False
) -> Iterator[np.ndarray]:
    """Each frame of a file, upright and as `uint8` of `shape`.

    Args:
        white: the value of a 16-bit picture that becomes 255.
        shallow: read only the first frame, and only the upper 8 bits of colours.
    """
    with _decoding(path):
        for image in itertools.islice(_frames(path), 1 if shallow else None):
            side = 2 * max(shape[:2])
            image.draft(None, (side, side))  # A JPEG decodes much faster at a fraction of its size.
            values = None if shallow and image.mode.startswith("RGB") else _deep(image, path)
            if values is None:
                yield pixels.from_image(ImageOps.exif_transpose(image), shape)
                continue
            levels = values * (255 / white if depth.is_deep(values) else 255)
            if values.shape[2:] == (4,):
                levels[..., 3] = values[..., 3] >> 8  # Opacity has its own scale.
            levels = np.rint(np.minimum(levels, 255))
            yield pixels.from_image(Image.fromarray(levels.astype(np.uint8)), shape)


def deep_pictures(path: str) -> Iterator[np.ndarray]:
    """The values of the frames of a file that have more than 8 bits, less any opacity."""
    with _decoding(path):
        for image in _frames(path):
            if (values := _deep(image, path)) is not None:
                yield np.atleast_3d(values)[..., :3]


def _frames(path: str) -> Iterator[Image.Image]:
    """The frames of an animation or the pages of a TIFF, but not the previews that cameras add."""
    with Image.open(path) as image:
        frames = [image] if image.format == "MPO" else ImageSequence.Iterator(image)
        for index, frame in enumerate(frames):
            if not (index and image.format == "TIFF" and frame.getexif().get(_SUBFILE_KIND, 0) & 1):
                yield frame


def _deep(image: Image.Image, path: str) -> np.ndarray | None:
    """A frame of over 8 bits, upright, as `uint16` or as floats. Pillow would cut it to 8."""
    if image.mode == "F" or image.mode.startswith("I"):
        values, top = _upright(image), 1 if image.mode == "F" else depth.FULL
        if not 0 <= values.min() <= values.max() <= top:
            raise InputError(
                f"the range of {path} is unclear: it holds values from {values.min():g} to "
                f"{values.max():g}. Save it with 8 or 16 bits, or as floats in [0, 1]"
            )
        return values if image.mode == "F" else values.astype(np.uint16)
    # Of colours, Pillow keeps the upper byte. Told of the other byte order, it keeps the lower.
    tiles = image.tile  # type: ignore[attr-defined]
    if tiles and (tiles[0].codec_name, tiles[0].args) == ("ppm", ("RGB", depth.FULL)):
        tiles[0] = tiles[0]._replace(codec_name="raw", args="RGB;16B")
    if not tiles or not all(_layout(tile.args) in _OTHER_ORDER for tile in tiles):
        return None
    with Image.open(path) as lower:
        lower.seek(image.tell())
        lower.tile = [tile._replace(args=_in_other_order(tile.args)) for tile in tiles]
        return _upright(image).astype(np.uint16) << 8 | _upright(lower)


def _layout(args: object) -> str:
    return str(args[0] if isinstance(args, tuple) and args else args)


def _in_other_order(args: object) -> object:
    other = _OTHER_ORDER[_layout(args)]
    return (other, *args[1:]) if isinstance(args, tuple) else other


def _upright(image: Image.Image) -> np.ndarray:
    return np.asarray(ImageOps.exif_transpose(image))


@contextlib.contextmanager
def _decoding(path: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise InputError(
            f"{path} is broken, or is not a picture ({brief(error)}): repair it, or move it away"
        ) from None


class ArrayFile:
    """The pictures in a `.npy` file, or in the one array of a `.npz` file that can hold some.

    Attributes:
        shape: `[H, W, C]` of each.
        has_floats: whether they are stored as floats.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._member = path, ""
        with self._reading():
            if zipfile.is_zipfile(path):
                self._member = self._pictures_in_archive()
            with self._open() as file:
                full, self._by_column, self._dtype = _header(file)
        self._name = f"{path} ({self._member.removesuffix('.npy')})" if self._member else str(path)
        if self._dtype.kind not in "biuf":
            raise InputError(f"{self._name} must be an array of numbers, got one of {self._dtype}")
        if len(full) not in (3, 4) or 0 in full:
            raise InputError(
                f"{self._name} must hold pictures [N, H, W, C], or grey ones [N, H, W], got shape "
                f"{list(full)}"
            )
        if len(full) == 3 and full[2] in (1, 3, 4):
            raise InputError(
                f"{self._name} has shape {list(full)}, which looks like a single picture: give "
                "[N, H, W, C]"
            )
        if len(full) == 4 and _has_channels_first(*full[1:]):
            raise InputError(
                f"{self._name} has shape {list(full)}, so its channels seem to come first: save "
                "array.transpose(0, 2, 3, 1)"
            )
        self._full, self.has_floats = full, self._dtype.kind == "f"
        self.shape: Any = (*full[1:], 1)[:3]

    def __len__(self) -> int:
        return self._full[0]

    def read(self, white: int) -> Iterator[np.ndarray]:
        """Each picture as `uint8`. Of `uint16` values, `white` becomes 255."""
        for chunk in self._chunks():
            chunk = pixels.to_bytes(pixels.in_range(self._name, chunk, white))
            yield from chunk.reshape(-1, *self.shape)

    def deep_pictures(self) -> Iterator[np.ndarray]:
        """Each picture as it is stored, if that is as `uint16`."""
        if depth.is_deep(np.empty(0, self._dtype)):
            yield from itertools.chain.from_iterable(self._chunks())

    def _chunks(self) -> Iterator[np.ndarray]:
        row_bytes = int(np.prod(self.shape)) * self._dtype.itemsize
        rows = max(1, _CHUNK_BYTES // row_bytes)
        with self._reading(), self._open() as file:
            if self._by_column and self._member:
                yield np.lib.format.read_array(file)  # Its pictures cannot be read one by one.
                return
            _header(file)
            for start in range(0, len(self), rows):
                if self._by_column:
                    yield np.array(np.load(self._path, mmap_mode="r")[start : start + rows])
                else:
                    count = min(rows, len(self) - start)
                    data = np.frombuffer(file.read(count * row_bytes), self._dtype)
                    yield data.reshape(count, *self._full[1:])

    def _pictures_in_archive(self) -> str:
        with zipfile.ZipFile(self._path) as archive:
            shapes = {}
            for name in (name for name in archive.namelist() if name.endswith(".npy")):
                with archive.open(name) as file:
                    shapes[name] = _header(file)[0]
        fitting = [name for name, shape in shapes.items() if len(shape) in (3, 4)]
        if len(fitting) == 1:
            return fitting[0]
        if "images.npy" in fitting:
            return "images.npy"
        held = ", ".join(f"{name[:-4]} {list(shape)}" for name, shape in shapes.items())
        raise InputError(
            f"{self._path} must hold one array of pictures, or one named images; it holds "
            f"{held or 'no arrays'}"
        )

    @contextlib.contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        if self._member:
            with zipfile.ZipFile(self._path) as archive, archive.open(self._member) as member:
                yield member
        else:
            with self._path.open("rb") as file:
                yield file

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{self._path} is cut off, or is not a NumPy file ({brief(error)}): write it again "
                "with np.save or np.savez"
            ) from None


def _has_channels_first(first: int, middle: int, last: int) -> bool:
    is_square = first < middle == last >= 16
    return is_square or (first in (1, 3, 4) and middle > 4 and last > 4 * first)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    layout = np.lib.format
    first = layout.read_magic(file) == (1, 0)
    return (layout.read_array_header_1_0 if first else layout.read_array_header_2_0)(file)
