"""Pictures of more than 8 bits keep their contrast, and files of several frames give them all."""

import json
import struct
import zlib

import keras
import numpy as np
import pytest
from helpers import reloaded
from PIL import Image

import tfrl
from tfrl.cli.main import main
from tfrl.images import depth
from tfrl.images.store import PictureSource, PictureStore

RAMP = np.arange(256).reshape(16, 16)
TRAIN = ["train", "vae", "--filters=4", "--img-size", "16", "16", "--channels=1", "--batch-size=2"]


def ramp(bits):
    return np.rint(RAMP / 255 * (2**bits - 1)).astype(np.uint16)


def read(path, channels=1):
    return np.stack(list(PictureSource(path).read((16, 16, channels))))


def save_colour_png(path, values):
    """Pillow writes no colours of 16 bits."""
    header = struct.pack(">IIBBBBB", 16, 16, 16, 2 if values.shape[2] == 3 else 6, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    chunks = (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("suffix", ["png", "tif", "npy"])
def test_a_set_has_one_scale_whatever_its_hot_pixels(tmp_path, bits, suffix):
    pictures, expected = np.stack([ramp(bits), ramp(bits) // 4]), np.stack([RAMP, RAMP / 4])
    pictures[:, 3, 3], expected[:, 3, 3] = 65535, 255
    if suffix == "npy":
        np.save(path := tmp_path / "x.npy", pictures)
    else:
        for index, picture in enumerate(pictures):
            Image.fromarray(picture).save((path := tmp_path) / f"{index}.{suffix}")
    np.testing.assert_allclose(read(path)[..., 0], expected, atol=0.8)


def test_a_hot_cluster_is_left_out_and_small_lights_on_black_are_not():
    scene, night = np.tile(ramp(12), (8, 8)), np.zeros((128, 128), np.uint16)
    scene[5:7, 5:7], night[5, 5] = 60000, 9000
    assert [depth.white_level([each]) for each in (scene, night)] == [4095, 16383]


@pytest.mark.parametrize("opacity", [[], [np.full((16, 16), 65535)]])
def test_colours_of_twelve_bits_keep_their_levels(tmp_path, opacity):
    save_colour_png(tmp_path / "x.png", np.dstack([ramp(12), ramp(12).T, 0 * RAMP, *opacity]))
    np.testing.assert_array_equal(read(tmp_path, 3)[0], np.dstack([RAMP, RAMP.T, 0 * RAMP]))


def test_a_deep_ppm_keeps_its_levels(tmp_path):
    values = np.dstack([ramp(12)] * 3).astype(">u2")
    (tmp_path / "x.ppm").write_bytes(b"P6 16 16 65535\n" + values.tobytes())
    np.testing.assert_array_equal(read(tmp_path)[0, ..., 0], RAMP)


@pytest.mark.parametrize(
    ("name", "count"), [("x.gif", 3), ("x.tif", 3), ("x.png", 3), ("x.webp", 3), ("x.jpg", 1)]
)
def test_every_frame_counts_but_no_preview(tmp_path, name, count):
    first, *rest = (Image.new("RGB", (16, 16), (level,) * 3) for level in (50, 120, 200))
    kind = "MPO" if name == "x.jpg" else None
    first.save(tmp_path / name, kind, save_all=True, append_images=rest)
    np.testing.assert_allclose(read(tmp_path)[:, 0, 0, 0], [50, 120, 200][:count], atol=2)


@pytest.fixture
def stack(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    first, second = map(Image.fromarray, (ramp(10), ramp(12)))
    first.save(folder / "x.tif", save_all=True, append_images=[second])
    return folder


@pytest.mark.parametrize("keypoints", [0, 2])
def test_the_vae_and_its_encoder_keep_the_first_scale(stack, tmp_path, keypoints):
    vae = tfrl.VAE(2, (16, 16), 1, filters=(4,), keypoints=keypoints, seed=0)
    vae.fit(stack, 1)
    vae.fit(ramp(9)[None], 1)
    vae = reloaded(vae, tmp_path)
    vae.encoder.save(tmp_path / "encoder.keras")
    pictures = np.stack([ramp(7), ramp(12), ramp(13)])[..., None]

    expected = vae.encode(np.minimum(pictures / 4095, 1))
    np.testing.assert_allclose(vae.encode(pictures), expected, atol=1e-5)
    encoder = keras.saving.load_model(tmp_path / "encoder.keras")
    np.testing.assert_allclose(encoder(np.float32(pictures)), expected, atol=1e-4)


@pytest.mark.slow
def test_a_run_keeps_its_scale_and_exports_it(stack, tmp_path):
    for steps in (1, 2):
        main([*TRAIN, f"--images={stack}", f"--steps={steps}", f"--run-dir={tmp_path}/run"])
    assert tfrl.load(tmp_path / "run/vae.pkl").white_level == 4095
    main(["export", f"{tmp_path}/run", "--format=onnx", f"--out={tmp_path}/encoder.onnx"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:on a scale of 255")
def test_a_run_that_recorded_no_scale_goes_on_with_the_pictures_that_it_had(stack, tmp_path):
    run, had = tmp_path / "run", np.rint(ramp(10) / 257).astype(np.uint8)
    np.save(tmp_path / "had.npy", had[None])
    main([*TRAIN, f"--images={tmp_path}/had.npy", "--steps=1", f"--run-dir={run}"])
    (store := PictureStore((16, 16, 1))).extend([had])
    config = json.loads((run / "config.json").read_text())
    config["pictures"] = {"count": 1, "fingerprint": store.digest}
    (run / "config.json").write_text(json.dumps(config))

    for steps in (2, 3):
        main([*TRAIN, f"--images={stack}", f"--steps={steps}", f"--run-dir={run}"])

    vae = tfrl.load(run / "vae.pkl")
    assert (vae.step, vae.white_level) == (3, None)
