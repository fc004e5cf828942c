"""A progress bar on long work in a terminal or notebook, and silence elsewhere."""

import sys
import time
from typing import Any, Self

lazy from tqdm import tqdm


class Progress:
    """Call with the amount done. The bar appears only once the work has lasted `DELAY` seconds."""

    DELAY = 2.0

    def __init__(self, description: str, total: int, unit: str = " rows") -> None:
        self._options = {"desc": description, "total": total, "unit": unit}
        self._start = time.monotonic()
        self._bar: Any = None

    def __call__(self, done: int) -> None:
        if self._bar is None and time.monotonic() - self._start >= self.DELAY:
            # tqdm's `disable=None` is silent off a terminal, which a notebook's output is not.
            disable = False if "ipykernel" in sys.modules else None
            self._bar = tqdm(initial=done, leave=False, disable=disable, **self._options)
        if self._bar is not None and done > self._bar.n:
            self._bar.update(done - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
