"""Small environments and agents for the tests of model-free learning."""

import gymnasium as gym
import numpy as np

import tfrl

TINY = {"hidden_sizes": (8,), "seed": 0}
REPLAY = TINY | {"random_steps": 8, "batch_size": 4, "update_every": 2, "updates": 1}
ROUNDS = TINY | {"rollout_steps": 16, "batch_size": 8, "epochs": 2}


class Spaces(gym.Env):
    """Random observations from any space. It checks the actions, and ends after `length` steps."""

    def __init__(self, observations=None, actions=None, length=5):
        self.observation_space = observations or gym.spaces.Box(-1, 1, (2,))
        self.action_space = actions or gym.spaces.Discrete(3)
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.t = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.t += 1
        return self.observation_space.sample(), self.pay(action), self.t == self.length, False, {}

    def pay(self, action):
        return float(np.sum(action))


class Arms(gym.Env):
    """One pull. A Box action pays minus its squared distance from `pays`."""

    def __init__(self, pays, actions=None):
        self.observation_space = gym.spaces.Box(1, 2, (1,))
        self.action_space, self.pays = actions or gym.spaces.Discrete(len(pays)), pays

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        is_box = isinstance(self.action_space, gym.spaces.Box)
        reward = -np.square(action - self.pays).sum() if is_box else self.pays[action]
        return np.ones(1, np.float32), float(reward), True, False, {}


class Treadmill(Arms):
    """Pays 1 and stops after one step: by a true ending, or by a time limit."""

    def __init__(self, ends, actions):
        super().__init__([0], actions)
        self.ends = ends

    def step(self, action):
        return np.ones(1, np.float32), 1.0, self.ends, not self.ends, {}


class Cue(gym.Env):
    """Shows a cue, and pays for repeating it three steps later."""

    observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.t = int(self.np_random.integers(2)), 0
        return self.cue, {}

    def step(self, action):
        self.t += 1
        return 2, float(self.t == 4 and action == self.cue), self.t == 4, False, {}


def train(agent, env, steps, run_dir=None, **options):
    return tfrl.train(agent, env, steps, run_dir, progress=False, **options)
