"""A progress bar for fits that turn out to be long."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A progress callback that draws on standard error once a few seconds have passed."""
    from tqdm import tqdm

    layout = "{desc:8} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(
        total=1.0, bar_format=layout, delay=3, miniters=0, mininterval=0.5, leave=False
    ) as bar:

        def show(stage: str, share: float) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update(share - bar.n)

        yield show
