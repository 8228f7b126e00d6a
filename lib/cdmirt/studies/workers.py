"""Running calls in worker processes, on this machine or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import Any

from cdmirt.data.errors import InputError

_PATIENCE = 30  # seconds for a cluster's first worker, which an adaptive cluster has yet to start

Calls = Sequence[tuple[Any, ...]]


def dispatch(
    function: Callable[..., Any], calls: Calls, jobs: int | None, cluster: str | None
) -> Generator[Any, None, None]:
    """Yield the function's result for each tuple of arguments, as it finishes."""
    if calls:
        yield from (
            _on_cluster(function, calls, cluster) if cluster else _here(function, calls, jobs)
        )


def _here(function: Callable[..., Any], calls: Calls, jobs: int | None) -> Iterator[Any]:
    from joblib import Parallel, delayed, parallel_config

    mortal = {"initializer": _end_with_parent, "initargs": (os.getpid(),)}
    with parallel_config("loky", inner_max_num_threads=1, **mortal):
        run = Parallel(jobs or -1, return_as="generator_unordered", batch_size=1)
        yield from run(delayed(function)(*arguments) for arguments in calls)


def _end_with_parent(parent: int) -> None:
    """A killed process cannot stop its workers, so each watches for being orphaned."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(function: Callable[..., Any], calls: Calls, address: str) -> Iterator[Any]:
    """Not through joblib, which keeps the work to itself if the cluster has a single thread."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError("A cluster needs Dask: pip install 'cdmirt[cluster]'.") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        futures = [client.submit(partial(function, *arguments), pure=False) for arguments in calls]
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(
                f"The Dask cluster at {address} has no workers after {_PATIENCE} seconds. Start "
                f"one with `dask worker {address}`, or leave out `cluster` to work on this machine."
            ) from None
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
