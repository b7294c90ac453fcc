"""Signs of life. Nothing heavy is imported here, so that they also cover the imports."""

import logging
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

DELAY = 0.5  # seconds before a bar appears

log = logging.getLogger("lesionkit")
_bars: list[tqdm] = []


def progress[Done](done: Iterable[Done], total: int, label: str) -> Iterator[Done]:
    if not log.isEnabledFor(logging.WARNING):
        yield from done
        return
    with _bar(label, total=total, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:
        for own in done:
            yield own
            bar.update()


@contextmanager
def heartbeat(label: str) -> Iterator[None]:
    """Keeps the time running on screen, also in steps that have nothing to count."""
    if not log.isEnabledFor(logging.WARNING):
        yield
        return
    stop = threading.Event()

    def beat() -> None:
        while not stop.wait(0.1):
            settled = [bar for bar in _bars.copy() if bar.format_dict["elapsed"] > DELAY]
            for bar in settled[-1:]:
                bar.update(0)

    with _bar(label, bar_format="{desc}: {elapsed}"):
        (thread := threading.Thread(target=beat, daemon=True)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


@contextmanager
def _bar(label: str, **settings: Any) -> Iterator[tqdm]:
    pause = 0.1 if sys.stderr.isatty() else 0.5  # a log file keeps every redraw
    own = {"leave": False, "position": 0, "miniters": 0, "mininterval": pause, "delay": DELAY}
    with tqdm(desc=label, **own, **settings) as bar:
        _bars.append(bar)
        try:
            yield bar
        finally:
            _bars[:] = [other for other in _bars if other is not bar]
