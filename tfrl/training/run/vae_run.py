"""Training a VAE in a run folder."""

import contextlib
import itertools
import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from tqdm import tqdm

from tfrl import figures, memory, snapshots
from tfrl.descriptions import describe, differences
from tfrl.export import formats
from tfrl.images import depth, sheets, summaries
from tfrl.images.store import PictureSource, PictureStore
from tfrl.serializable import restore
from tfrl.training.reports.progress import progress_bar
from tfrl.training.run.pace import Pace
from tfrl.training.run.resuming import describe_run, require_same, saved_run
from tfrl.training.run.run_folder import RunFolder
from tfrl.training.signals import deferred_signals

if TYPE_CHECKING:
    import keras

_FREE = ("images", "keep_every")  # They may change between two commands.
_SHOWN = 64  # Pictures that the sheets are drawn from.


class Trainable(Protocol):
    """The members of a `tfrl.VAE` that a run uses, apart from drawing its sheets."""

    img_size: tuple[int, int]
    channels: int
    batch_size: int
    step: int
    white_level: int | None

    @property
    def encoder(self) -> "keras.Model": ...

    def train_step(self, data: np.ndarray) -> dict[str, float]: ...

    def reconstruct(self, images: np.ndarray) -> np.ndarray: ...


def train_vae(
    vae: Trainable,
    source: PictureSource | Iterator[np.ndarray],
    steps: int,
    run_dir: Path,
    settings: Mapping[str, Any],
) -> None:
    """Train `vae` in place until it has made `steps` updates, going on from what `run_dir` holds.

    Args:
        source: a set of pictures, which is decoded first; or endless frames, of which each update
            adds one to the set. Neither is part of the checkpoint: a resumed run reads them again.
        settings: what a resumed run must match. `seed` decides the batches.
    """
    memory.require_batch(vae.batch_size, math.prod(vae.img_size) * vae.channels)
    # The pictures are compared by their contents, so they may move between two commands.
    config = describe({name: value for name, value in settings.items() if name not in _FREE})
    folder = RunFolder(run_dir)
    rows: list[dict[str, Any]] = []
    with contextlib.ExitStack() as stack:
        stack.enter_context(folder.claimed(folder.vae, folder.encoder))
        old = folder.read_config()
        if folder.checkpoint.exists():
            saved = saved_run(folder, config, {"vae", "progress"})
            require_same(folder, differences(describe(saved["vae"]), describe(vae)))
            restore(vae, saved["vae"])
            rows = saved["progress"]
        store = PictureStore((*vae.img_size, vae.channels), folder.path)
        stack.enter_context(contextlib.closing(store))
        if isinstance(source, PictureSource):
            before = old.get("pictures", {}) if folder.checkpoint.exists() else {}
            config["pictures"] = _read(source, store, vae, before)
        else:
            store.extend(_counted(itertools.islice(source, vae.step), vae.step))
        if folder.checkpoint.exists():
            require_same(folder, differences(old, config))
        config["images"] = settings.get("images") and str(settings["images"])
        keep_every = settings.get("keep_every", 0)
        config["options"] = {"keep_every": keep_every}
        folder.write_config(describe_run(config, max(steps, vae.step), vae))

        signals = stack.enter_context(deferred_signals())
        log = stack.enter_context(summaries.writer(folder.path))
        pace = Pace()
        with pace.saving():
            _save(folder, vae, rows)
        with progress_bar(vae.step, steps) as bar:
            while vae.step < steps and not signals:
                if not isinstance(source, PictureSource):
                    store.extend([next(source)])
                rng = np.random.default_rng([settings["seed"], vae.step])
                losses = vae.train_step(store[rng.integers(len(store), size=vae.batch_size)])
                rows.append({"step": vae.step, **losses})
                if vae.step % summaries.EVERY == 0 or vae.step == steps:
                    summaries.scalars(log, losses, vae.step)
                    bar.set_postfix({"loss": f"{losses['loss']:.1f}"}, refresh=False)
                if keep_every and vae.step % keep_every == 0:
                    snapshots.save(vae, folder.kept(vae.step))
                if pace.is_due:
                    with pace.saving():
                        _save(folder, vae, rows)
                bar.update()
        _save(folder, vae, rows)
        if rows:
            shown = store[np.random.default_rng(0).permutation(len(store))[:_SHOWN]]
            summaries.pictures(log, shown, vae.reconstruct(shown), vae.step)
            sheets.draw_vae(vae, shown, folder.path)
            _plot(rows, folder.curve)


def _read(
    source: PictureSource, store: PictureStore, vae: Trainable, before: Mapping[str, Any]
) -> dict[str, Any]:
    """Fill `store`, and describe its pictures. `before` is what a resumed run recorded of them."""
    # A run that recorded no white level has read its files shallowly, and must get the same set.
    shallow = bool(before) and "white_level" not in before
    if not shallow:
        vae.white_level = vae.white_level or source.white_level
    pictures = source.read(store.shape, vae.white_level or depth.FULL, shallow)
    store.extend(_counted(pictures, len(source)))
    found = {"count": len(store), "fingerprint": store.digest}
    return found if shallow else found | {"white_level": vae.white_level}


def _counted(pictures: Iterator[np.ndarray], count: int) -> Iterable[np.ndarray]:
    return tqdm(pictures, "reading", count, disable=not (count and sys.stderr.isatty()))


def _save(folder: RunFolder, vae: Trainable, rows: list[dict[str, Any]]) -> None:
    snapshots.save({"vae": vae, "progress": rows}, folder.checkpoint)
    snapshots.save(vae, folder.vae)
    folder.write_progress(rows, first=("step",))
    formats.write(vae.encoder, "keras", folder.encoder)


def _plot(rows: list[dict[str, Any]], path: Path) -> None:
    with figures.panels(path, 2) as panels:
        for axes, name in zip(panels, ("log_likelihood", "kl"), strict=True):
            axes.plot([row["step"] for row in rows], [row[name] for row in rows], linewidth=0.7)
            axes.set(xlabel="updates", ylabel=f"{name}, nats per picture", yscale="symlog")
