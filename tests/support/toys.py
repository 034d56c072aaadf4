"""Small environments and policies. Workers import this module, so it leaves TensorFlow alone."""

import ctypes.util
import os
import sys
import threading
import time

import gymnasium as gym
import numpy as np

import tfrl


class Point(gym.Env):
    """A point that moves by its action, and pays its squared distance from the origin."""

    def __init__(self, low=(-1.0,), high=(1.0,), action_space=None, size=None):
        if action_space is None:
            action_space = gym.spaces.Box(np.float32(low), np.float32(high))
        self.action_space = action_space
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size or len(low),))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, self.observation_space.shape).astype(np.float32)
        return self.x, {}

    def step(self, action):
        self.x += action  # In place: every observation is the same buffer.
        return self.x, -float(self.x @ self.x), False, False, {}


class Countdown(Point):
    """Counts down from a random start, and terminates at zero."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = np.float32([self.np_random.integers(2, 9)])
        return self.x, {}

    def step(self, action):
        self.x -= 1
        ended = bool(self.x[0] == 0)
        return self.x, 1.0, ended, False, {"success": True} if ended else {}


class Informer(Point):
    """Tells which process it runs in, and prints, as BabyAI does."""

    def step(self, action):
        print("noise on standard output")
        info = {"pid": os.getpid(), "tensorflow": "tensorflow" in sys.modules}
        return *super().step(action)[:4], info


class Faulty(Point):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def step(self, action):
        if self.fault == "exit":
            os._exit(3)
        if self.fault == "hang":
            print("hanging", file=sys.stderr, flush=True)
            time.sleep(600)
        if self.fault == "nan":
            return super().step(action * np.nan)
        raise KeyError("the gearbox fell off")


class Unpicklable(Point):
    """Holds a lock. If not `repeatable`, its steps ignore the seed too."""

    def __init__(self, repeatable=True):
        super().__init__()
        self.lock, self.repeatable = threading.Lock(), repeatable

    def step(self, action):
        rng = self.np_random if self.repeatable else np.random.default_rng()
        return super().step(action + rng.normal())


class Clock(tfrl.Policy):
    """Acts at random, and reports the age of each episode from its state."""

    def __init__(self, size=1, seed=0):
        self.quick_init(locals())
        super().__init__(seed)
        self.size = size

    def initial_state(self, n):
        return {"age": np.zeros(n, int)}

    def act(self, obs, state, *, deterministic=False):
        actions = self.rng.uniform(-1, 1, (len(state["age"]), self.size)).astype(np.float32)
        return actions * (not deterministic), {"age": state["age"] + 1}, {"age": state["age"]}


class Idle(tfrl.Serializable):
    """An agent that only plays its policy."""

    def __init__(self, policy):
        self.quick_init(locals())
        self.policy, self.initial_state, self.act = policy, policy.initial_state, policy.act

    def observe(self, step):
        pass

    def update(self):
        return {"loss": 0.0}

    def policy_snapshot(self):
        return self.policy.clone()


def has_osmesa():
    return ctypes.util.find_library("OSMesa") is not None


gym.register("ToyPoint-v0", "toys:Point", max_episode_steps=10)
gym.register("ToyCountdown-v0", "toys:Countdown")
gym.register("ToyNaN-v0", "toys:Faulty", kwargs={"fault": "nan"}, disable_env_checker=True)
gym.register("ToyUnbounded-v0", "toys:Point", kwargs={"low": [-np.inf], "high": [np.inf]})
gym.register("ToyMulti-v0", "toys:Point", kwargs={"action_space": gym.spaces.MultiDiscrete([2, 2])})
