"""Learn to balance CartPole from a log of random play."""

import gymnasium as gym
import numpy as np

import kerneltd as ktd

env, rng = gym.make("CartPole-v1"), np.random.default_rng(0)
log = ktd.collect(env, lambda states: rng.integers(2, size=len(states)), steps=5000, seed=0)
model = ktd.KernelLSPI(gamma=0.95).fit(log)
print(f"Converged: {model.converged_}, after {model.n_iter_} rounds")

for name, data in ("Random", log), ("Learned", ktd.collect(env, model.act, steps=3000, seed=1)):
    print(f"{name} policy: {np.bincount(data.episodes())[:-1].mean():.0f} steps an episode")
