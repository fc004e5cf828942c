"""Small MDPs with known dynamics, exact action values and a quick simulator."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np

import kerneltd as ktd


@dataclass
class FiniteMdp:
    moves: np.ndarray  # (state, action, next state) probabilities
    rewards: np.ndarray  # mean reward, in the same shape
    ends: np.ndarray  # whether entering a state terminates
    coordinates: np.ndarray  # each state as the estimators see it
    behaviour: np.ndarray
    target: np.ndarray
    gamma: float
    reward_noise: float = 0.0

    def action_values(self, policy):
        onward = self.gamma * self.moves * ~self.ends
        pay = (self.moves * self.rewards).sum(2)
        chain = np.einsum("sa,san->sn", policy, onward)
        return pay + onward @ np.linalg.solve(np.eye(len(chain)) - chain, (policy * pay).sum(1))

    def start_value(self, policy):
        return self.action_values(policy)[0] @ policy[0]

    def as_function(self, policy):
        def probabilities(states):
            return policy[(states[:, None] == self.coordinates).all(2).argmax(1)]

        return probabilities

    def log(self, episodes, rng, limit=50):
        """Episodes from state 0 under the behaviour, run side by side."""

        def draw(chances):
            return (chances.cumsum(1)[:, :-1] < rng.random((len(chances), 1))).sum(1)

        ids, now, steps = np.arange(episodes), np.zeros(episodes, int), []
        for age in range(limit):
            actions = draw(self.behaviour[now])
            after = draw(self.moves[now, actions])
            steps.append((ids, now, actions, after, np.full(len(ids), age == limit - 1)))
            ids, now = ids[~self.ends[after]], after[~self.ends[after]]
        columns = np.hstack(steps)
        _, now, actions, after, cut = columns[:, np.argsort(columns[0], kind="stable")]
        return ktd.Transitions(
            self.coordinates[now],
            self.rewards[now, actions, after] + self.reward_noise * rng.standard_normal(len(now)),
            self.coordinates[after],
            terminated=self.ends[after],
            truncated=cut,
            actions=actions,
        )


def frozen_lake():
    """Gymnasium's slippery 4 x 4 lake, one-hot. The behaviour is the target half of the time."""
    moves, rewards, ends = np.zeros((16, 4, 16)), np.zeros((16, 4, 16)), np.zeros(16, bool)
    for state, by_action in gym.make("FrozenLake-v1").unwrapped.P.items():
        for action, outcomes in by_action.items():
            for chance, after, reward, terminated in outcomes:
                moves[state, action, after] += chance
                rewards[state, action, after], ends[after] = reward, terminated
    target = np.eye(4)[[0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]]
    return FiniteMdp(moves, rewards, ends, np.eye(16), 0.5 * target + 0.125, target, 0.95)


def river():
    """Eight places in a current that never ends, with noisy rewards and a stochastic target."""
    moves, rewards = np.zeros((8, 2, 8)), np.zeros((8, 2, 8))
    for place in range(8):
        down, up = max(place - 1, 0), min(place + 1, 7)
        moves[place, 0, down] = 1
        np.add.at(moves[place, 1], [down, place, up], [0.1, 0.2, 0.7])
    rewards[0, 0], rewards[7, 1] = 0.1, 1.0
    behaviour, target = np.tile([0.35, 0.65], (8, 1)), np.tile([0.1, 0.9], (8, 1))
    places = np.arange(8.0)[:, None]
    return FiniteMdp(moves, rewards, np.zeros(8, bool), places, behaviour, target, 0.9, 0.3)
