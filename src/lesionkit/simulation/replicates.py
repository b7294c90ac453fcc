"""Runs independent replicates on all cores or on a Dask cluster, and keeps the finished ones."""

import json
import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from lesionkit.errors import InputError
from lesionkit.options.simulations import Lab
from lesionkit.parallel import count_workers, in_threads, on_one_core
from lesionkit.progress import log, progress

Task = Callable[[int], Any]  # from a replicate's index to what JSON can hold
Finished = Iterator[tuple[int, Any]]

_held: dict[str, Task] = {}  # in a worker: the task, with its cohort


def run_replicates(
    task: Task, count: int, key: str, options: Lab, *, threads: bool = False
) -> Finished:
    """In any order. `key` stands for all that a replicate depends on.

    `threads` suits a task that releases the interpreter lock.
    """
    with ExitStack() as stack:
        done, file = {}, None
        if options.resume is not None:
            path = Path(options.resume).expanduser() / f"{key}.jsonl"
            path.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(path.open("a", encoding="utf-8"))
            done = {index: value for index, value in _kept(path) if index < count}
        if done:
            log.warning("Resuming: %d of %d replicates are finished.", len(done), count)
        yield from done.items()
        left = [index for index in range(count) if index not in done]
        for pair in stack.enter_context(closing(_run(task, left, options, threads))):  # type: ignore[type-var]
            line = json.dumps(pair, default=lambda number: number.tolist())
            if file:
                # Starting on a new line sets this apart from a line that was cut off.
                print("\n" + line, end="", file=file, flush=True)
            yield tuple(json.loads(line))


def _kept(path: Path) -> Finished:
    for line in path.read_text("utf-8", "replace").splitlines():
        with suppress(ValueError):
            yield json.loads(line)


def _run(task: Task, indices: list[int], options: Lab, threads: bool) -> Finished:
    workers, label = min(count_workers(options.n_jobs), len(indices)), "Replicates"
    if options.scheduler:
        yield from progress(_on_cluster(task, indices, options.scheduler), len(indices), label)
    elif threads:
        yield from zip(indices, in_threads(task, indices, options.n_jobs, label), strict=True)
    elif workers < 2:
        yield from progress(((x, _quietly(task, x)) for x in indices), len(indices), label)
    else:
        pool = ProcessPoolExecutor(
            workers, initializer=hold, initargs=("", cloudpickle.dumps(task))
        )

        def finished(index: int) -> tuple[int, Any]:
            return pool.submit(replicate, "", index).result()

        def stop() -> None:
            time.sleep(0.1)  # loky prints a traceback if it is stopped with a task still queued
            pool.shutdown(kill_workers=True)

        pool.submit(int)  # starts the workers from this thread, which can be interrupted
        yield from in_threads(finished, indices, workers, label, stop)


def _on_cluster(task: Task, indices: list[int], address: str) -> Finished:
    try:
        import distributed
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install "lesionkit[dask]".') from None

    class Holder(distributed.WorkerPlugin):
        """Reaches each worker once, also one that joins later."""

        def setup(self, worker: Any) -> None:
            hold(name, packed)

        def teardown(self, worker: Any) -> None:
            release(name)

    name, packed = f"lesionkit-{uuid.uuid4().hex}", cloudpickle.dumps(task)
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). Check it.") from None
    with client:
        client.register_plugin(Holder(), name)
        try:
            futures = client.map(replicate, [name] * len(indices), indices)
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()
        finally:
            client.unregister_worker_plugin(name)


def hold(name: str, task: bytes) -> None:
    """As bytes, the task is handed over before a worker's slow imports, so all start at once."""
    _held[name] = cloudpickle.loads(task)
    threadpool_limits(1)
    log.setLevel(logging.ERROR)


def release(name: str) -> None:
    _held.pop(name, None)


def replicate(name: str, index: int) -> tuple[int, Any]:
    return index, _held[name](index)


def _quietly(task: Task, index: int) -> Any:
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        return on_one_core(task, index)
    finally:
        log.setLevel(level)
