"""Timing under equal conditions."""

import contextlib
import ctypes
import re
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

UNITS = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))


@contextlib.contextmanager
def one_thread():
    with contextlib.suppress(ImportError):
        import torch

        torch.set_num_threads(1)
        torch.optim.Adam([torch.zeros(1)], fused=True)  # its lazy imports are not training time
    with threadpool_limits(1):
        yield


def timed(function, *arguments):
    """The result and the seconds it took."""
    begin = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - begin


def race(*functions, seconds=0.6):
    """Each function's best time. They take turns, so that a slow spell slows them all."""
    rounds = [[timed(function)[1] for function in functions]]
    while sum(map(sum, rounds)) < seconds or (len(rounds) < 3 and sum(rounds[0]) < 5):
        rounds.append([timed(function)[1] for function in functions])
    return [min(times) for times in zip(*rounds, strict=True)]


def peak_megabytes(function):
    """How far a call raises the resident memory. Linux only."""

    def resident(field):
        return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    function()
    return max(0.0, resident("VmHWM") - before)


def duration(seconds):
    unit, name = next((u, n) for u, n in UNITS if seconds >= u or n == "ns")
    return f"{seconds / unit:.3g} {name}"


def table(title, *headings):
    """Starts a Markdown table."""
    print(f"\n### {title}\n")
    row(*headings)
    print("|" + "---|" * len(headings))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
