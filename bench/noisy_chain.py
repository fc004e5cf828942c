"""SparseLSTD's defaults against ridge LSTD on a chain with many useless features.

The chain has 20 states and moves toward the nearer end with probability 0.9. Both ends pay 1.
Five Gaussians describe the state, and every other feature is fresh N(0, 1) noise. Ridge LSTD is
given the penalty that is best on the true values, which SparseLSTD never sees.
"""

import argparse
import time

import numpy as np

import kerneltd as ktd

STATES, GAMMA = 20, 0.9
USEFUL, WIDTH = 5, 4.0
EPISODES, STEPS = 50, 20


def noisy_chain(noise, seed):
    """A log, then test features and true values: each state 25 times, with fresh noise."""
    rng = np.random.default_rng(seed)
    index = np.arange(STATES)
    outward = np.where(index < STATES // 2, -1, 1)
    moves = np.zeros((STATES, STATES))
    moves[index, np.clip(index + outward, 0, STATES - 1)] = 0.9
    moves[index, index - outward] = 0.1
    rewards = np.isin(index, [0, STATES - 1]).astype(float)
    values = np.linalg.solve(np.eye(STATES) - GAMMA * moves, rewards)

    def observe(states):
        offsets = states[..., None] - np.linspace(0, STATES - 1, USEFUL)
        gaussians = np.exp(-(offsets**2) / (2 * WIDTH**2))
        return np.concatenate([gaussians, rng.standard_normal((*states.shape, noise))], axis=-1)

    visits = np.empty((EPISODES, STEPS + 1), dtype=int)
    visits[:, 0] = rng.integers(STATES, size=EPISODES)
    for t in range(STEPS):
        visits[:, t + 1] = [rng.choice(STATES, p=moves[state]) for state in visits[:, t]]
    features = observe(visits)
    data = ktd.Transitions(
        features[:, :-1].reshape(EPISODES * STEPS, -1),
        rewards[visits[:, :-1]].ravel(),
        features[:, 1:].reshape(EPISODES * STEPS, -1),
        terminated=False,
    )
    tested = np.tile(index, 25)
    return data, observe(tested), values[tested]


def rmse(model, states, values):
    return float(np.sqrt(np.mean((model.predict(states) - values) ** 2)))


def measure(noise, seed):
    data, states, values = noisy_chain(noise, seed)
    start = time.perf_counter()
    sparse = ktd.SparseLSTD(GAMMA).fit(data)
    seconds = time.perf_counter() - start
    ridge = min(
        rmse(ktd.LinearLSTD(GAMMA, l2=l2).fit(data), states, values)
        for l2 in np.geomspace(1e-2, 1e4, 13)
    )
    useful = ktd.Transitions(
        data.states[:, :USEFUL], data.rewards, data.next_states[:, :USEFUL], terminated=False
    )
    oracle = rmse(ktd.LinearLSTD(GAMMA).fit(useful), states[:, :USEFUL], values)
    return rmse(sparse, states, values), ridge, oracle, np.count_nonzero(sparse.coef_), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--noise", type=int, nargs="+", default=[100, 800])
    args = parser.parse_args()
    print("| Noise features | SparseLSTD | Ridge LSTD | Useful only | Features kept | Fit (s) |")
    print("|---|---|---|---|---|---|")
    for noise in args.noise:
        means = np.mean([measure(noise, seed) for seed in range(args.seeds)], axis=0)
        print(f"| {noise} |", " | ".join(f"{mean:.2f}" for mean in means), "|", flush=True)


if __name__ == "__main__":
    main()
