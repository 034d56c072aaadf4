import gc
import math
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import blobs, reloaded, same_params, script
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tfrl
from tfrl.losses import variational
from tfrl.networks.fast import convolution

COMPILED = pytest.mark.parametrize(
    "wrap", [lambda f: f, tf.function(jit_compile=True, autograph=False)], ids=["eager", "xla"]
)


def small(**options):
    defaults = {"img_size": (16, 16), "channels": 1, "filters": (8, 8), "lr": 3e-3, "seed": 0}
    return tfrl.VAE(4, **defaults | options)


def constant(mean, log_std, output, **options):
    """A VAE that says the same of every picture."""
    vae = small(**options)
    values = {name: np.zeros_like(value) for name, value in vae.get_param_values().items()}
    for name, value in (("mean", mean), ("log_std", log_std), ("up_0", output)):
        values[f"{name}/bias"][:] = value
    vae.set_params(values)
    return vae


@COMPILED
@pytest.mark.parametrize(
    ("likelihood", "output", "per_pixel"),
    [
        ("bernoulli", 0.0, -math.log(2)),
        ("bernoulli", math.log(3), 0.25 * math.log(3 / 4) + 0.75 * math.log(1 / 4)),
        ("bernoulli", 1e4, -7500),
        ("continuous_bernoulli", 0.0, 0.0),  # The uniform density.
        ("continuous_bernoulli", 1e-3, -0.25e-3),
        # tanh(log(3) / 2) is 1/2, so the normalising constant is 2 log 3.
        ("continuous_bernoulli", math.log(3), math.log(3**0.25 / 4 * 2 * math.log(3))),
        ("continuous_bernoulli", -1e4, math.log(1e4) - 2500),
        ("gaussian", 0.45, -2 - math.log(0.1 * math.sqrt(2 * math.pi))),
    ],
)
def test_log_likelihood_is_summed_over_pixels(wrap, likelihood, output, per_pixel):
    def value_and_gradient(outputs):
        with tf.GradientTape() as tape:
            tape.watch(outputs)
            value = variational.log_likelihood(likelihood, outputs, tf.fill(outputs.shape, 0.25))
        return value, tape.gradient(value, outputs)

    value, gradient = wrap(value_and_gradient)(tf.fill([2, 3, 5, 4], output))
    np.testing.assert_allclose(value, [60 * per_pixel] * 2, rtol=1e-4, atol=2e-5)
    assert np.isfinite(gradient).all()


@COMPILED
def test_kl_matches_its_closed_form_and_stays_finite(wrap):
    kl = wrap(lambda m, s: variational.kl_from_prior(variational.posterior(m, s)))
    values = kl(tf.constant([[0.0, 3.0, 0, 0]]), tf.constant([[0.0, math.log(2), 1e4, -1e4]]))
    np.testing.assert_allclose(values[0, :2], [0, (9 + 4 - 1) / 2 - math.log(2)], atol=1e-6)
    assert np.isfinite(values).all()


@pytest.mark.parametrize("rows", [1, 4, 5])
def test_a_step_matches_values_derived_by_hand(rows):
    vae = constant([2, 0, 0, 0], 0, 0, beta=3.0, free_bits=0.5, step=7, lr=0.01)
    white = np.full((rows, 16, 16, 1), 255, np.uint8)

    losses = vae.train_step(white)

    # One latent holds 2 nats. The other three hold none, and are charged their free 0.5.
    fit = -256 * math.log(2)
    expected = {"kl": 2, "log_likelihood": fit, "loss": 3 * 3.5 - fit}
    assert losses == pytest.approx(expected, rel=2e-5)  # Sums of a thousand float32 terms.
    # Adam's first step has the size of its rate, against the sign of the gradient.
    values = vae.get_param_values()
    np.testing.assert_allclose(values["mean/bias"], [1.99, 0, 0, 0], atol=1e-5)
    np.testing.assert_allclose(values["up_0/bias"], [0.01], atol=1e-5)
    assert vae.step == 8
    free = vae.train_step(white, beta=0)
    assert free["loss"] == pytest.approx(-free["log_likelihood"], rel=2e-5)


@pytest.mark.parametrize(
    ("likelihood", "mean"),
    [("bernoulli", 0.75), ("continuous_bernoulli", 1.5 - 1 / math.log(3)), ("gaussian", 1.0)],
)
def test_decoding_gives_the_expected_pixel(likelihood, mean):
    pictures = constant(0, 0, math.log(3), likelihood=likelihood).sample(3)
    np.testing.assert_allclose(pictures, np.full((3, 16, 16, 1), mean), rtol=1e-5)


@pytest.mark.parametrize("shape", [(1, 3, 4, 3), (2, 3, 4, 3), (2, 3, 4, 9), (2, 7, 10, 9)])
@pytest.mark.parametrize("fast", [convolution.halve, convolution.double])
def test_the_fast_convolutions_and_their_gradients_equal_those_of_keras(fast, shape):
    rows, height, width, channels = shape
    if fast is convolution.halve:
        layer, shape = keras.layers.Conv2D(5, 4, 2, "same"), (rows, 2 * height, 2 * width, channels)
    else:
        layer, shape = keras.layers.Conv2DTranspose(channels, 4, 2, "same"), (*shape[:3], 5)
    x = tf.random.stateless_normal(shape, [0, 1])
    layer.build(shape)
    results = []
    for function in (layer, lambda x: fast(x, layer.kernel)):
        with tf.GradientTape() as tape:
            tape.watch(x)
            total = tf.reduce_sum(tf.sin(y := function(x)))
        results.append([y, *tape.gradient(total, [x, layer.kernel])])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_dropped_vae_frees_its_weights():
    vae = small()
    vae.fit(pictures := np.full((4, 16, 16, 1), 200, np.uint8), 1)
    vae.reconstruct(pictures)
    weights = [weakref.ref(each.value.handle) for each in vae._network.decoder.weights]
    del vae
    gc.collect()
    assert weights and not any(each() is not None for each in weights)


@pytest.mark.parametrize(
    ("size", "channels", "keypoints"), [((21, 34), 12, 0), ((1, 3), 2, 0), ((18, 9), 3, 5)]
)
def test_any_shape_round_trips_and_the_keras_models_agree(size, channels, keypoints):
    vae = tfrl.VAE(3, size, channels, filters=(4, 4, 6), keypoints=keypoints, seed=0)
    pictures = np.random.default_rng(0).integers(256, size=(5, *size, channels), dtype=np.uint8)
    vae.fit(pictures, 2)
    z = vae.encode(pictures)

    assert z.shape == (5, 3) and vae.reconstruct(pictures).shape == pictures.shape
    np.testing.assert_allclose(vae.encoder(pictures), z, atol=1e-5)
    np.testing.assert_allclose(tf.sigmoid(vae._network.decoder(z)), vae.decode(z), atol=1e-5)


def test_the_default_network_is_the_ported_one():
    shapes = {k: v.shape for k, v in tfrl.VAE(16).get_params().items() if k.endswith("kernel")}
    assert [shapes[f"down_{i}/kernel"][2:] for i in range(4)] == [
        (3, 32),
        (32, 32),
        (32, 64),
        (64, 64),
    ]
    assert shapes["features/kernel"] == (4 * 4 * 64, 256) and shapes["grid/kernel"] == (256, 1024)


def test_every_form_of_a_picture_gives_the_same_code():
    vae, (pictures, _) = small(), blobs(70)
    z = vae.encode(pictures)
    for form in (pictures / 255, pictures[..., 0], pictures.reshape(70, -1), list(pictures)):
        np.testing.assert_allclose(vae.encode(form), z, atol=1e-5)
    np.testing.assert_allclose(vae.encode(pictures[69]), z[69], atol=1e-5, strict=True)
    assert vae.decode(z[0]).shape == (16, 16, 1) and vae.encode(pictures[:0]).shape == (0, 4)


@pytest.mark.slow
@pytest.mark.parametrize("likelihood", variational.LIKELIHOODS)
def test_it_learns_to_reconstruct_unseen_pictures(likelihood):
    vae, unseen = small(likelihood=likelihood), blobs(64, seed=1)[0] / 255
    vae.fit(blobs(512)[0], 30)
    error = np.square(vae.reconstruct(unseen) - unseen).mean()
    assert error < 0.35 * unseen.var(axis=0).mean()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_high_beta_empties_the_code_and_free_bits_keep_it(seed):
    def kl(**options):
        return small(seed=seed, **options).fit(blobs(256)[0], 25)["kl"]

    assert kl(beta=50) < 0.1 and kl(beta=50, free_bits=1) > 1.5


@pytest.mark.slow
def test_training_goes_on_exactly_in_a_fresh_process(tmp_path):
    vae, (pictures, _) = small(step=100), blobs(40)
    vae.fit(pictures, 2)
    tfrl.save((vae, pictures), tmp_path / "vae.pkl")
    vae.sample(2)
    vae.fit(pictures, 2)

    code = "import tfrl; v, x = tfrl.load('vae.pkl'); v.fit(x, 2); tfrl.save(v, 'vae.pkl')"
    script(code, tmp_path)

    resumed = tfrl.load(tmp_path / "vae.pkl")
    assert resumed.step == 108 and same_params(resumed, vae)


@pytest.mark.slow
def test_given_weights_are_not_started_afresh(tmp_path):
    vae = small()
    vae.fit(blobs(32)[0], 1)
    for twin in (vae.clone(lr=1e-4), reloaded(vae, tmp_path)):
        twin.train_step(255 - blobs(8)[0])
        name = "whiten/kernel"
        assert twin.get_param_values()[name] == vae.get_param_values()[name]


@pytest.mark.slow
def test_a_frozen_encoder_still_trains_within_its_vae():
    vae, free, (pictures, _) = small(), small(), blobs(8)
    vae.encoder.trainable = False
    for each in (vae, free):
        each.train_step(pictures)
    assert same_params(vae, free)


def test_a_model_on_the_encoder_is_not_saved_as_a_separate_copy(tmp_path):
    vae = small()
    with pytest.raises(ValueError, match="share weights"):
        tfrl.save([vae, keras.Sequential([vae.encoder])], tmp_path / "both.pkl")


def test_a_diverged_update_is_left_out():
    vae = constant(1e30, 0, 0)
    before = vae.clone()
    with pytest.raises(ValueError, match="lower the learning rate"):
        vae.train_step(blobs(2)[0])
    assert same_params(vae, before) and vae.step == 0


@pytest.mark.slow
@pytest.mark.parametrize(("count", "channels"), [(1, 12), (5, 2)])
def test_tensorboard_gets_losses_and_pictures(tmp_path, monkeypatch, count, channels):
    monkeypatch.chdir(tmp_path)
    vae, pictures = small(channels=channels, step=3), blobs(count)[0].repeat(channels, axis=3)
    vae.fit(pictures, 1)
    assert not list(tmp_path.iterdir())

    losses = vae.fit(pictures, 1, log_dir="log")

    events = EventAccumulator("log").Reload()
    tags = {"KL", "Log Likelihood", "ELBO", "Beta ELBO", "State", "Reconstruction"}
    assert set(events.Tags()["tensors"]) == tags
    (elbo,) = events.Tensors("ELBO")
    assert elbo.step == 5
    assert tf.make_ndarray(elbo.tensor_proto) == pytest.approx(-losses["loss"], rel=1e-5)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.full((2, 16, 16, 1), 200.0), "range of images is unclear.*200"),
        (np.full((2, 16, 16, 1), -0.5), "range of images is unclear"),
        (np.ones((2, 16, 16, 1), np.uint8), "mask by 255"),
        (np.ones((2, 16, 16, 1), int), "unclear.*int64"),
        (np.full((2, 16, 16, 1), np.nan), "NaN"),
        (np.zeros((2, 1, 16, 16)), r"\[N, 16, 16, 1\], got \[2, 1, 16, 16\]"),
        (np.zeros((0, 16, 16, 1)), "no pictures"),
        ([np.zeros((16, 16)), np.zeros((8, 8))], "of one size"),
        ("nowhere", "nowhere does not exist"),
    ],
)
def test_bad_pictures_are_refused(images, message):
    with pytest.raises(ValueError, match=message):
        small().fit(images)


@pytest.mark.parametrize(
    "options",
    [{"img_size": (8, 8, 3)}, {"img_size": 8}, {"likelihood": "x"}, {"beta": -1}, {"filters": ()}],
)
def test_bad_settings_are_refused_by_name(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        small(**options)
