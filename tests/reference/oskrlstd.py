"""Algorithms 1 to 3 of Zhang, Zhu and Niu (2016). Numbers are the paper's equations."""

import numpy as np

from .kernels import is_far
from .lstd import GrowingLSTD


def subiterate(inverse, mu, eta, xi, max_subiterations, tolerance):
    alpha, rounds, change = mu, 0, np.inf
    while rounds < max_subiterations and change > tolerance:
        following = mu + inverse @ (eta * alpha - xi * np.sign(alpha))  # (35)
        alpha, rounds, change = following, rounds + 1, np.linalg.norm(following - alpha)
    return alpha, rounds


def weak_centers(alpha, threshold):
    return [j for j in range(len(alpha) - 1) if abs(alpha[j]) <= threshold]  # (37)


class PublishedL2:
    def __init__(self, kernel, gamma, novelty, eta, window=5):
        self.kernel, self.gamma, self.novelty = kernel, gamma, novelty
        self.eta, self.window, self.history, self.centers = eta, window, [], None

    def terms(self, sample, centers):
        state, _, next_state, discount = sample
        now, after = self.kernel(np.array([state, next_state]), centers)
        return now, now - discount * after

    def update(self, state, reward, next_state, terminated, *_):
        sample = (state, reward, next_state, 0 if terminated else self.gamma)
        self.history = [*self.history, sample][-self.window :]
        if self.centers is None:
            self.centers = state[None]
            k, dk = self.terms(sample, self.centers)
            self.inverse = 1 / (np.outer(k, dk) + self.eta)  # (16)
            self.mu = self.inverse @ k * reward
            return
        k, dk = self.terms(sample, self.centers)
        gain = self.inverse @ k / (1 + dk @ self.inverse @ k)
        self.mu = self.mu + (reward - self.mu @ dk) * gain  # (21)
        self.inverse = self.inverse - np.outer(gain, dk @ self.inverse)  # (20)
        if is_far(state, self.centers, self.novelty):
            self.add(state)

    def add(self, center):
        self.centers = np.vstack([self.centers, center])
        h = g = q = 0
        p = self.eta
        for sample in self.history:  # (23)
            k, dk = self.terms(sample, self.centers)
            h, g = h + dk[-1] * k[:-1], g + k[-1] * dk[:-1]
            p, q = p + k[-1] * dk[-1], q + k[-1] * sample[1]
        ph, gp = self.inverse @ h, g @ self.inverse
        m, error = p - g @ ph, q - g @ self.mu
        blocks = [[m * self.inverse + np.outer(ph, gp), -ph[:, None]], [-gp, 1]]
        self.inverse = np.block(blocks) / m  # (24)
        self.mu = np.append(m * self.mu - ph * error, error) / m  # (25)

    def remove(self, indices):
        self.centers, self.mu = np.delete(self.centers, indices, 0), np.delete(self.mu, indices)
        self.inverse = np.delete(np.delete(self.inverse, indices, 0), indices, 1)

    def predict(self, states):
        return self.kernel(states, self.centers) @ self.mu


class ProjectedL2(GrowingLSTD):
    def __init__(self, kernel, gamma, novelty, eta, window=5):
        super().__init__(kernel, novelty, eta, window, "identity", gamma=gamma, fit_intercept=False)
        self.eta = eta

    @property
    def inverse(self):
        return np.linalg.inv(self.system()[0])

    @property
    def mu(self):
        return self.weights()


class L1:
    """Algorithm 2 after each step of either L2 learner. Line 17 discards line 15's pruning."""

    def __init__(self, learner, xi, prune_threshold, tolerance, max_subiterations=10):
        self.learner, self.threshold = learner, prune_threshold
        self.settings = (learner.eta, xi, max_subiterations, tolerance)
        self.pruned = 0

    def update(self, *row):
        self.learner.update(*row)
        self.alpha, self.rounds = subiterate(self.learner.inverse, self.learner.mu, *self.settings)
        if self.threshold is not None and (weak := weak_centers(self.alpha, self.threshold)):
            self.alpha = np.delete(self.alpha, weak)
            self.learner.remove(weak)
            self.pruned += len(weak)

    @property
    def centers(self):
        return self.learner.centers

    def predict(self, states):
        return self.learner.kernel(states, self.centers) @ self.alpha
