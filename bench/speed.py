"""Times everything that a user can call, and prints the tables of docs/benchmarks.md.

    python bench/speed.py [PART ...]      (the keys of PARTS; by default, all)

It uses the best instruction set; KERNELTD_ISA=v3 times AVX2 on a machine with AVX-512.
"""

import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt

import kerneltd as ktd
import speed_baselines
import speed_interface
import speed_kernel
from timing import one_thread

ROOT = Path(__file__).parent.parent
PROGRAMS = ("latency", "products", "dlib_krls")  # the last is built only where dlib is installed


def against_numpy():
    figure, ax = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
    for name, ratios in speed_kernel.against_numpy().items():
        ax.loglog(list(ratios), list(ratios.values()), "o-", label=name)
    ax.axhline(1, color="grey", linewidth=0.8)
    ax.minorticks_off()
    ax.set_xticks(list(ratios), [f"{size:,}" for size in ratios])
    ax.set_yticks([1, 2, 5, 10], ["1×", "2×", "5×", "10×"])
    ax.set(xlabel="Centres", ylabel="Speed relative to NumPy, one thread")
    ax.legend(frameon=False)
    figure.savefig(ROOT / "docs" / "images" / "speed.png", dpi=110)


def cpp():
    build = ROOT / "build" / "bench"
    options = (
        "-DKERNELTD_BUILD_BENCH=ON",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_CXX_FLAGS=-march=native",
    )
    for command in (["-S", ROOT, "-B", build, *options], ["--build", build, "-j", "2"]):
        subprocess.run(["cmake", *command], check=True, stdout=subprocess.DEVNULL)
    for program in filter(Path.exists, (build / "bench" / "cpp" / name for name in PROGRAMS)):
        print(flush=True)
        subprocess.run([program], check=True, env={"OPENBLAS_NUM_THREADS": "1"})


PARTS = dict(
    numpy=against_numpy,
    variations=speed_kernel.variations,
    scaling=speed_kernel.scaling,
    estimators=speed_interface.estimators,
    calls=speed_interface.whole_calls,
    features=speed_interface.features,
    exports=speed_interface.exports,
    tails=speed_interface.tails,
    interruption=speed_interface.interruption,
    data=speed_interface.data_in,
    cpp=cpp,
)

if __name__ == "__main__":
    print("Instruction set:", ktd.core.ISA)
    with one_thread():
        for part in sys.argv[1:] or PARTS:
            speed_baselines.warm_allocator()
            PARTS[part]()
