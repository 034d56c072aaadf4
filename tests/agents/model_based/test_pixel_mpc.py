import json

import gymnasium as gym
import keras
import numpy as np
import pytest
from helpers import ROOT, fails, python, same_params
from PIL import Image

import tfrl
from tfrl.cli.main import main
from tfrl.envs.spaces import ActionCoder
from tfrl.images import pixels
from tfrl.models.vae.predictive import PredictiveTrainer
from tfrl.replay.films import Films

QUICK = [
    *("train", "pixel_mpc", "--img-size", "8", "8", "--filters", "4", "--hidden-sizes", "4"),
    *("--vae-updates", "3", "2", "--random-steps=10", "--refit-steps=10"),
    *("--max-path-length=10", "--epochs=1", "--horizon=2", "--n-candidates=10", "--num-models=1"),
]


class Echo(tfrl.Policy):
    def act(self, obs, state, *, deterministic=False):
        return np.zeros((len(obs), 2), np.float32), state, {"seen": obs}


def point_mass(time_steps=3):
    env = gym.make("tfrl.envs:tfrl/PointMass-v0", render_mode="rgb_array")
    return tfrl.ImgWrapperEnv(env, img_size=(16, 16, 3), time_steps=time_steps)


def film(start, length):
    times = np.arange(start, start + length + 1)
    return {"frames": times.reshape(-1, 1, 1, 1), "actions": times[:-1], "rewards": -times[:-1]}


def test_clips_never_cross_a_reset():
    films = Films()
    films.episodes += [film(0, 3), film(10, 1)]

    clips = next(films.clips(100, 2, 2, np.random.default_rng(0)))

    found = {(*f.ravel(), *a, *real) for f, a, _, real in zip(*clips, strict=True)}
    assert found == {
        (0, 0, 1, 2, 0, 1, True, True),
        (0, 1, 2, 3, 1, 2, True, True),
        (1, 2, 3, 3, 2, 2, True, False),
        (10, 10, 11, 11, 10, 10, True, False),
    }
    np.testing.assert_array_equal(clips.rewards, -clips.actions)


def test_a_clip_is_shifted_as_a_whole():
    clips = np.zeros((200, 2, 7, 7, 1), np.uint8)
    clips[:, 0, 3, 3] = clips[:, 1, 3, 4] = 1
    places = pixels.shifted(clips, 1, np.random.default_rng(0)).reshape(200, 2, -1).argmax(axis=2)
    assert (places[:, 1] == places[:, 0] + 1).all() and len(set(places[:, 0])) == 9


def test_the_predictive_loss_matches_values_derived_by_hand(monkeypatch):
    vae = tfrl.VAE(1, (2, 2), 1, filters=(1,))
    coder, rng = ActionCoder(gym.spaces.Box(-1, 1, (1,))), np.random.default_rng(0)
    trainer = PredictiveTrainer(vae, coder, 2, 7.0, 5.0, 0, rng)
    for weight in trainer._own.values():  # Both heads now predict zero: no change, and no reward.
        weight.assign(np.zeros(weight.shape))
    monkeypatch.setattr(vae._network, "encode", lambda x: (4 * x[:, 0, 0], 0 * x[:, 0, 0]))
    frames = np.broadcast_to(np.float32([0, 1, 2, 3])[:, None, None, None] / 4, (2, 4, 2, 2, 1))
    columns = ([[[0], [0]]] * 2, [[1, 3]] * 2, [[1, 1], [1, 0]], [[0]] * 2, [1, 2], [7, 7])

    terms = trainer._terms(keras.ops.array(frames), *map(np.float32, columns))

    # The codes 0, 1, 2, 3 have variance 1.25, which is below the second clip's floor of 2.
    # Staying at 1 misses the next two by 1 and 2.
    prediction, reward = np.array([2.5, 0.5]) / 1.25, np.array([5, 0.5])
    np.testing.assert_allclose(terms["prediction_error"], prediction, rtol=1e-3)
    np.testing.assert_allclose(terms["reward_error"], reward)
    expected = 4.5 - terms["log_likelihood"] + 7 * prediction * [1, 1.25 / 2] + 5 * reward
    np.testing.assert_allclose(terms["loss"], expected, rtol=1e-3)


def test_acting_and_fitting_see_the_same_states():
    env, vae = point_mass(), tfrl.VAE(2, (16, 16), filters=(4,), seed=0)
    policy = tfrl.LatentPolicy(env, vae, Echo())
    stacks = np.stack([env.reset(seed=0)[0], *(env.step([1, 1])[0] for _ in range(3))])

    seen = policy.get_actions(stacks)[1]["seen"]

    z = vae.encode(stacks[..., :3])
    np.testing.assert_allclose(seen[0], [*z[0], 0, 0, 0, 0], atol=1e-5)
    np.testing.assert_allclose(seen[3], [*z[3], *(z[3] - z[2]), *(z[2] - z[1])], atol=1e-5)
    np.testing.assert_allclose(policy.states_of(stacks[..., :3]), seen, atol=1e-5)


def test_mismatched_parts_and_encoding_twice_are_refused(pendulum):
    env, vae = point_mass(1), tfrl.VAE(2, (16, 16), filters=(4,))
    policy = tfrl.LatentPolicy(env, vae, Echo())
    for make, message in [
        (lambda: tfrl.Sampler(env, policy, 1, 1, vae=vae), "encoded twice"),
        (lambda: policy.get_action(np.zeros(2)), "encodes them itself"),
        (lambda: tfrl.LatentPolicy(pendulum, vae, Echo()), "use tfrl.ImgWrapperEnv"),
        (lambda: tfrl.LatentPolicy(env, tfrl.VAE(2, (8, 8), filters=(4,)), Echo()), "no stack"),
        (lambda: tfrl.PixelMPCAgent(policy), "reward_model"),
    ]:
        with pytest.raises(ValueError, match=message):
            make()


@pytest.mark.slow
def test_a_run_resumes_exactly_and_one_file_holds_its_policy(tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    for run, steps in ((whole, 30), (broken, 15), (broken, 25), (broken, 30)):
        main([*QUICK, f"--steps={steps}", f"--run-dir={run}"])

    assert (whole / "progress.csv").read_text() == (broken / "progress.csv").read_text()
    policy = tfrl.load(broken / "policy.pkl")
    assert same_params(policy, tfrl.load(whole / "policy.pkl")) and policy.vae.step == 5
    assert not policy.vae.get_state()["optimizer"]
    frames = np.random.default_rng(0).integers(256, size=(2, 8, 8, 3), dtype=np.uint8)
    encoder = keras.saving.load_model(broken / "encoder.keras")
    np.testing.assert_allclose(encoder(frames), policy.vae.encode(frames), atol=1e-4)

    # The models hold the final VAE's codes of all the frames, and no older ones.
    agent = tfrl.load(broken / "checkpoint.pkl")["agent"]
    inputs = agent.policy.inner.dynamics_model.get_state()["data"]["inputs"]
    codes = policy.vae.encode(
        np.concatenate([f["frames"][:-1] for f in agent.get_state()["films"]])
    )
    np.testing.assert_allclose(inputs[:20, : codes.shape[1]], codes, atol=1e-5)

    (broken / "policy.pkl").rename(alone := tmp_path / "policy.pkl")
    flags = ["--episodes=2", "--json", f"--video={tmp_path}/film.gif"]
    result = json.loads(python("-m", "tfrl", "evaluate", alone, *flags).stdout)
    expected = tfrl.evaluate(policy, "tfrl/PointMass-v0", 2, max_path_length=10)  # As it trained.
    assert result["returns"] == expected.returns
    assert Image.open(tmp_path / "film.gif").size == (64, 64)


@pytest.mark.slow
def test_discrete_actions_and_endings_are_learned_too(tmp_path):
    main(
        [*QUICK, "--env=CartPole-v1", "--max-path-length=60", "--steps=90", f"--run-dir={tmp_path}"]
    )
    controller = tfrl.load(tmp_path / "checkpoint.pkl")["agent"].policy.inner
    assert controller.termination_model.get_state()["data"]["targets"].any()


def test_an_environment_without_frames_is_refused(tmp_path, capsys):
    message = fails(capsys, *QUICK, "--env=toys:ToyPoint-v0", "--run-dir", tmp_path)
    assert "no frames to learn from" in message


@pytest.mark.slow
def test_the_point_mass_is_learned_from_pixels(tmp_path):
    python(ROOT / "experiments" / "pixel_mpc.py", "--steps=2000", "--seed=7", "--run-dir", tmp_path)
    # Random actions score about -47, and planning from the true state about -8.
    assert tfrl.evaluate(tfrl.load(tmp_path / "policy.pkl")).mean_return > -18
