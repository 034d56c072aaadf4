import inspect

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from controllers import controller, keep_start, near_origin
from toys import Point

import tfrl

both_planners = pytest.mark.parametrize("use_cem", [False, True], ids=["shooting", "cem"])


def test_ported_defaults():
    defaults = {n: p.default for n, p in inspect.signature(tfrl.MPCController).parameters.items()}
    ported = {"reward_model": None, "use_reward_model": False, "discount": 1, "use_cem": False}
    ported |= {"n_candidates": 1024, "horizon": 10, "num_cem_iters": 8, "percent_elites": 0.05}
    assert defaults.items() >= ported.items()
    assert controller(use_cem=True, n_candidates=1024)._planner.planner.elites == 51


def test_cem_is_within_2_percent_of_the_riccati_optimum():
    a, b = np.array([[1, 0.2], [0, 1]]), np.array([[0.02], [0.2]])
    q, r = np.diag([1.0, 0.1]), 0.1
    p = q
    for _ in range(1000):
        p = q + a.T @ p @ a - a.T @ p @ b @ b.T @ p @ a / (r + b.T @ p @ b)
    policy = tfrl.MPCController(
        Point(low=[-4], high=[4], size=2),
        lambda x, u: x @ np.float32(a.T) + u @ np.float32(b.T),
        reward_fn=lambda x, u, _: -(x[:, 0] ** 2 + 0.1 * x[:, 1] ** 2 + r * u[:, 0] ** 2),
        use_cem=True,
        horizon=12,
        seed=0,
    )
    x = np.array([[1.0, 0.0], [-0.5, 1.0], [0.8, 0.6]])
    optimum, cost = np.einsum("ni,ij,nj->n", x, p, x), 0

    for _ in range(40):
        u = policy.get_actions(x)[0]
        cost += np.einsum("ni,ij,nj->n", x, q, x) + r * u[:, 0] ** 2
        x = x @ a.T + u @ b.T

    print("cost over optimum:", cost / optimum)
    np.testing.assert_array_less(0.999 * optimum, cost)
    np.testing.assert_array_less(cost, 1.02 * optimum)


@both_planners
def test_environments_with_opposite_goals_get_opposite_actions(use_cem):
    actions, _ = controller(use_cem=use_cem).get_actions([[0.5], [-0.5], [0.1]])
    np.testing.assert_allclose(actions, [[-0.5], [0.5], [-0.1]], atol=0.03)


@both_planners
def test_actions_lie_in_a_float64_box_of_any_shape(use_cem):
    low, high = np.array([[0.1, -3.0], [5.0, 0.7]]), np.array([[0.3, -1.1], [6.0, 0.7]])
    env = Point(action_space=gym.spaces.Box(low, high, dtype=np.float64), size=4)
    policy = controller(env, lambda obs, a: obs + tf.reshape(a, [-1, 4]), use_cem=use_cem)

    action, _ = policy.get_action(np.zeros(4))

    assert env.action_space.contains(action)
    np.testing.assert_allclose(action, [[0.1, -1.1], [5.0, 0.7]], atol=0.2)


@both_planners
def test_discrete_actions_keep_their_start(use_cem):
    env = Point(action_space=gym.spaces.Discrete(5, start=-2))
    policy = controller(env, lambda obs, a: obs + tf.cast(a, tf.float32)[:, None], use_cem=use_cem)
    assert policy.get_actions([[2.0], [-1.0], [0.0]])[0].tolist() == [-2, 1, 0]


@pytest.mark.parametrize(
    ("discount", "limit", "expected"),
    [(1, 9, 1 + 2 + 3 + 4), (0.5, 9, 1 + 1 + 0.75 + 0.5), (0.5, 2, 1 + 1)],
)
def test_score_discounts_and_keeps_the_ending_steps_reward(discount, limit, expected):
    policy = controller(
        # Past the ending the state is NaN, which must not matter.
        dynamics=lambda obs, action: tf.where(obs < limit, obs + 1, np.nan),
        reward_fn=lambda obs, action, next_obs: next_obs[:, 0],
        termination_fn=lambda obs, action, next_obs: next_obs[:, 0] >= limit,
        horizon=4,
        discount=discount,
    )
    assert policy.get_action([0.0])[1]["predicted_return"] == expected


@both_planners
@pytest.mark.parametrize("broken", ["reward", "infinite reward", "state"])
def test_a_rollout_that_yields_nan_never_wins(use_cem, broken):
    # The failing actions lie between the two best, and every sound reward is negative.
    def spoil(kind, action, value, bad=np.nan):
        return tf.where(tf.abs(action) < 0.5, bad, value) if broken == kind else value

    def reward(obs, action, next_obs):
        value = spoil("reward", action, -1 - tf.abs(action))
        return spoil("infinite reward", action, value, np.inf)[:, 0]

    policy = controller(
        dynamics=lambda obs, action: spoil("state", action, obs), reward_fn=reward, use_cem=use_cem
    )
    np.testing.assert_allclose(np.abs(policy.get_actions(np.zeros((8, 1)))[0]), 0.53, atol=0.0301)


@both_planners
def test_when_all_rollouts_fail_it_warns_and_stays_in_bounds(use_cem):
    policy = controller(dynamics=lambda obs, action: obs * np.nan, use_cem=use_cem)
    with pytest.warns(RuntimeWarning, match="every plan led to NaN"):
        assert abs(policy.get_action([0.0])[0]) <= 1


def test_warm_start_shifts_the_plan_and_pads_with_the_middle():
    policy = controller(Point(low=[0], high=[10]), horizon=3, planner=keep_start)
    state = policy.initial_state(1) | {"plan": np.float32([[[1], [2], [3]]])}

    action, after, info = policy.act([[0.0]], state)

    assert (action.item(), after["plan"].ravel().tolist()) == (1, [2, 3, 5])
    assert info["predicted_return"] == -(1**2 + 3**2 + 6**2)
    assert state["plan"].ravel().tolist() == [1, 2, 3]


def test_warm_start_lets_a_small_search_improve_from_step_to_step():
    def reward(obs, action, next_obs):
        return -((action[:, 0] - 0.8) ** 2)

    policy = controller(
        reward_fn=reward, use_cem=True, horizon=15, n_candidates=60, num_cem_iters=1
    )
    actions = [policy.get_actions(np.zeros((20, 1)))[0].mean() for _ in range(15)]
    assert actions[0] < 0.35 and actions[-1] > 0.65


def test_hidden_state_follows_real_steps_and_resets_by_row():
    model = tfrl.RNNDynamics(Point(), hidden_sizes=(4,), seed=0)
    policy = controller(dynamics=model, horizon=3, use_cem=True)
    hidden = model.get_initial_hidden(2)
    for obs in ([[0.3], [-0.8]], [[0.5], [0.1]]):
        hidden = model.predict(obs, policy.get_actions(obs)[0], hidden)[1]
    np.testing.assert_allclose(policy._held["hidden"][:, 0], hidden, atol=1e-6)
    before = dict(policy._held)

    policy.reset([True, False])

    for name, value in policy._held.items():
        assert before[name][0].any() and not value[0].any()
        np.testing.assert_array_equal(value[1], before[name][1])


def test_each_environments_plans_start_from_its_own_hidden_state():
    model = tfrl.RNNDynamics(Point(), hidden_sizes=(4,), seed=0)
    policy = controller(dynamics=model, horizon=2, planner=keep_start)
    start = hidden = np.random.default_rng(0).normal(size=(3, 8)).astype(np.float32)
    obs, expected = np.zeros((3, 1)), 0
    for _ in range(2):
        obs, hidden = model.predict(obs, np.zeros((3, 1)), hidden)
        expected -= obs[:, 0] ** 2

    info = policy.act(np.zeros((3, 1)), policy.initial_state(3) | {"hidden": start[:, None]})[2]

    np.testing.assert_allclose(info["predicted_return"], expected, rtol=1e-4)


def test_a_particle_stays_with_one_member():
    model = tfrl.DynamicsEnsemble(Point(), num_models=2, hidden_sizes=())
    settings = {"kernel_0": np.zeros((2, 2, 2)), "bias_0": [[[1, -40]], [[-3, -40]]]}
    model.set_params(model.get_param_values() | settings | {"min_log_variance": [-40.0]})
    policy = controller(dynamics=model, horizon=2, n_particles=6)

    # One member goes to 1 and 2, the other to -3 and -6.
    score = policy.get_action([0.0])[1]["predicted_return"]
    assert score == pytest.approx(-((1 + 4) + (9 + 36)) / 2)


def test_novelty_penalty_breaks_ties_towards_the_training_data():
    model = tfrl.MLPDynamics(Point(), hidden_sizes=())
    statistics = {"input_mean": [3.0, 0.0], "input_std": [0.5, 1.0]}
    model.set_params(model.get_param_values() | statistics | {"kernel_0": [[[0.0], [1.0]]]})
    policy = controller(
        dynamics=model,
        reward_fn=lambda obs, *_: 0 * obs[:, 0] + 1,
        novelty_penalty=0.1,
        use_cem=True,
    )

    actions, info = policy.get_actions([[3.4], [0.0]])

    # The first can reach the mean. The second stops 2 short of it, which is 4 deviations.
    np.testing.assert_allclose(actions, [[-0.4], [1]], atol=0.01)
    np.testing.assert_allclose(info["predicted_return"], [1, 1 - 0.1 * np.log(17)], atol=1e-4)


def test_a_planner_can_follow_the_gradient_of_the_score():
    def ascend(objective, start, bounds, seed):
        score = objective(start[:, None])[:, 0]
        return start + 0.1 * tf.gradients(score, start)[0], score

    action, _ = controller(planner=ascend, horizon=2).get_action([0.5])

    # The return is -(0.5 + a)**2 - (0.5 + a + b)**2, whose slope in a is -2 at a = b = 0.
    np.testing.assert_allclose(action, [-0.2], atol=1e-6)


def test_a_refit_changes_the_plan_without_a_new_trace():
    model = tfrl.MLPDynamics(Point(), hidden_sizes=(), learning_rate=0.03, buffer_size=200, seed=0)
    policy = controller(dynamics=model, use_cem=True)
    obs, actions = np.random.default_rng(0).uniform(-1, 1, (2, 200, 1))

    for gain in (1, -5):  # The second fit changes weights and statistics.
        model.fit(obs, actions, obs + gain * actions)
        assert policy.get_action([0.5])[0] == pytest.approx(-0.5 / gain, abs=0.02)
    assert policy._program.function.experimental_get_tracing_count() == 1


def test_the_plan_is_one_xla_program(pendulum):
    model = tfrl.DynamicsEnsemble(pendulum, hidden_sizes=(8,))
    policy = tfrl.MPCController(pendulum, model, use_cem=True, n_candidates=20)
    state = policy.initial_state(2)
    inputs = (tf.zeros([2, 3]), tf.constant([1, 2]), state["plan"], state["hidden"])

    hlo = policy._program.function.experimental_get_compiler_ir(*map(tf.constant, inputs))("hlo")

    assert " while(" in hlo and " dot(" in hlo
    assert not any(crossing in hlo for crossing in ("infeed", "outfeed", " send(", "callback"))


def test_a_keras_model_of_obs_and_action_serves_as_dynamics():
    inputs = [keras.Input((1,)), keras.Input((1,))]
    policy = controller(dynamics=keras.Model(inputs, keras.layers.Subtract()(inputs)))
    assert policy.get_action([0.5])[0] == pytest.approx(0.5, abs=0.02)


class Paying(gym.Wrapper):
    def reward(self, obs, action, next_obs):
        return tf.fill(tf.shape(obs)[:1], 3.0)

    def termination(self, obs, action, next_obs):
        return tf.fill(tf.shape(obs)[:1], True)


def constant(model_type, env, bias):
    model = model_type(env, num_models=1, hidden_sizes=())
    values = model.get_param_values()
    model.set_params(values | {"kernel_0": 0 * values["kernel_0"], "bias_0": [[[bias]]]})
    return model


def test_reward_and_termination_come_from_the_first_source_given():
    plain = gym.make("CartPole-v1")
    models = {
        "reward_model": constant(tfrl.RewardModel, plain, 5.0),
        "termination_model": constant(tfrl.TerminationModel, plain, 0.0),  # Even odds.
    }
    functions = {
        "reward_fn": lambda obs, *_: obs[:, 0] + 7,
        "termination_fn": lambda obs, *_: obs[:, 0] > 1,
    }

    def score(env, **sources):
        policy = tfrl.MPCController(env, lambda obs, action: obs, horizon=2, **sources)
        return policy.get_action(np.zeros(4))[1]["predicted_return"]

    assert score(plain) == 1 + 1
    assert score(Paying(plain)) == 3
    assert score(Paying(plain), **models) == 5 + 2.5
    assert score(Paying(plain), **models, **functions) == 7 + 7


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": Point(low=[-np.inf])}, "unbounded.*finite low and high"),
        ({"reward_fn": None}, "reward is unknown.*reward_model="),
        ({"reward_fn": lambda o, a, n: np.cos(n[:, 0])}, "reward_fn.*tf.cos for np.cos"),
        ({"reward_fn": lambda o, a, n: tf.numpy_function(np.sum, [n], tf.float32)}, "compiled"),
        ({"reward_fn": lambda o, a, n: tf.reduce_sum(n)}, r"must give shape \[3\]"),
        ({"reward_fn": lambda o: o}, "reward_fn cannot be compiled.*positional argument"),
        (
            {"dynamics": lambda o, a: tf.concat([o, a], 1)},
            r"dynamics_model must give shape \[3, 1\]",
        ),
        ({"dynamics": "model.pkl"}, "dynamics_model must be"),
        ({"reward_model": near_origin}, "pass a function as reward_fn"),
        ({"use_reward_model": True}, "needs a model"),
        ({"novelty_penalty": 1}, "needs the statistics of the training data"),
        ({"horizon": 0}, "horizon must be a whole number of at least 1"),
        ({"percent_elites": 5}, r"percent_elites must be in \(0, 1\]"),
        ({"discount": np.nan}, "discount"),
    ],
)
def test_bad_settings_are_refused_at_construction(settings, message):
    with pytest.raises(ValueError, match=message):
        controller(**settings)


def test_a_compiled_model_cannot_be_swapped_unnoticed():
    with pytest.raises(AttributeError):
        controller().dynamics_model = tf.subtract


def test_a_model_of_another_environment_is_refused(pendulum):
    with pytest.raises(ValueError, match="same environment"):
        tfrl.MPCController(pendulum, tfrl.MLPDynamics(Point(), hidden_sizes=()))


@pytest.mark.parametrize(("obs", "message"), [([0, 0], r"shape \[N, 1\]"), ([np.nan], "NaN")])
def test_bad_observations_are_refused(obs, message):
    with pytest.raises(ValueError, match=message):
        controller().get_action(obs)
