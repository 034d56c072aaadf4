"""Small batches, and updates worked out in NumPy to compare learners with."""

import gymnasium as gym
import numpy as np

RATE, TAU = 0.1, 0.25
PLAIN = {
    **{"hidden_sizes": (3,), "activation": "tanh", "optimizer": "sgd", "learning_rate": RATE},
    **{"max_grad_norm": None, "decay_steps": 0, "seed": 0},
}
BOX = gym.spaces.Box(-1, 1, (3,))
RNG = np.random.default_rng(0)
OBS, NEXT_OBS = RNG.normal(size=(2, 4, 2)).astype(np.float32)
REWARDS, DISCOUNTS, WEIGHTS = np.float32([[1, -2, 0.5, 3], [0.9, 0, 0.81, 0.9], [1, 0.5, 0.2, 1]])
INDICES, VECTORS = np.int32([0, 2, 1, 2]), RNG.uniform(-1, 1, (4, 3)).astype(np.float32)
ROWS = np.arange(4)


def scrambled(agent):
    """Give networks and targets weights of their own, and return those."""
    learner, rng, found = agent.learner, np.random.default_rng(1), {}
    for prefix, group in (("", learner.networks), ("target ", learner.targets)):
        for name, network in group.items():
            network.weights.assign(rng.normal(0, 0.6, network.weights.shape))
            found[prefix + name] = np.float64(network.weights.numpy())
    return found


def forward(agent, network, tower):
    def run(weights, *inputs):
        w = agent.learner.networks[network].by_layer(weights)
        hidden = np.tanh(np.concatenate(inputs, -1) @ w[f"{tower}_0/0"] + w[f"{tower}_0/1"])
        return hidden @ w[f"{tower}_1/0"] + w[f"{tower}_1/1"]

    return run


def descended(loss, weights):
    nudges = 1e-6 * np.eye(len(weights))
    return weights - RATE * np.array([loss(weights + d) - loss(weights - d) for d in nudges]) / 2e-6


def check(network, expected):
    np.testing.assert_allclose(network.weights.numpy(), expected, atol=2e-5)


def log_softmax(logits):
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))
