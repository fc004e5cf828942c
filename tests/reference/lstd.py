"""LSTD(λ) that keeps every sample's features and solves from scratch."""

import numpy as np

from .kernels import JITTER, is_far


def parents(rows):
    """For each row, the row whose trace it continues, or None."""
    latest, found = {}, []
    for t, (state, _, _, _, _, stream) in enumerate(rows):
        before = latest.get(stream)
        if before is not None:
            _, _, next_state, terminated, truncated, _ = rows[before]
            if terminated or truncated or not np.array_equal(next_state, state):
                before = None
        found.append(before)
        latest[stream] = t
    return found


def sums(rows, now, after, gamma, trace_decay=0.0, forgetting=1.0, weights=1.0):
    """A = sum z dk' and b = sum z r', from the features of each row's state and next state."""
    traces = now.copy()
    for t, parent in enumerate(parents(rows)):
        if parent is not None:
            traces[t] += gamma * trace_decay * traces[parent]
    traces *= (weights * forgetting ** np.arange(len(rows))[::-1])[:, None]
    discounts = np.array([[0.0 if row[3] else gamma] for row in rows])
    return traces.T @ (now - discounts * after), traces.T @ np.array([row[1] for row in rows])


def with_constant(features):
    return np.column_stack([np.ones(len(features)), features])


def system(rows, now, after, penalty, fit_intercept=True, **settings):
    """A + penalty, and b. The intercept comes first and is not penalised."""
    if fit_intercept:
        now, after = with_constant(now), with_constant(after)
        penalty = np.pad(penalty, ((1, 0), (1, 0)))
    matrix, vector = sums(rows, now, after, **settings)
    return matrix + penalty, vector


def values(rows, features, states, penalty, fit_intercept=True, **settings):
    """The direct solve on fixed features."""
    now, after = (features(np.array([row[i] for row in rows])) for i in (0, 2))
    weights = np.linalg.solve(*system(rows, now, after, penalty, fit_intercept, **settings))
    return (with_constant(features(states)) if fit_intercept else features(states)) @ weights


class GrowingLSTD:
    """A new centre's feature is exact in the window, and its projection before that."""

    def __init__(self, kernel, novelty, l2, window=5, ridge="rkhs", max_centers=1024, **settings):
        self.kernel, self.novelty, self.l2, self.window = kernel, novelty, l2, window
        self.ridge, self.max_centers, self.settings = ridge, max_centers, settings
        self.rows, self.centers, self.visits = [], None, []
        self.features = np.zeros((2, 0, 0))  # of the state and next state, by row and centre

    def update(self, *row):
        state = row[0]
        if self.centers is None:
            self.centers = np.zeros((0, len(state)))
        self.rows.append(row)
        latest = self.kernel(np.array([state, row[2]]), self.centers)
        self.features = np.concatenate([self.features, latest[:, None]], axis=1)
        if not is_far(state, self.centers, self.novelty):
            self.visits[np.linalg.norm(self.centers - state, axis=1).argmin()] = len(self.rows)
        elif len(self.centers) < self.max_centers or self.make_room(state):
            self.add(state)

    def add(self, center):
        column = self.features @ self.kernel.projection(center, self.centers)
        for side, field in enumerate((0, 2)):
            recent = np.array([row[field] for row in self.rows[-self.window :]])
            column[side, -self.window :] = self.kernel(recent, center[None])[:, 0]
        self.features = np.dstack([self.features, column])
        self.centers = np.vstack([self.centers, center])
        self.visits.append(len(self.rows))

    def remove(self, indices):
        self.features = np.delete(self.features, indices, axis=2)
        self.centers = np.delete(self.centers, indices, axis=0)
        self.visits = list(np.delete(self.visits, indices))

    def make_room(self, state):
        """Evicts the centre that adds least to the span, discounted for idleness, if the state
        adds twice as much."""
        rate = max(1 - self.settings.get("forgetting", 1), 0.2 / self.max_centers)
        idle = len(self.rows) - np.array(self.visits)
        uses = np.exp(-rate * idle) / np.diag(np.linalg.inv(self.kernel.gram(self.centers)))
        wins = self.kernel.distance_to_span(state, self.centers) + JITTER > 2 * uses.min()
        if wins:
            self.remove([uses.argmin()])
        return wins

    def system(self):
        norm = self.kernel.gram(self.centers) if self.ridge == "rkhs" else np.eye(len(self.centers))
        return system(self.rows, *self.features, self.l2 * norm, **self.settings)

    def weights(self):
        return np.linalg.solve(*self.system())

    def basis(self, states):
        features = self.kernel(states, self.centers)
        return with_constant(features) if self.settings.get("fit_intercept", True) else features

    def predict(self, states):
        return self.basis(states) @ self.weights()


def horizon_weights(rows, now, after, penalty, gamma, trace_decay, horizon):
    """The weights for each horizon from 1, each a regression on λ-returns of the one before."""
    children = {parent: t for t, parent in enumerate(parents(rows)) if parent is not None}
    weights, returns = [np.zeros(now.shape[1])], np.zeros(len(rows))
    for _ in range(horizon):
        ahead = after @ weights[-1]
        for t, child in children.items():
            ahead[t] += trace_decay * (returns[child] - ahead[t])
        returns = np.array([row[1] + gamma * (not row[3]) * ahead[t] for t, row in enumerate(rows)])
        weights.append(np.linalg.solve(now.T @ now + penalty, now.T @ returns))
    return weights[1:]
