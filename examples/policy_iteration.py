"""Learn to drive MountainCar up its hill, and write the policy for C++ to run."""

import gymnasium as gym
import numpy as np

import kerneltd as ktd

env = gym.make("MountainCar-v0")
controller = ktd.KernelLSPI(gamma=0.99).learn(env, steps=15_000, seed=0)
controller.export("policy.ktd")  # examples/control_loop/drive.cpp reads it

lengths = np.bincount(ktd.collect(env, controller.act, steps=2000, seed=1).episodes())[:-1]
print(f"It reaches the top in {lengths.mean():.0f} steps on average; 110 counts as solved")
