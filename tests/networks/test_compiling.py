"""The short cuts through TensorFlow's private API, and the way back to the public one."""

import numpy as np
import pytest
import tensorflow as tf

from tfrl import device


def test_this_tensorflow_has_both_short_cuts():
    for short_cut in (device._direct_call, device._direct_launch):
        assert device._quickest(short_cut) is short_cut


def missing(trace):
    return trace._renamed


def changed(trace):
    return lambda inputs, further: inputs


def wrong(trace):
    return lambda inputs: [tf.zeros(2), tf.zeros(2)]


@pytest.mark.parametrize("broken", [missing, changed, wrong])
def test_a_short_cut_that_fails_its_first_call_is_not_taken(broken, monkeypatch):
    monkeypatch.setattr(device, "_direct_call", broken)
    monkeypatch.setattr(device, "_direct_launch", broken)
    total = tf.Variable([0.0])
    program = device.Compiled(lambda x: [total.assign_add(x)], jit_compile=False)
    calls = [program, program.to_arrays, program.packed] * 2
    assert [float(call(np.ones(1, np.float32))[0][0]) for call in calls] == [1, 2, 3, 4, 5, 6]
