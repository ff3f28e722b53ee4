"""Progress on standard error, for jobs that turn out to be long."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from hybrid_estimation.em.loop import Progress

_QUIET = 3.0  # s before a bar is drawn
_BETWEEN_LINES = 10.0  # s


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A callback that draws a bar in a terminal, and elsewhere prints a plain line now and then."""
    if not sys.stderr.isatty():
        yield _lines()
        return
    from tqdm import tqdm

    layout = "{desc:8} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(
        total=1.0, bar_format=layout, delay=_QUIET, miniters=0, mininterval=0.5, leave=False
    ) as bar:

        def show(stage: str, share: float) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update(share - bar.n)

        yield show


def _lines() -> Progress:
    last = time.monotonic()

    def show(stage: str, share: float) -> None:
        nonlocal last
        if share < 1 and time.monotonic() - last >= _BETWEEN_LINES:
            last = time.monotonic()
            print(f"{stage}: {share:.0%}", file=sys.stderr, flush=True)

    return show
