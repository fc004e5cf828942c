"""Timing under equal conditions."""

import contextlib
import time

from threadpoolctl import threadpool_limits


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
