"""From a log of random CartPole play, estimate the value of policies that were never run."""

import gymnasium as gym
import numpy as np

import kerneltd as ktd

GAMMA = 0.9
env, rng = gym.make("CartPole-v1"), np.random.default_rng(0)
log = ktd.collect(env, lambda states: rng.integers(2, size=len(states)), steps=5000, seed=0)
starts = np.array([env.reset(seed=seed)[0] for seed in range(50)])

policies = {
    "always push left": lambda states: np.zeros(len(states), dtype=int),
    "push under the pole": lambda states: (states[:, 2] + 0.5 * states[:, 3] > 0).astype(int),
}
for name, (value, low, high) in ktd.compare(log, policies, GAMMA, starts).items():
    lengths = np.bincount(ktd.collect(env, policies[name], steps=2000, seed=1).episodes())[:-1]
    actual = np.mean((1 - GAMMA**lengths) / (1 - GAMMA))
    print(
        f"{name}: {value:.2f} (95% interval {low:.2f} to {high:.2f}); running it gives {actual:.2f}"
    )
