"""Reading pictures as people have them, and `experiments/vae.py`."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest
from helpers import blobs, fails, same_params
from PIL import Image

import tfrl
from tfrl.cli.main import main
from tfrl.images.store import PictureSource, PictureStore

QUICK = ["train", "vae", "--filters", "4", "--img-size", "8", "8", "--batch-size=4"]
# Dark on the left, and lighter on the right.
HALVES = np.uint8([[40] * 16 + [200] * 16] * 16)


def read(path, shape=(2, 2, 3)):
    return np.stack(list(PictureSource(path).read(shape)))


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6  # To be shown a quarter turn clockwise.
    Image.fromarray(np.rot90(HALVES)).save(path, exif=exif)


SAVERS = {
    "grey.png": Image.fromarray(HALVES).save,
    "UPPER.JPG": Image.fromarray(HALVES).convert("RGB").resize((640, 100), 0).save,
    "cmyk.jpeg": Image.fromarray(HALVES).convert("CMYK").save,
    "palette.gif": Image.fromarray(HALVES).convert("RGB").quantize(2).save,
    "opaque.png": Image.fromarray(HALVES).convert("RGBA").save,
    "grey-alpha.png": Image.fromarray(HALVES).convert("LA").save,
    "deep.png": Image.fromarray(HALVES.astype(np.uint16) * 257).save,
    "deep.pgm": Image.fromarray(HALVES.astype(np.uint16) * 257).save,
    "big-endian.tif": Image.fromarray((HALVES.astype(np.uint16) * 257).astype(">u2")).save,
    "float.tiff": Image.fromarray(HALVES / np.float32(255)).save,
    "turned.jpg": turned,
    "turned.png": turned,
    "turned.tif": turned,
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("channels", [1, 3])
def test_every_kind_of_picture_reads_the_same(tmp_path, name, channels):
    SAVERS[name](tmp_path / name)
    expected = np.broadcast_to(np.array([40, 200])[:, None], (1, 4, 2, channels))
    np.testing.assert_allclose(read(tmp_path, (4, 2, channels)), expected, atol=2)


def test_transparent_parts_are_white_whatever_colour_they_hide(tmp_path):
    Image.new("RGBA", (2, 2), (9, 0, 0, 0)).save(tmp_path / "a.png")
    Image.new("P", (2, 2)).save(tmp_path / "b.gif", transparency=0)
    Image.new("RGBA", (2, 2), (255, 0, 0, 51)).save(tmp_path / "c.png")
    assert read(tmp_path)[:, 0, 0].tolist() == [[255] * 3, [255] * 3, [255, 204, 204]]


def test_sub_folders_are_read_in_order_and_stray_files_left_out(tmp_path):
    for level, name in enumerate(["b.png", "a/z.PNG", "c [1]/d/é.bmp"]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (3 + level, 5), 100 + level).save(tmp_path / name)
    for name in ["notes.txt", "Thumbs.db", "._b.png", "__MACOSX/b.png", ".git/x.png", "x.HEIC"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("not a picture")
    (tmp_path / "old-run").mkdir()
    for name in ("config.json", "checkpoint.pkl", "samples.png"):
        (tmp_path / "old-run" / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)

    with pytest.warns(UserWarning, match="left out 1 picture.*x.HEIC"):
        assert read(tmp_path)[:, 0, 0, 0].tolist() == [100, 101, 102]


ARRAYS = {
    "bytes.npy": np.save,
    "grey.npy": lambda path, x: np.save(path, x[..., 0]),
    "floats.npy": lambda path, x: np.save(path, x / 255),
    "halves.npy": lambda path, x: np.save(path, (x / 255).astype(np.float16)),
    "big-endian.npy": lambda path, x: np.save(path, (x / 255).astype(">f4")),
    "fortran.npy": lambda path, x: np.save(path, np.asfortranarray(x)),
    "fortran.npz": lambda path, x: np.savez(path, np.asfortranarray(x)),
    "labelled.npz": lambda path, x: np.savez_compressed(path, x=x, y=np.arange(len(x))),
    "named.npz": lambda path, x: np.savez(path, masks=x > 0, images=x),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_every_kind_of_array_reads_the_same(tmp_path, monkeypatch, name):
    monkeypatch.setattr("tfrl.images.decoding._CHUNK_BYTES", 1000)
    pictures, _ = blobs(7, (12, 20))
    ARRAYS[name](tmp_path / name, pictures)
    np.testing.assert_array_equal(read(tmp_path / name, (12, 20, 1)), pictures, strict=True)


def test_dim_pictures_draw_a_warning_and_a_fourth_channel_is_never_dropped(tmp_path):
    Image.new("L", (2, 2), 16).save(tmp_path / "dim.png")
    with pytest.warns(UserWarning, match="brighter than 16"):
        read(tmp_path)
    np.save(tmp_path / "depth.npy", np.zeros((1, 8, 8, 4)))
    with pytest.raises(ValueError, match="ask for 4 channels"):
        read(tmp_path / "depth.npy")


def test_a_large_archive_is_streamed(tmp_path):
    np.savez_compressed(tmp_path / "x.npz", np.full((10_000, 64, 64, 3), 99, np.uint8))  # 123 MB
    store = PictureStore((64, 64, 3), tmp_path)
    tracemalloc.start()
    store.extend(PictureSource(tmp_path / "x.npz").read(store.shape))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6 and (store[np.array([9999])] == 99).all()


def cut(path):
    path.write_bytes(path.read_bytes()[:-60])


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("none", lambda p: None, "none does not exist"),
        ("empty", lambda p: p.mkdir(), "empty holds no pictures"),
        ("x.txt", lambda p: p.touch(), "x.txt is another kind of file"),
        ("d/x.png", lambda p: p.touch(), "x.png is broken"),
        (
            "d/x.jpg",
            lambda p: (Image.effect_noise((64, 64), 50).save(p), cut(p)),
            "x.jpg is broken",
        ),
        ("d/x.tif", lambda p: Image.new("F", (2, 2), 7).save(p), "x.tif is unclear"),
        ("d/x.tif", lambda p: Image.new("F", (2, 2), 0.03).save(p), "a few grey levels"),
        ("x.npy", lambda p: np.save(p, np.full((2, 8, 8), 0.03)), "a few grey levels"),
        ("x.npy", lambda p: np.save(p, np.full((2, 8, 8), 200.0)), "x.npy is unclear"),
        ("x.npy", lambda p: np.save(p, np.ones((2, 8, 8), np.uint8)), "mask by 255"),
        (
            "d/x.png",
            lambda p: Image.new("I;16", (2, 2), 1).save(p),
            "no pixel is brighter than 1",
        ),
        ("x.npy", lambda p: np.save(p, np.zeros((2, 12, 16, 16))), "channels seem to come first"),
        ("x.npy", lambda p: np.save(p, np.full((2, 8, 8), np.nan)), "x.npy holds NaN"),
        ("x.npy", lambda p: np.save(p, np.zeros((2, 3, 16, 16))), "channels seem to come first"),
        ("x.npy", lambda p: np.save(p, np.zeros((16, 16, 3))), "a single picture"),
        ("x.npy", lambda p: np.save(p, np.zeros((0, 8, 8))), "got shape [0, 8, 8]"),
        ("x.npy", lambda p: np.save(p, np.full((2, 8, 8), None)), "array of numbers"),
        ("x.npy", lambda p: (np.save(p, np.zeros((2, 8, 8))), cut(p)), "x.npy is cut off"),
        ("x.npz", lambda p: (np.savez(p, np.zeros((2, 8, 8))), cut(p)), "x.npz is cut off"),
        ("x.npz", lambda p: np.savez(p, a=blobs(2)[0], b=blobs(2)[0]), "holds a [2, 16, 16, 1], b"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(tmp_path, capsys, name, write, message):
    (tmp_path / "d").mkdir()
    write(tmp_path / name)
    images, run = tmp_path / name.split("/")[0], tmp_path / "run"
    assert message in fails(capsys, *QUICK, "--images", images, "--run-dir", run)
    assert not (run / "checkpoint.pkl").exists()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pictures").mkdir()
    for index, picture in enumerate(blobs(6)[0]):
        Image.fromarray(picture[..., 0]).save(tmp_path / "pictures" / f"{index}.png")
    return tmp_path / "pictures"


@pytest.mark.slow
@pytest.mark.parametrize("source", ["--images={}", "--env=tfrl/PointMass-v0 --time-steps=2"])
def test_a_resumed_run_equals_an_unbroken_one(folder, source):
    # The first run lies among its own pictures, whose set its sheets must not join.
    broken, whole = folder / "run", folder.parent / "whole"
    for run, steps in ((whole, 25), (broken, 13), (broken, 25)):
        main([*QUICK, *source.format(folder).split(), f"--steps={steps}", f"--run-dir={run}"])

    assert (broken / "progress.csv").read_text() == (whole / "progress.csv").read_text()
    vae = tfrl.load(broken / "vae.pkl")
    assert vae.step == 25 and same_params(vae, tfrl.load(whole / "vae.pkl"))
    for name in ("reconstructions", "samples", "traversals", "curve"):
        assert np.ptp(Image.open(broken / f"{name}.png")) > 0
    assert (broken / "encoder.keras").exists() and list(broken.glob("events.*"))


def test_pictures_may_move_but_not_change_between_commands(folder, capsys):
    run = folder.parent / "run"
    command = [*QUICK, f"--run-dir={run}", "--steps=2"]
    main([*command, f"--images={folder}"])
    moved = shutil.move(folder, folder.with_name("moved"))
    main([*command, f"--images={moved}"])
    config = (run / "config.json").read_text()
    assert json.loads(config)["pictures"]["count"] == 6

    assert "beta (was 1.0, now 2.0)" in fails(capsys, *command, f"--images={moved}", "--beta=2")
    assert "give one source" in fails(capsys, *command, "--env=Pendulum-v1")
    assert "other settings" in fails(capsys, "train", "mpc", f"--run-dir={run}")
    assert "a VAE cannot be evaluated" in fails(capsys, "evaluate", run)
    assert "losses of a VAE" in fails(capsys, "plot", run)
    assert "its own pictures" in fails(capsys, *QUICK, "--images", run, "--run-dir", run)
    (moved / "0.png").unlink()
    assert "pictures.count (was 6, now 5)" in fails(capsys, *command, f"--images={moved}")
    assert (run / "config.json").read_text() == config


def test_fit_takes_a_folder_as_it_takes_an_array(folder):
    a, b = (tfrl.VAE(2, (16, 16), 1, filters=(4,), seed=0) for _ in range(2))
    a.fit(folder, 2)
    b.fit(blobs(6)[0], 2)
    assert same_params(a, b)
