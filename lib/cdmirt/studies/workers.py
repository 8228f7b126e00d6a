"""Running calls in worker processes, on this machine or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any

from cdmirt.data.errors import InputError
from cdmirt.models.classes.additive import LLM
from cdmirt.models.classes.dina import DINA
from cdmirt.models.irt.items import M2PL

_PATIENCE = 30  # seconds for a cluster's first worker, which an adaptive cluster has yet to start

Calls = Sequence[tuple[Any, ...]]
Results = Generator[Any, None, None]


def dispatch(
    function: Callable[..., Any], calls: Calls, jobs: int | None, cluster: str | None
) -> Results:
    """Set the workers going, and give the result for each tuple of arguments as it finishes.

    With one job there is no worker, and each call is made when its result is asked for.
    """
    if cluster and calls:
        results = _on_cluster(function, calls, cluster)
    else:
        results = _here(function, calls, jobs if calls else 1)
    next(results)  # both pause once the calls are on their way
    return results


def warm_up(jobs: int | None, cluster: str | None = None) -> None:
    """Start this machine's workers in the background, so that they are ready when called for."""
    from joblib import effective_n_jobs

    if not cluster and (workers := effective_n_jobs(jobs or -1)) > 1:
        loading = dispatch(_load_kernels, [()] * workers, jobs, None)
        threading.Thread(target=list, args=(loading,), daemon=True).start()


def _load_kernels() -> None:
    """A small fit of each family loads nearly all that a replication needs."""
    truth = DINA().with_parameters([[1, 0], [0, 1], [1, 1]] * 3, guess=0.2, slip=0.2)
    data = truth.simulate(100).data
    for model in LLM(starts=1), M2PL(starts=1):
        model.fit(data).plug_in().scores()


def _here(function: Callable[..., Any], calls: Calls, jobs: int | None) -> Results:
    from joblib import Parallel, delayed, parallel_config

    mortal = {"initializer": _end_with_parent, "initargs": (os.getpid(),)}
    with parallel_config("loky", inner_max_num_threads=1, **mortal):
        run = Parallel(jobs or -1, return_as="generator_unordered", batch_size=1)
        results = run(delayed(function)(*arguments) for arguments in calls)
    yield None
    yield from results


def _end_with_parent(parent: int) -> None:
    """A killed process cannot stop its workers, so each watches for being orphaned."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(function: Callable[..., Any], calls: Calls, address: str) -> Results:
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
        yield None
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
