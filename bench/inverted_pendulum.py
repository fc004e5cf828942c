"""The inverted pendulum of Lagoudakis and Parr (2003), as a Gymnasium environment."""

import math

import gymnasium as gym
import numpy as np

GAMMA, MOST_STEPS = 0.95, 3000


class InvertedPendulum(gym.Env):
    """The state is the angle and its rate. Falling past horizontal pays -1 and ends the episode."""

    GRAVITY, POLE_MASS, CART_MASS, LENGTH, STEP = 9.8, 2.0, 8.0, 0.5, 0.1
    FORCES, NOISE = (-50.0, 0.0, 50.0), 10.0

    def __init__(self):
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
        self.action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angle, self.rate = self.np_random.uniform(-0.1, 0.1, 2).tolist()
        self.steps = 0
        return np.array([self.angle, self.rate]), {}

    def step(self, action):
        force = self.FORCES[action] + self.np_random.uniform(-self.NOISE, self.NOISE)
        share = 1 / (self.POLE_MASS + self.CART_MASS)
        moment = share * self.POLE_MASS * self.LENGTH
        sin, cos = math.sin(self.angle), math.cos(self.angle)
        torque = self.GRAVITY * sin - moment * self.rate**2 * sin * cos - share * cos * force
        acceleration = torque / (4 * self.LENGTH / 3 - moment * cos**2)
        self.angle += self.STEP * self.rate
        self.rate += self.STEP * acceleration
        self.steps += 1
        fallen = abs(self.angle) > math.pi / 2
        truncated = not fallen and self.steps == MOST_STEPS
        return np.array([self.angle, self.rate]), -float(fallen), fallen, truncated, {}
