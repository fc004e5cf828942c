"""The C++ building blocks of the estimators, with NumPy arrays in and out.

`ISA` is the instruction set in use: `"v4"` (AVX-512), `"v3"` (AVX2) or `"baseline"`. The
environment variable `KERNELTD_ISA` overrides the choice.

In an array of states, `EMPTY` (-1e50) stands for an empty cell and `label(text)` for a category.
"""

from ._base.native import ISA, available_isas, native

EMPTY, label = native.EMPTY, native.label
CoordinateDescent = native.CoordinateDescent
Dictionary = native.Dictionary
Kernel = native.Kernel
NestedLasso = native.NestedLasso
Pruning = native.Pruning
RecursiveInverse = native.RecursiveInverse
SlidingWindow = native.SlidingWindow
Statistics = native.Statistics
Subiteration = native.Subiteration

__all__ = [
    "EMPTY",
    "ISA",
    "CoordinateDescent",
    "Dictionary",
    "Kernel",
    "NestedLasso",
    "Pruning",
    "RecursiveInverse",
    "SlidingWindow",
    "Statistics",
    "Subiteration",
    "available_isas",
    "label",
]
