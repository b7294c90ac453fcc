"""Parallel work with a progress bar. Most heavy steps release the interpreter lock."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import ThreadpoolController

from lesionkit.progress import progress


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def count_workers(n_jobs: int | None) -> int:
    return cpu_count() if n_jobs in (None, -1) else min(n_jobs or 1, cpu_count())


def in_threads[Item, Done](
    work: Callable[[Item], Done],
    items: Sequence[Item],
    n_jobs: int | None,
    label: str,
    stop: Callable[[], object] = lambda: None,
) -> Iterator[Done]:
    """Yield `work(item)` in order, holding only a few results at a time.

    A thread cannot be interrupted, so work that takes long needs a `stop` that ends it.
    """
    workers = count_workers(n_jobs)

    def results(pool: ThreadPoolExecutor) -> Iterator[Done]:
        waiting: deque[Future[Done]] = deque()
        for position, item in enumerate(items, 1):
            waiting.append(pool.submit(work, item))
            while len(waiting) > (2 * workers if position < len(items) else 0):
                yield waiting.popleft().result()

    # One BLAS thread each: more would compete, and make rounding depend on `n_jobs`.
    with _libraries().limit(limits=1), ThreadPoolExecutor(workers) as pool:
        try:
            yield from progress(results(pool), len(items), label)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            stop()


def in_processes[Item, Done](
    work: Callable[[Item], Done], items: Sequence[Item], n_jobs: int | None, label: str
) -> Iterator[Done]:
    """The same for work that holds the interpreter lock."""
    pool = Parallel(count_workers(n_jobs), return_as="generator")
    yield from progress(pool(delayed(on_one_core)(work, item) for item in items), len(items), label)


def on_one_core[Item, Done](work: Callable[[Item], Done], item: Item) -> Done:
    with _libraries().limit(limits=1):
        return work(item)
