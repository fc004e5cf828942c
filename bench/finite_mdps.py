"""Small MDPs with known dynamics, exact action values and a quick simulator."""

import importlib.util
from dataclasses import dataclass, replace
from pathlib import Path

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
    starts: np.ndarray = (1.0,)  # the chance of starting in each state

    def action_values(self, policy):
        onward = self.gamma * self.moves * ~self.ends
        pay = (self.moves * self.rewards).sum(2)
        chain = np.einsum("sa,san->sn", policy, onward)
        return pay + onward @ np.linalg.solve(np.eye(len(chain)) - chain, (policy * pay).sum(1))

    def values(self, policy):
        return (self.action_values(policy) * policy).sum(1)

    def start_value(self, policy):
        return self.values(policy)[0]

    def as_function(self, table):
        numbers = {state.tobytes(): i for i, state in reversed([*enumerate(self.coordinates)])}
        return lambda states: table[[numbers[state.tobytes()] for state in np.asarray(states)]]

    def log(self, episodes, rng, limit=50, rows=None):
        """Episodes under the behaviour, run side by side. `rows` keeps only the first."""

        def draw(chances):
            return (chances.cumsum(1)[:, :-1] < rng.random((len(chances), 1))).sum(1)

        ids, now, steps = np.arange(episodes), np.zeros(episodes, int), []
        if len(self.starts) > 1:
            now = rng.choice(len(self.starts), episodes, p=self.starts)
        for age in range(limit):
            actions = draw(self.behaviour[now])
            after = draw(self.moves[now, actions])
            steps.append((ids, now, actions, after, np.full(len(ids), age == limit - 1)))
            ids, now = ids[~self.ends[after]], after[~self.ends[after]]
        columns = np.hstack(steps)
        _, now, actions, after, cut = columns[:, np.argsort(columns[0], kind="stable")[:rows]]
        return ktd.Transitions(
            self.coordinates[now],
            self.rewards[now, actions, after] + self.reward_noise * rng.standard_normal(len(now)),
            self.coordinates[after],
            terminated=self.ends[after],
            truncated=cut,
            actions=actions,
            probability=self.behaviour[now, actions],
        )

    def counted(self, data):
        """The MDP with the log's frequencies. An action never seen in a state does as all do."""
        index = self.as_function(np.arange(len(self.ends)))
        cells = index(data.states), data.actions, index(data.next_states)
        counts, pay = np.zeros((2, *self.moves.shape))
        np.add.at(counts, cells, 1)
        np.add.at(pay, cells, data.rewards)
        unseen = counts.sum(2, keepdims=True) == 0
        counts, pay = (np.where(unseen, t.sum(1, keepdims=True), t) for t in (counts, pay))
        moves = counts / np.maximum(1, counts.sum(2, keepdims=True))
        gamma = min(self.gamma, 1 - 1e-9)  # a few counts can form a loop with no way out
        return replace(self, moves=moves, rewards=pay / np.maximum(1, counts), gamma=gamma)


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


def sepsis():
    """ICU-Sepsis (Choudhary, Gupta and Thomas, 2024), from the `icu-sepsis` package: 713 states of
    47 columns, then death and survival; 25 treatments; and the clinicians' policy.
    """
    package = Path(importlib.util.find_spec("icu_sepsis").origin).parent
    mdp, kept = np.load(package / "envs/assets/dynamics.npz"), np.arange(715)
    moves, ends = mdp["tx_mat"][:715, :, :715], kept >= 713
    behaviour = np.where(ends[:, None], 1 / 25, mdp["expert_policy"][:715])
    coordinates = mdp["state_cluster_centers"][:715].astype(float)
    rewards, starts = np.broadcast_to(1.0 * (kept == 714), moves.shape), mdp["d_0"][:715]
    return FiniteMdp(
        moves, rewards, ends, coordinates, behaviour, behaviour, 1.0, 0, starts / starts.sum()
    )


def treatments(mdp, episodes):
    """Six policies that keep to actions which a log of so many episodes shows about eight times."""
    choices, chain = np.eye(25), np.einsum("sa,san->sn", mdp.behaviour, mdp.moves * ~mdp.ends)
    visits = episodes * np.linalg.solve(np.eye(len(chain)) - chain.T, mdp.starts)
    usual = choices[mdp.behaviour.argmax(1)]
    common, values = (
        (visits[:, None] * mdp.behaviour >= 8) | (usual > 0),
        mdp.action_values(mdp.behaviour),
    )
    best, worst = (choices[np.where(common, sign * values, -9).argmax(1)] for sign in (1, -1))
    halves = dict(half_best=(best + mdp.behaviour) / 2, half_worst=(worst + mdp.behaviour) / 2)
    return dict(logged=mdp.behaviour, usual=usual, best=best, worst=worst, **halves)
