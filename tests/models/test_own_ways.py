"""Things that researchers do to models and agents in the course of their work."""

import gymnasium as gym
import keras
import numpy as np
import pytest
import toys
from helpers import reloaded, same_params

import tfrl


def dense(*sizes, inputs=None, name=None):
    first = [keras.Input((inputs,))] if inputs else []
    return keras.Sequential([*first, *map(keras.layers.Dense, sizes)], name=name)


def test_values_without_statistics_load_into_a_guided_controller(pendulum):
    def guided(seed, **settings):
        guide = tfrl.SAC(pendulum, hidden_sizes=(2,), seed=seed, **settings)
        model = tfrl.MLPDynamics(pendulum, hidden_sizes=(2,), seed=seed)
        return tfrl.MPCController(pendulum, model, guide=guide, discount=0.99)

    raw, other = guided(0, standardize=False), guided(1)
    other.set_params(raw.get_param_values())
    assert same_params(raw, other)


def test_a_reward_model_is_fitted_to_raw_rewards_within_an_endless_episode():
    env = gym.wrappers.NormalizeReward(gym.wrappers.TransformReward(toys.Point(), lambda _: 7.0))
    reward = tfrl.RewardModel(env, num_models=1, hidden_sizes=(2,), batch_size=8, seed=0)
    policy = tfrl.MPCController(env, lambda obs, a: obs + a, reward, n_candidates=2, horizon=1)
    tfrl.train(agent := tfrl.MPCAgent(policy, epochs=1), env, 260, progress=False)
    assert agent.is_trained and set(reward.get_state()["data"]["targets"].ravel()) == {7}


def test_a_layer_that_is_frozen_after_a_fit_stays_as_it_is_and_is_saved(tmp_path):
    network, data = dense(2, 1), np.random.default_rng(0).normal(size=(3, 20, 1))
    model = tfrl.MLPDynamics(toys.Point(), network=network, batch_size=4, seed=0)
    model.fit(*data, epochs=1)
    network.layers[0].trainable = False
    before = network.layers[0].get_weights()
    model.fit(epochs=1)
    np.testing.assert_equal(network.layers[0].get_weights(), before)
    assert same_params(reloaded(model, tmp_path), model)


def test_an_actor_and_a_critic_may_have_the_same_name(pendulum):
    own = {"actor": dense(2, inputs=3, name="net"), "critic": dense(1, inputs=3, name="net")}
    assert tfrl.PPO(pendulum, **own).networks.keys() == {"policy", "critic"}


def test_an_optimiser_that_scales_its_loss_is_refused(pendulum):
    with pytest.raises(ValueError, match="loss_scale_factor"):
        tfrl.MLPDynamics(pendulum, optimizer=keras.optimizers.SGD(loss_scale_factor=8.0))
