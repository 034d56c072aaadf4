import copy
import pickle

import cloudpickle
import keras
import numpy as np
import pytest
from helpers import transitions
from toys import Point

import tfrl


class Everything(tfrl.Serializable):
    def __init__(self, a, b=2, *rest, c=3, **more):
        self.quick_init(locals())
        self.seen = (a, b, rest, c, more)


class Child(Everything):
    def __init__(self, half):
        self.quick_init(locals())
        super().__init__(2 * half)


class Forgetful(Everything):
    def __init__(self, half):
        super().__init__(2 * half)


def small(seed=0, **settings):
    return tfrl.MLPDynamics(Point(), **{"hidden_sizes": (3,), "seed": seed} | settings)


@pytest.mark.parametrize(
    "copier",
    [
        copy.deepcopy,
        tfrl.Serializable.clone,
        lambda obj: pickle.loads(pickle.dumps(obj)),
        lambda obj: pickle.loads(cloudpickle.dumps(obj)),
    ],
)
def test_every_kind_of_argument_survives_and_the_first_call_wins(copier):
    assert copier(Everything(1, 5, 6, 7, c=8, d=9)).seen == (1, 5, (6, 7), 8, {"d": 9})
    assert copier(Child(4)).seen[0] == 8


def test_a_subclass_that_forgets_quick_init_is_told_so():
    with pytest.raises(ValueError, match="Forgetful.*quick_init"):
        pickle.dumps(Forgetful(4))


def test_clone_replaces_arguments_by_name():
    twin = Everything(1, 5, 6, c=8, d=9).clone(b=0, c=0, e=0)
    assert twin.seen == (1, 0, (6,), 0, {"d": 9, "e": 0})
    with pytest.raises(ValueError, match="no argument 'width'"):
        small().clone(width=3)


def test_clone_keeps_parameters_that_fit_and_shares_no_variable():
    model = small()
    model.set_params(small(seed=1).get_param_values())

    for twin in (model.clone(), model.clone(learning_rate=0.1)):
        np.testing.assert_equal(twin.get_param_values(), model.get_param_values())
        assert twin.get_params()["kernel_0"] is not model.get_params()["kernel_0"]
    assert model.clone(hidden_sizes=(5,)).get_param_values()["kernel_0"].shape == (1, 2, 5)


def test_clone_copies_a_users_network():
    model = small(network=keras.Sequential([keras.layers.Dense(1)]))
    twin = model.clone()
    np.testing.assert_equal(twin.get_param_values(), model.get_param_values())
    assert twin.get_params()["network/0"] is not model.get_params()["network/0"]


def test_a_controllers_clone_shares_its_model_and_leaves_a_new_one_alone(pendulum):
    first, second = (tfrl.MLPDynamics(pendulum, hidden_sizes=(3,), seed=seed) for seed in (0, 1))
    policy, before = tfrl.MPCController(pendulum, first), second.get_param_values()

    assert policy.get_params()["dynamics_model/kernel_0"] is first.get_params()["kernel_0"]
    assert policy.clone(horizon=2).dynamics_model is first
    assert policy.clone(dynamics_model=second).dynamics_model is second
    np.testing.assert_equal(second.get_param_values(), before)


def test_param_values_are_copies():
    model = small()
    model.get_param_values()["kernel_0"][:] = 9
    assert (model.get_param_values()["kernel_0"] != 9).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda values: values.pop("target_std"), "no value.*target_std"),
        (lambda values: values.update(extra=1), "no parameter 'extra'"),
        (lambda values: values.update(target_std=np.ones(2)), r"'target_std' has shape \(1,\)"),
    ],
)
def test_wrong_names_or_shapes_raise_and_assign_nothing(change, message):
    model, values = small(), small(seed=1).get_param_values()
    change(values)
    with pytest.raises(ValueError, match=message):
        model.set_params(values)
    np.testing.assert_equal(model.get_param_values(), small().get_param_values())


def test_loading_leaves_other_models_alone(pendulum, pendulum_paths):
    other = tfrl.MLPDynamics(pendulum, hidden_sizes=(3,))
    other.fit(*transitions(pendulum_paths), epochs=1)
    before = other.get_param_values()
    pickle.loads(pickle.dumps(small()))
    np.testing.assert_equal(other.get_param_values(), before)
