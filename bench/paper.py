"""Table 1 and Figures 2 to 7 of Zhang, Zhu and Niu (2016), and their learners on MountainCar.

python bench/paper.py [--runs 50] [--images docs/images]
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import chain
import kerneltd as ktd
import tasks

CHAINS = {"Nonnoise": 0.0, "Noise": 0.3}
#: RMSE, dictionary size and subiterations, for each chain.
PUBLISHED = {
    "RLSTD": ("0.47 ± 0.03 | 20 | -", "0.50 ± 0.04 | 20 | -"),
    "SKRLSTD": ("0.47 ± 0.05 | 15.36 ± 0.78 | -", "0.49 ± 0.06 | 15.32 ± 0.71 | -"),
    "L2": ("0.45 ± 0.05 | 15.30 ± 0.81 | -", "0.47 ± 0.04 | 15.32 ± 0.84 | -"),
    "L1": ("0.49 ± 0.08 | 11.52 ± 1.16 | 1.81 ± 1.82", "0.53 ± 0.10 | 12.42 ± 1.13 | 2.60 ± 2.56"),
    "0": ("2.21 ± 0.05 | 15.25 ± 0.87 | -", "32.92 ± 68.67 | 15.24 ± 0.77 | -"),
    "L1u": ("0.44 ± 0.05 | 15.40 ± 0.76 | 5.08 ± 3.24", "0.47 ± 0.05 | 15.28 ± 0.88 | 4.90 ± 3.26"),
}
COLORS = {name: f"C{i}" for i, name in enumerate(PUBLISHED)}
WINDOWS = [1, *range(5, 51, 5)]
LEAVING, ENTERING = chain.true_values()


def rmse(values, truth=LEAVING):
    return np.sqrt(np.mean((values - truth) ** 2, axis=-1))


def gather(name, noise, runs):
    fields = zip(*(chain.run(name, noise, seed) for seed in range(runs)), strict=True)
    return dict(zip(("values", "sizes", "rounds"), map(np.array, fields), strict=True))


def print_table(results):
    def spread(samples):
        return f"{samples.mean():.2f} ± {samples.std(ddof=1):.2f}" if samples.any() else "-"

    print(
        "| Chain | Algorithm | RMSE | Median | Consistent RMSE | Median | Size | Subiterations ",
        end="",
    )
    print("| Paper: RMSE | Size | Subiterations |\n" + "|---" * 11 + "|")
    for column, title in enumerate(CHAINS):
        for name, result in results[title].items():
            cells = [title, name]
            for truth in (LEAVING, ENTERING):
                errors = rmse(result["values"][:, -1], truth)
                cells += [spread(errors), f"{np.median(errors):.2f}"]
            cells += [spread(result["sizes"][:, -1]), spread(result["rounds"][:, -1])]
            print("|", " | ".join(cells), "|", PUBLISHED[name][column], "|", flush=True)


def draw(path, x, labels, curves_of, scale="linear"):
    """A panel for each chain, of the named curves that `curves_of(chain)` returns."""
    figure, panels = plt.subplots(1, 2, figsize=(9, 3), sharey=True, layout="constrained")
    for panel, title in zip(panels, CHAINS, strict=True):
        for name, curve in curves_of(title).items():
            panel.plot(x, curve, label=name, color=COLORS.get(name, "black"), linewidth=1.2)
        panel.set(title=f"{title} chain", xlabel=labels[0], yscale=scale)
    panels[0].set_ylabel(labels[1])
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=80)
    plt.close(figure)


def window_curves(title, runs, **l1_settings):
    logs = [chain.sample(CHAINS[title], np.random.default_rng(seed)) for seed in range(runs)]

    def error(name, window):
        model = chain.paper_learner(name, window=window, **({} if name == "L2" else l1_settings))
        return np.mean([rmse(model.fit(log).predict(chain.STATES)) for log in logs])

    return {name: [error(name, window) for window in WINDOWS] for name in ("L2", "L1", "L1u")}


def draw_figures(results, runs, folder):
    def means(measure, names=PUBLISHED):
        return lambda title: {name: measure(results[title][name]).mean(0) for name in names}

    def final_values(title):
        return means(lambda result: result["values"][:, -1])(title) | {"True": LEAVING}

    paths = {number: folder / f"paper-figure-{number}.png" for number in range(2, 8)}
    episodes, by_window = np.arange(1, chain.EPISODES + 1), ("Window", "Mean RMSE")
    draw(paths[2], episodes, ("Episode", "Mean RMSE"), means(lambda r: rmse(r["values"])), "log")
    draw(paths[3], chain.STATES, ("State", "Mean value"), final_values)
    draw(paths[4], episodes, ("Episode", "Dictionary size"), means(lambda r: r["sizes"]))
    draw(
        paths[5],
        episodes,
        ("Episode", "Subiterations"),
        means(lambda r: r["rounds"], ("L1", "L1u")),
    )
    draw(paths[6], WINDOWS, by_window, lambda title: window_curves(title, runs), "log")
    retuned = dict(eta=0.6, max_subiterations=1)
    draw(paths[7], WINDOWS, by_window, lambda title: window_curves(title, runs, **retuned), "log")


def print_mountain_car():
    print("\n| Seed | L2, η = 1 | L1, η = 1 | L2, η = 0.03 | L1, η = 0.03 |\n" + "|---" * 5 + "|")
    for seed in range(5):
        task = tasks.make("mountaincar", seed, test_states=500, rollouts=40)
        states, next_states, probes = (
            (task[name] - [-1.2, -0.07]) / [1.8, 0.14]
            for name in ("states", "next_states", "test_states")
        )
        ends = {name: task[name] for name in ("terminated", "truncated")}
        data, truth = (
            ktd.Transitions(states, task["rewards"], next_states, **ends),
            task["test_values"],
        )
        errors = []
        for eta in (1, 0.03):
            shared = dict(gamma=task["gamma"], bandwidth=0.1, novelty=0.07, eta=eta)
            for model in (
                ktd.OSKRLSTDL2(**shared),
                ktd.OSKRLSTDL1(**shared, xi=0.3, prune_threshold=0.4),
            ):
                errors.append(rmse(model.fit(data).predict(probes), truth) / truth.std())
        print(f"| {seed} |", " | ".join(f"{error:.3f}" for error in errors), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--images", type=Path, default=Path(__file__).parents[1] / "docs/images")
    arguments = parser.parse_args()
    results = {
        title: {name: gather(name, noise, arguments.runs) for name in PUBLISHED}
        for title, noise in CHAINS.items()
    }
    print_table(results)
    print_mountain_car()
    arguments.images.mkdir(parents=True, exist_ok=True)
    draw_figures(results, arguments.runs, arguments.images)


if __name__ == "__main__":
    main()
