"""Finds the three features that matter among 200, from one trajectory."""

import numpy as np

import kerneltd as ktd

GAMMA, PERSISTENCE = 0.9, 0.7
STEPS, FEATURES = 3000, 200

rng = np.random.default_rng(0)
x = rng.standard_normal((STEPS + 1, FEATURES))
for t in range(STEPS):
    x[t + 1] += PERSISTENCE * x[t]
reward_weights = np.zeros(FEATURES)
reward_weights[[3, 50, 170]] = 1.0, -0.5, 0.3
rewards = x[:-1] @ reward_weights + rng.standard_normal(STEPS)
true_weights = reward_weights / (1 - GAMMA * PERSISTENCE)

data = ktd.Transitions(x[:-1], rewards, x[1:], terminated=False)
sparse = ktd.SparseLSTD(GAMMA).fit(data)
dense = ktd.LinearLSTD(GAMMA).fit(data)

print(f"Chose method={sparse.method_!r}, l1={sparse.l1_:.3g}, refit={sparse.refit_}")
for feature in np.flatnonzero(sparse.coef_):
    print(f"  feature {feature:3}: {sparse.coef_[feature]:6.2f}, true {true_weights[feature]:6.2f}")
for model in (sparse, dense):
    error = np.sqrt(np.mean((model.predict(x) - x @ true_weights) ** 2))
    print(f"{type(model).__name__} RMSE: {error:.2f}")
