"""Evaluate a MountainCar policy from a log, and check the answer against Monte-Carlo rollouts."""

import time

import gymnasium as gym
import numpy as np

import kerneltd as ktd

GAMMA = 0.99
rng = np.random.default_rng(0)


def policy(states):
    """Push the way that the car is moving, but act at random a tenth of the time."""
    actions = np.where(states[:, 1] >= 0, 2, 0)
    return np.where(rng.random(len(states)) < 0.1, rng.integers(3, size=len(states)), actions)


def monte_carlo(states, rollouts=100):
    """Mean returns under MountainCar's equations, with all rollouts run side by side."""
    position, velocity = np.repeat(states, rollouts, axis=0).T
    returns, discounts = np.zeros(len(position)), np.ones(len(position))
    while discounts.max() > 1e-4:
        push = policy(np.column_stack([position, velocity])) - 1
        velocity = np.clip(velocity + 0.001 * push - 0.0025 * np.cos(3 * position), -0.07, 0.07)
        position = np.clip(position + velocity, -1.2, 0.6)
        velocity[(position == -1.2) & (velocity < 0)] = 0
        returns -= discounts
        discounts *= GAMMA * ((position < 0.5) | (velocity < 0))
    return returns.reshape(-1, rollouts).mean(axis=1)


env = gym.make("MountainCar-v0")
data = ktd.collect(env, policy, steps=20_000, seed=0)

began = time.perf_counter()
model = ktd.KernelLSTD(GAMMA).fit(data)
print(f"Fitted {len(data):,} transitions in {time.perf_counter() - began:.1f} s\n")
print(model.summary())

states = ktd.collect(env, policy, steps=10_000, seed=1).states[::10]
truth = monte_carlo(states)
error = np.sqrt(np.mean((model.predict(states) - truth) ** 2))
print(
    f"\nRMSE against Monte-Carlo values: {error:.2f}, or {error / truth.std():.1%} of their spread"
)

ax = ktd.plots.value_function(model, [0, 1])
ax.set(xlabel="position", ylabel="velocity")
ax.figure.savefig("mountaincar.png", dpi=110)
print("Saved mountaincar.png")
