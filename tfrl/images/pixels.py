"""Pictures as arrays `[H, W, C]`."""

import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image

from tfrl import checks
from tfrl.errors import InputError, brief
from tfrl.images import depth

Shape = tuple[int, int, int]
DIM = 17  # A set that stays below this uses at most 4 of its 8 bits.
_ROUNDING = 1e-5  # Resizing floats may leave them this far outside [0, 1].


def size(name: str, value: Any, axes: tuple[str, ...]) -> tuple[int, ...]:
    """Require one positive whole number for each of `axes`."""
    if not isinstance(value, Iterable) or len(value := tuple(value)) != len(axes):
        raise InputError(f"{name} must be ({', '.join(axes)}), got {value!r}")
    checks.integers(1, **{f"the {axis} in {name}": n for axis, n in zip(axes, value, strict=True)})
    return tuple(map(int, value))


def as_array(name: str, values: Any) -> np.ndarray:
    """Require pictures of one size."""
    try:
        return np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be an array of pictures of one size ({brief(error)})"
        ) from None


def in_range(name: str, values: Any, white: int | None = None) -> np.ndarray:
    """`values` as `uint8`, or as float32 in [0, 1]. Any other range would be a guess.

    Args:
        white: the value of `uint16` pictures that becomes 1, if that is known.
    """
    array = as_array(name, values)
    if array.dtype == np.uint8:
        return array
    if white and depth.is_deep(array):
        return depth.unit_range(array, white)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be an array of numbers, got one of {array.dtype}")
    if not array.size:
        return array.astype(np.float32)
    low, high = float(array.min()), float(array.max())
    if not np.isfinite([low, high]).all():
        raise InputError(f"{name} holds NaN or infinity: drop or repair those pictures")
    if array.dtype.kind in "iu" or low < -_ROUNDING or high > 1 + _ROUNDING:
        raise InputError(
            f"the range of {name} is unclear: it holds {array.dtype} values from {low:g} to "
            f"{high:g}. Give 0 to 255 as .astype(np.uint8), or scale to floats in [0, 1]"
        )
    return np.clip(array, 0, 1).astype(np.float32, copy=False)


def require_light(name: str, brightest: int) -> None:
    """Question a whole set of `uint8` pictures whose brightest value is all but black."""
    if brightest == 1:
        raise InputError(
            f"the range of {name} is unclear: on a scale of 255, no pixel is brighter than 1. "
            "Stretch the values to the full range of their type, as by multiplying a mask by 255"
        )
    if brightest < DIM:
        warnings.warn(
            f"on a scale of 255, no pixel of {name} is brighter than {brightest}: if it uses only "
            "a part of its type's range, stretch it",
            stacklevel=3,
        )


def to_bytes(pictures: np.ndarray) -> np.ndarray:
    """The result of `in_range` as `uint8`."""
    return pictures if pictures.dtype == np.uint8 else np.rint(255 * pictures).astype(np.uint8)


def batch(
    name: str, values: Any, shape: Shape, white: int | None = None
) -> tuple[np.ndarray, bool]:
    """Pictures as `[N, *shape]`, and whether they were a single one.

    They may be flattened, and grey ones may lack the last axis.
    """
    return laid_out(name, in_range(name, values, white), shape)


def laid_out(name: str, array: np.ndarray, shape: Shape) -> tuple[np.ndarray, bool]:
    """`batch`, with the values left as they are."""
    forms = [shape, (math.prod(shape),), *([shape[:2]] if shape[2] == 1 else [])]
    single = array.shape in forms
    if not single and array.shape[1:] not in forms:
        raise InputError(
            f"{name} must have shape [N, {', '.join(map(str, shape))}], got {list(array.shape)}: "
            "resize them and put the channels last, or build the VAE with their img_size and "
            "channels"
        )
    return array.reshape(-1, *shape), single


def resized(picture: np.ndarray, shape: Shape) -> np.ndarray:
    """A `uint8` picture, stretched to `shape`. Averaging areas lets thin lines survive.

    Grey and colour are converted to each other. Any other channels are kept as they are.
    """
    picture = picture.reshape(*picture.shape[:2], -1)
    channels = picture.shape[2]
    if picture.shape == shape:
        return picture.copy()
    if channels != shape[2] and not {channels, shape[2]} <= {1, 3}:
        raise InputError(
            f"a picture with {channels} channels cannot be turned into one with {shape[2]}: ask "
            f"for {channels} channels"
        )
    if channels == shape[2] != 3:
        planes = [Image.fromarray(picture[..., i]) for i in range(channels)]
        return np.concatenate([from_image(plane, (*shape[:2], 1)) for plane in planes], axis=-1)
    return from_image(Image.fromarray(picture[..., 0] if channels == 1 else picture), shape)


def from_image(image: Image.Image, shape: Shape) -> np.ndarray:
    """A Pillow image of any 8-bit mode, as `uint8` of `shape`, which has 1 or 3 channels."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    image = image.convert("L" if shape[2] == 1 else "RGB")
    return np.array(image.resize(shape[1::-1], Image.Resampling.BOX)).reshape(shape)


def shifted(clips: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Move each clip of `[B, T, H, W, C]` as a whole by up to `most` pixels. Edges are repeated."""
    if not most:
        return clips
    height, width = clips.shape[2:4]
    padded = np.pad(clips, [(0, 0), (0, 0), (most, most), (most, most), (0, 0)], mode="edge")
    corners = rng.integers(2 * most + 1, size=(len(clips), 2))
    pairs = zip(padded, corners, strict=True)
    return np.stack([clip[:, y : y + height, x : x + width] for clip, (y, x) in pairs])
