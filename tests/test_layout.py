"""The core's includes run one way. import-linter holds the package's imports to the same rule."""

import re
from pathlib import Path

CORE = Path(__file__).parents[1] / "cpp/include/kerneltd"
LAYERS = [
    "base",
    "io",
    "linalg",
    "encoding.hpp",
    "trend.hpp",
    "kernel.hpp",
    "transitions.hpp",
    "features",
    "td",
    "l1",
]


def layer(header):
    name = header.resolve().relative_to(CORE.resolve()).parts[0]
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


def test_no_header_includes_one_from_a_later_layer():
    includes = [
        (header, header.parent / name)
        for header in CORE.rglob("*.hpp")
        for name in re.findall(r'#include "(.+)"', header.read_text())
    ]
    assert includes
    assert [(a.name, b.name) for a, b in includes if layer(b) > layer(a)] == []
