"""Sheets of pictures that show what has been learned."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tfrl.images import pixels
from tfrl.storage.atomic import replacing

_COLUMNS = 8
_MOST_LATENTS = 12
_SMALLEST_SIDE = 64  # Smaller pictures are enlarged.
_WIDEST = 512  # But not beyond this.
_KEPT_SHEETS = 50


class Album:
    """The latest sheets of a run, which are saved with it so that its folder gets each of them."""

    def __init__(self) -> None:
        self._sheets: dict[str, list[np.ndarray]] = {}

    def add(self, name: str, rows: list[np.ndarray]) -> None:
        """Each of `rows` is `[N, H, W, C]` bytes."""
        self._sheets = dict([*self._sheets.items(), (name, rows)][-_KEPT_SHEETS:])

    def write(self, folder: Path, further: Mapping[str, list[np.ndarray]] | None = None) -> None:
        """One PNG file for each sheet, and for any `further` ones."""
        for name, rows in {**self._sheets, **(further or {})}.items():
            _write(folder / f"{name}.png", rows)

    def get_state(self) -> dict[str, Any]:
        return dict(self._sheets)

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._sheets = dict(state)


def viewable(pictures: np.ndarray) -> np.ndarray:
    """`[N, H, W, C]` as `uint8` with 1 or 3 channels. Stacked frames are put side by side.

    Channels are taken for colours if their number divides by three.
    """
    depth = 1 if pictures.shape[3] % 3 else 3
    frames = np.split(pixels.to_bytes(pictures), pictures.shape[3] // depth, axis=3)
    return np.concatenate(frames, axis=2)


def draw_vae(vae: Any, pictures: np.ndarray, folder: Path) -> None:
    """Write `reconstructions.png`, `samples.png` and `traversals.png`.

    A row of the last moves one latent of the first picture from the lowest to the highest value
    that it has among `pictures`. The latents that vary most come first.
    """
    codes = vae.encode(pictures)
    rows = []
    for start in range(0, min(len(pictures), 2 * _COLUMNS), _COLUMNS):
        shown = np.arange(start, start + _COLUMNS) % len(pictures)
        rows += [pictures[shown], vae.decode(codes[shown])]
    _write(folder / "reconstructions.png", rows)
    _write(folder / "samples.png", np.split(vae.sample(4 * _COLUMNS, seed=0), 4))
    rows = []
    for latent in np.argsort(-codes.std(axis=0))[:_MOST_LATENTS]:
        moved = np.tile(codes[0], (_COLUMNS, 1))
        moved[:, latent] = np.linspace(codes[:, latent].min(), codes[:, latent].max(), _COLUMNS)
        rows.append(vae.decode(moved))
    _write(folder / "traversals.png", rows)


def _write(path: Path, rows: list[np.ndarray]) -> None:
    grid = np.stack([viewable(row) for row in rows])
    zoom = max(1, min(_SMALLEST_SIDE // grid.shape[2], _WIDEST // grid.shape[3]))
    grid = grid.repeat(zoom, axis=2).repeat(zoom, axis=3)
    grid = np.pad(grid, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=128)
    sheet = np.concatenate([np.concatenate(row, axis=1) for row in grid])
    with replacing(path) as partial:
        Image.fromarray(sheet[..., 0] if sheet.shape[2] == 1 else sheet).save(partial)
