"""Stored files that hold blueprints of environments. Never write them again.

`blueprints.pkl` has a sampler three steps into a lander's episode, the reward of its next step, and
the pickles of a blank lander and of a pendulum by its id.
"""

import numpy as np
import pytest
from stored_files import STORED

import tfrl
from tfrl.storage import codec


def test_a_stored_lander_goes_on_and_a_stored_id_is_made():
    stored = tfrl.load(STORED / "blueprints.pkl")
    assert stored["sampler"].step(random=True).rewards == pytest.approx(stored["rewards"], rel=1e-4)
    assert codec.loads(stored["blank"]).unwrapped.wind_power == 3
    assert codec.loads(stored["id"]).unwrapped.g == np.float32(2)
