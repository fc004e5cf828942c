"""Loads the extension module that is built for this processor."""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING


def available_isas() -> list[str]:
    """The instruction sets that are both installed and runnable here, best first."""
    baseline = importlib.import_module("kerneltd._core_baseline")
    return [
        isa
        for isa in baseline.supported_isas()
        if importlib.util.find_spec(f"kerneltd._core_{isa}")
    ]


def _choose_isa() -> str:
    available = available_isas()
    isa = os.environ.get("KERNELTD_ISA") or available[0]
    if isa not in available:
        raise ImportError(f"KERNELTD_ISA is {isa!r}, but this machine can run only {available}")
    return isa


ISA = _choose_isa()

if TYPE_CHECKING:
    from .. import _core_baseline as native
else:
    native = importlib.import_module(f"kerneltd._core_{ISA}")

__all__ = ["ISA", "available_isas", "native"]
