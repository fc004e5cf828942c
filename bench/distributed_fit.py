"""Fits ten million rows from Parquet on a local Dask cluster, and reports peak memory.

python bench/distributed_fit.py --max-centers 128
"""

import argparse
import sys
import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client, LocalCluster
from scipy.signal import lfilter

import kerneltd as ktd

GAMMA, PERSISTENCE, EPISODE_ROWS = 0.9, 0.8, 100
STATE = ["a", "b", "c", "d"]
TARGET_MB = 1000


def write_partition(path, rows, seed):
    """Episodes of a unit-variance AR(1) process that pays a² + b, plus noise."""
    rng = np.random.default_rng(seed)
    shocks = rng.standard_normal((rows // EPISODE_ROWS, EPISODE_ROWS, len(STATE)))
    shocks[:, 1:] *= np.sqrt(1 - PERSISTENCE**2)
    states = lfilter([1], [1, -PERSISTENCE], shocks, axis=1).reshape(-1, len(STATE))
    frame = pd.DataFrame(states, columns=STATE)
    frame["reward"] = frame.a**2 + frame.b + rng.standard_normal(len(frame))
    frame["episode"] = (seed * rows + np.arange(len(frame))) // EPISODE_ROWS
    frame.to_parquet(path)


def true_values(states):
    square = (states[:, 0] ** 2 - 1) / (1 - GAMMA * PERSISTENCE**2) + 1 / (1 - GAMMA)
    return square + states[:, 1] / (1 - GAMMA * PERSISTENCE)


def peak_megabytes():
    """Linux's high-water mark of resident memory, which unlike `ru_maxrss` is not inherited."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=40)
    parser.add_argument("--rows-per-file", type=int, default=250_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--max-centers", type=int, default=128)
    options = parser.parse_args()
    cluster = LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=0,  # so that spilling to disk cannot flatter the result
    )
    with tempfile.TemporaryDirectory() as folder, cluster, Client(cluster) as client:
        for index in range(options.files):
            write_partition(Path(folder, f"{index}.parquet"), options.rows_per_file, index)
        partitions = ktd.distributed.from_frame(
            dd.read_parquet(folder),
            state=STATE,
            reward="reward",
            terminated=False,
            episode="episode",
        )
        model = ktd.KernelLSTD(GAMMA, max_centers=options.max_centers)
        ktd.distributed.fit(model, partitions)
        peaks = list(client.run(peak_megabytes).values())

    states = np.random.default_rng(options.files).standard_normal((10_000, len(STATE)))
    truth = true_values(states)
    error = np.sqrt(np.mean((model.predict(states) - truth) ** 2)) / truth.std()
    print(f"{model.n_transitions_:,} transitions in {len(partitions)} partitions")
    print(f"{model.n_centers_} centres, RMSE / std of the true values {error:.4f}")
    for worker, peak in enumerate(peaks):
        print(f"worker {worker}: peak {peak:.0f} MB (target: under {TARGET_MB})")
    print(f"client and scheduler: peak {peak_megabytes():.0f} MB")
    return max(peaks) >= TARGET_MB


if __name__ == "__main__":
    sys.exit(main())
