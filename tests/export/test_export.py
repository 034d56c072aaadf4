"""The encoder, in other projects."""

import sysconfig
from pathlib import Path

import gymnasium as gym
import keras
import numpy as np
import pytest
from helpers import fails, python

import tfrl
from tfrl.cli.main import main

KERAS = "import keras; codes = keras.saving.load_model(path)(x)"
READERS = {
    "keras": ("keras", (), KERAS),
    "jax": ("keras", ("tensorflow",), f"os.environ['KERAS_BACKEND'] = 'jax'; {KERAS}"),
    "savedmodel": (
        "savedmodel",
        ("keras",),
        "import tensorflow as tf; model = tf.saved_model.load(path); codes = model.serve(x)",
    ),
    "onnx": (
        "onnx",
        ("tensorflow", "keras"),
        "import onnxruntime as ort; codes = ort.InferenceSession(path).run(None, {'pixels': x})[0]",
    ),
}
PICTURES = np.random.default_rng(0).integers(256, size=(5, 20, 27, 6), dtype=np.uint8)


@pytest.fixture(scope="module", params=[0, 4], ids=["dense", "keypoints"])
def saved(request, tmp_path_factory):
    vae = tfrl.VAE(3, (20, 27), 6, lr=0.01, filters=(4, 8), keypoints=request.param, seed=0)
    vae.fit(PICTURES, 3)
    tfrl.save(vae, path := tmp_path_factory.mktemp("vae") / "vae.pkl")
    return vae, path


@pytest.mark.slow
@pytest.mark.parametrize("reader", READERS)
def test_each_export_gives_the_same_codes_where_tfrl_is_missing(saved, reader, tmp_path):
    (vae, path), (kind, unneeded, code) = saved, READERS[reader]
    out = tmp_path / f"encoder.{kind}"
    main(["export", str(path), "--format", kind, "--out", str(out)])
    np.save(tmp_path / "x.npy", np.concatenate([PICTURES, PICTURES / 255], dtype=np.float32))
    missing = ("tfrl", "tensorflow_probability", *unneeded)
    (site := tmp_path / "site").mkdir()
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if package.name not in missing:
            (site / package.name).symlink_to(package)

    program = f"""
import importlib.util, os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.append("site")
assert not any(map(importlib.util.find_spec, {missing}))
import numpy as np
path, x = {out.name!r}, np.load("x.npy")
{code}
np.save("codes.npy", codes)
"""
    python("-I", "-S", "-c", program, cwd=tmp_path)

    expected = np.tile(vae.encode(PICTURES), (2, 1))
    assert expected.std(axis=0).min() > 1e-3
    np.testing.assert_allclose(np.load(tmp_path / "codes.npy"), expected, rtol=0, atol=1e-4)


def test_the_encoder_has_only_stock_layers(saved):
    for layer in saved[0].encoder.layers:
        assert getattr(keras.layers, type(layer).__name__) is type(layer)
        assert not isinstance(layer, keras.layers.Lambda)


def test_dark_pictures_are_not_mistaken_for_the_unit_range(saved):
    vae, _ = saved
    for dark in (PICTURES // 255, PICTURES // 100, 0 * PICTURES):
        np.testing.assert_allclose(vae.encoder(dark), vae.encode(dark), atol=1e-5)
    blurred = np.float32(PICTURES / 100)  # Fractions, on the scale of 0 to 255.
    np.testing.assert_allclose(vae.encoder(blurred), vae.encode(blurred / 255), atol=1e-5)


def test_an_encoder_is_found_wherever_it_is_stored(tmp_path):
    vae = tfrl.VAE(2, (8, 8), 3, filters=(4,), seed=0)
    inner = gym.make("tfrl.envs:tfrl/PointMass-v0", render_mode="rgb_array")
    env = tfrl.ImgWrapperEnv(inner, vae, img_size=(8, 8, 3), time_steps=1)
    policy = tfrl.MPCController(env, lambda z, a: z, reward_fn=lambda z, a, n: n[:, 0])
    vae.encoder.save(tmp_path / "0.keras")
    tfrl.save(env, tmp_path / "1.pkl")
    tfrl.save({"policy": policy, "vae": vae}, tmp_path / "2.pkl")
    x = PICTURES[:, :8, :8, :3]
    for path in sorted(tmp_path.iterdir()):
        main(["export", str(path), "--format=keras", f"--out={tmp_path}/out/{path.stem}.keras"])
        encoder = keras.saving.load_model(tmp_path / "out" / f"{path.stem}.keras")
        np.testing.assert_allclose(encoder(x), vae.encode(x), atol=1e-5)


def test_bad_exports_are_refused_and_destroy_nothing(saved, tmp_path, capsys, monkeypatch):
    def export(path, kind, out):
        return fails(capsys, "export", path, "--format", kind, "--out", out)

    (tmp_path / "notes.txt").write_text("mine")
    tfrl.save({}, tmp_path / "empty.pkl")
    assert "give a new folder" in export(saved[1], "savedmodel", tmp_path)
    assert "end in .keras" in export(saved[1], "keras", tmp_path / "x.h5")
    assert "would overwrite" in export(saved[1].parent, "onnx", saved[1])
    assert "holds no VAEs" in export(tmp_path / "empty.pkl", "onnx", tmp_path / "x.onnx")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert "[onnx]" in export(saved[1], "onnx", tmp_path / "x.onnx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.pkl", "notes.txt"]
