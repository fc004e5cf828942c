"""CoordinateDescent against scikit-learn, celer and skglm, at an equal KKT residual.

Every solver starts cold on one thread. Its input is built beforehand, in the form that it likes
best: the Gram matrix, or a square design with that Gram matrix. A peer's tolerance has its own
meaning, so it is tightened until the shared residual is met, and only the loosest passing setting
is timed. A peer that runs out of time is credited with its longest failed run, which understates
its cost and is marked ">". Input checks are off wherever a solver allows it, ours included.
"""

import warnings
from functools import partial

import celer
import numpy as np
import skglm
from skglm.solvers import GramCD
from sklearn.linear_model import lasso_path

from kerneltd.core import CoordinateDescent
from tasks import make
from timing import one_thread, timed

RESIDUAL = 1e-6
PATIENCE = 3.0  # seconds: a peer gets no further try after a failed run this long


class Problem:
    """min w'Gw / 2 - q'w + l1 |w|_1, with l1 a fraction of its largest useful value."""

    def __init__(self, design, target, fraction):
        self.design, self.target = np.asfortranarray(design), target
        self.gram, self.linear = np.ascontiguousarray(design.T @ design), design.T @ target
        self.l1 = fraction * np.abs(self.linear).max()
        self.alpha = self.l1 / len(target)

    def residual(self, w):
        slack = self.linear - self.gram @ w
        gaps = np.where(w == 0, np.abs(slack) - self.l1, np.abs(slack - self.l1 * np.sign(w)))
        return gaps.max() / self.l1


def mountain_car():
    """The nested problem on 300 Gaussians, as a square design and its target."""
    data = make("mountaincar", seed=0, test_states=2, rollouts=2)
    states = data["states"]
    centers = states[np.random.default_rng(0).choice(len(states), 300, replace=False)]

    def features(x):
        offsets = (x[:, None] - centers) / states.std(axis=0)
        return np.exp(-np.sum(offsets**2, axis=2) / (2 * 0.25**2))

    now = features(states)
    after = features(data["next_states"]) * ~data["terminated"][:, None]
    basis = np.linalg.qr(now)[0]
    return basis.T @ (now - data["gamma"] * after), basis.T @ data["rewards"]


def well_conditioned(size):
    """Independent features, a tenth of them useful, reduced to a square design."""
    rng = np.random.default_rng(size)
    x = rng.standard_normal((4 * size, size))
    y = x[:, : size // 10] @ rng.standard_normal(size // 10) + rng.standard_normal(len(x))
    root = np.linalg.cholesky(x.T @ x)
    return root.T, np.linalg.solve(root, x.T @ y)


def ours(p, tol):
    return CoordinateDescent(p.gram, p.linear, check_input=False).solve(p.l1, tol=tol)


def with_sklearn(p, tol):
    options = {"precompute": p.gram, "Xy": p.linear, "check_input": False, "copy_X": False}
    return lasso_path(p.design, p.target, alphas=[p.alpha], tol=tol, max_iter=200_000, **options)[
        1
    ][:, 0]


def with_celer(p, tol):
    model = celer.Lasso(p.alpha, tol=tol, fit_intercept=False, max_iter=50, max_epochs=50_000)
    return model.fit(p.design, p.target).coef_


def with_skglm(p, tol):
    model = skglm.Lasso(p.alpha, tol=tol * p.alpha, fit_intercept=False, max_iter=50)
    return model.fit(p.design, p.target).coef_


def with_skglm_gram(p, tol):
    solver = GramCD(
        max_iter=50_000, use_acc=True, greedy_cd=False, tol=tol * p.alpha, fit_intercept=False
    )
    return solver.solve(p.design, p.target, None, skglm.penalties.L1(p.alpha))[0]


#: Each peer's ways to solve, and the loosest tolerance worth trying. skglm's is a KKT residual.
PEERS = {
    "scikit-learn": ([with_sklearn], 1e-4),
    "celer": ([with_celer], 1e-4),
    "skglm": ([with_skglm, with_skglm_gram], RESIDUAL),
}


def seconds_to_residual(solve, problem, loosest):
    """The best time at the loosest tolerance that passes, and whether any did."""
    longest = 0.0
    for tol in np.geomspace(loosest, 1e-16, round(np.log10(loosest / 1e-16)) + 1):
        run = partial(solve, problem, tol)
        w, seconds = timed(run)
        if problem.residual(w) <= RESIDUAL:
            repeats = min(30, int(0.3 / seconds))
            return min([seconds, *(timed(run)[1] for _ in range(repeats))]), True
        longest = max(longest, seconds)
        if seconds > PATIENCE:
            break
    return longest, False


def compare(name, problem):
    """Prints a row, and returns our speed relative to the fastest peer."""
    own, reached = seconds_to_residual(ours, problem, RESIDUAL)
    assert reached, "CoordinateDescent missed the residual"
    peers = [
        min(seconds_to_residual(solve, problem, loosest) for solve in ways)
        for ways, loosest in PEERS.values()
    ]
    ratio = min(peers)[0] / own
    cells = [f"{'' if passed else '>'}{1e3 * seconds:.3g}" for seconds, passed in peers]
    print(f"| {name} | {1e3 * own:.3g} | {' | '.join(cells)} | {ratio:.1f} |", flush=True)
    return ratio


def report(title, problems):
    print(f"\n| {title} | kerneltd (ms) | {' | '.join(PEERS)} | Speed-up |\n{'|---' * 6}|")
    ratios = [compare(name, problem) for name, problem in problems]
    print(f"\nGeometric mean of the speed-ups: {np.exp(np.mean(np.log(ratios))):.1f}")


def main():
    warnings.simplefilter("ignore")  # the shared residual judges convergence
    for ways, _ in PEERS.values():  # compiles skglm's kernels
        for solve in ways:
            solve(Problem(*well_conditioned(50), 0.01), 1e-8)
    car = mountain_car()
    designs = {size: well_conditioned(size) for size in (100, 500, 2000)}
    with one_thread():
        report("MountainCar, l1", ((f"{f:g}", Problem(*car, f)) for f in (1e-2, 1e-3, 1e-4)))
        report(
            "Well-conditioned, features and l1",
            (
                (f"{size}, {fraction:g}", Problem(*design, fraction))
                for size, design in designs.items()
                for fraction in (1e-1, 1e-2, 1e-3)
            ),
        )


if __name__ == "__main__":
    main()
