"""Kernels, and the linear algebra of a dictionary."""

import numpy as np

JITTER = 1e-8
PROFILES = {
    "gaussian": lambda d: np.exp(-(d**2) / 2),
    "matern32": lambda d: (1 + 3**0.5 * d) * np.exp(-(3**0.5) * d),
    "matern52": lambda d: (1 + 5**0.5 * d + 5 * d**2 / 3) * np.exp(-(5**0.5) * d),
}


class Kernel:
    def __init__(self, family, bandwidth):
        self.profile, self.bandwidth = PROFILES[family], np.asarray(bandwidth, float)

    def __call__(self, states, centers):
        gaps = states[:, None] - centers[None]
        is_matrix = self.bandwidth.ndim == 2
        scaled = gaps @ np.linalg.inv(self.bandwidth).T if is_matrix else gaps / self.bandwidth
        return self.profile(np.linalg.norm(scaled, axis=2))

    def gram(self, centers):
        return self(centers, centers) + JITTER * np.eye(len(centers))

    def projection(self, state, centers):
        return np.linalg.solve(self.gram(centers), self(state[None], centers)[0])

    def distance_to_span(self, state, centers):
        """Squared, in the RKHS."""
        return 1 - self(state[None], centers)[0] @ self.projection(state, centers)


def is_far(state, centers, novelty):
    return bool(np.all(np.linalg.norm(centers - state, axis=1) > novelty))
