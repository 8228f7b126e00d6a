"""The simulation engine: for each condition of a design, generate, analyse and repeat.

A replication's random stream comes from the seed, the values of its condition and its number, so
its result does not depend on the workers, on the order, or on the other rows of the design.
"""

import logging
import pickle
import threading
import warnings
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, closing
from numbers import Integral, Real
from os import PathLike, getpid
from pathlib import Path
from sys import modules
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError, listing
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.result import ConvergenceWarning
from cdmirt.studies.fingerprint import Fingerprint, library
from cdmirt.studies.study import DONE, FAILED, UNCONVERGED, Study

Condition = dict[str, Any]
Generate = Callable[[Condition, np.random.Generator], Any]
Analyse = Callable[[Condition, Any, np.random.Generator], pd.DataFrame]

_RESERVED = ("replication", "analysis", "converged")
_ONE_AT_A_TIME = threading.RLock()  # warning filters are global, and Dask workers have threads


class _Task(NamedTuple):
    condition: Condition
    replication: int
    entropy: tuple[int, ...]


class _Outcome(NamedTuple):
    status: str
    message: str
    value: Any


def replicate(
    design: pd.DataFrame,
    generate: Generate,
    analyses: Mapping[str, Analyse],
    *,
    replications: int,
    seed: int,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool = True,
) -> Study:
    """Run every analysis on `replications` samples from each row of `design`.

    `generate(condition, rng)` makes a sample, and each `analyse(condition, sample, rng)` returns a
    tidy DataFrame. An exception marks an analysis as failed, and a ConvergenceWarning as
    unconverged; neither is redrawn. `jobs` is the number of worker processes (all cores by
    default), and `cluster` the address of a Dask scheduler to use instead. Finished replications
    are kept in the folder `cache`, and reused while the code and the values it uses are the same.
    """
    from tqdm import tqdm

    tasks = _tasks(design, analyses, replications, seed, jobs)
    fingerprint = Fingerprint()
    code = fingerprint((library(), generate, dict(analyses)))
    files = [Path(cache, code[:32], fingerprint(tuple(t))[:32]) for t in tasks] if cache else []
    done = {i: kept for i, file in enumerate(files) if (kept := _recall(file))}
    todo = {i: task for i, task in enumerate(tasks) if i not in done}
    functions = _packed((generate, dict(analyses)), fingerprint.own_modules)
    bar = tqdm(
        desc="Replications",
        total=len(tasks),
        initial=len(done),
        disable=not progress,
        leave=False,
        mininterval=1,
    )
    with bar, closing(_dispatch(functions, todo, jobs, cluster)) as finished:
        for i, outcomes in finished:
            done[i] = outcomes
            # A failure may be the machine's, such as a lack of memory: try its stream again.
            if files and all(outcome.status != FAILED for outcome in outcomes.values()):
                _keep(files[i], outcomes)
            bar.update()
    study = _collect(design, replications, [done[i] for i in range(len(tasks))])
    if len(failures := study.log.loc[study.log["status"] == FAILED, "message"]):
        logging.getLogger(__name__).warning(
            "%d of %d analyses failed, the first with %s",
            *(len(failures), len(study.log), failures.iloc[0]),
        )
    return study


def _tasks(
    design: pd.DataFrame, analyses: Mapping[str, Analyse], count: int, seed: int, jobs: int | None
) -> list[_Task]:
    if not isinstance(design, pd.DataFrame) or not len(design):
        raise InputError("The design must be a DataFrame with a row for each condition.")
    if taken := [name for name in (*_RESERVED, "status", "message") if name in design]:
        raise InputError(f"Rename the design's column {listing(taken)}: the results use that name.")
    if not isinstance(analyses, Mapping) or not analyses:
        raise InputError("`analyses` must be a dict of one or more functions, by name.")
    whole = [
        ("replications", count, 1),
        ("seed", seed, 0),
        ("jobs", 1 if jobs is None else jobs, 1),
    ]
    for name, value, least in whole:
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"`{name}` must be a whole number of {least} or more, not {value!r}.")
    conditions: list[Any] = design.to_dict("records") or [{}] * len(design)
    keys = [_number(sorted((str(k), _plain(v)) for k, v in c.items())) for c in conditions]
    if len(set(keys)) < len(keys):
        raise InputError("The design repeats a condition, which would only repeat its samples.")
    return [
        _Task(condition, replication, (int(seed), key, replication))
        for condition, key in zip(conditions, keys, strict=True)
        for replication in range(1, count + 1)
    ]


def _plain(value: Any) -> Any:
    """A value apart from its column's type, which the other rows decide."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    return float(value) if isinstance(value, Real) else value


def _number(value: Any) -> int:
    return int(Fingerprint()(value), 16)


def _packed(functions: Any, own_modules: set[str]) -> bytes:
    """The user's code travels by value, since a worker may lack a module or hold an old one."""
    import cloudpickle

    with ExitStack() as stack:
        for name in (own_modules & set(modules)) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, modules[name])
        return bytes(cloudpickle.dumps(functions))


def _dispatch(
    functions: bytes, tasks: dict[int, _Task], jobs: int | None, cluster: str | None
) -> Generator[tuple[int, dict[str, _Outcome]], None, None]:
    """Yield each task's number and outcomes, as it finishes."""
    from joblib import Parallel, delayed, parallel_config

    if not tasks:
        return
    with ExitStack() as stack:
        if cluster:
            stack.enter_context(_client(cluster))
            stack.enter_context(parallel_config("dask"))
        else:
            stack.enter_context(parallel_config("loky", inner_max_num_threads=1))
        workers = -1 if cluster or jobs is None else jobs
        run = Parallel(workers, return_as="generator_unordered", batch_size=1)
        yield from run(delayed(_run)(i, task, functions, library()) for i, task in tasks.items())


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A cluster needs Dask: pip install 'cdmirt[cluster]'.") from None
    try:
        return Client(address)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error


def _run(
    i: int, task: _Task, functions: bytes, expected: dict[str, str]
) -> tuple[int, dict[str, _Outcome]]:
    """One replication, on its own copy of the functions and of whatever they close over."""
    if other := [name for name, version in library().items() if version != expected[name]]:
        raise RuntimeError(
            f"A worker has another version of {listing(other)}. Restart Python if it has changed "
            "since it was imported; on a cluster, install the same versions everywhere."
        )
    with _ONE_AT_A_TIME, serial_blas():
        generate, analyses = pickle.loads(functions)
        sample = _attempt(generate, dict(task.condition), np.random.default_rng(task.entropy))
        if sample.status == FAILED:
            return i, dict.fromkeys(analyses, sample)
        outcomes = {}
        for name, analyse in analyses.items():
            rng = np.random.default_rng((*task.entropy, _number(name)))
            outcome = _attempt(analyse, dict(task.condition), sample.value, rng)
            if outcome.status != FAILED:
                _check_table(name, outcome.value, task.condition)
            if outcome.status == DONE and sample.status == UNCONVERGED:
                outcome = sample._replace(value=outcome.value)
            outcomes[name] = outcome
    return i, outcomes


def _attempt(function: Callable[..., Any], *arguments: Any) -> _Outcome:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = function(*arguments)
        except Exception as error:
            return _Outcome(FAILED, f"{type(error).__name__}: {error}", None)
    unconverged = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    message = " ".join(dict.fromkeys(str(warning.message) for warning in caught))
    return _Outcome(UNCONVERGED if unconverged else DONE, message, value)


def _check_table(name: str, table: Any, condition: Condition) -> None:
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"The analysis {name} must return a DataFrame, not {type(table).__name__}."
        )
    if taken := [column for column in (*condition, *_RESERVED) if column in table]:
        raise InputError(f"The analysis {name} returns {listing(taken)}, which the engine adds.")


def _recall(file: Path) -> dict[str, _Outcome] | None:
    try:
        return dict(pickle.loads(file.read_bytes()))
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        return None


def _keep(file: Path, outcomes: dict[str, _Outcome]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(f".{getpid()}")
    partial.write_bytes(pickle.dumps(outcomes))
    partial.replace(file)


def _collect(design: pd.DataFrame, replications: int, done: list[dict[str, _Outcome]]) -> Study:
    design = design.reset_index(drop=True)
    rows = [
        (i // replications, i % replications + 1, name, *outcome)
        for i, outcomes in enumerate(done)
        for name, outcome in outcomes.items()
    ]
    condition, replication, analysis, status, message, tables = map(list, zip(*rows, strict=True))
    keys = design.iloc[condition].reset_index(drop=True)
    keys = keys.assign(replication=replication, analysis=analysis)
    log = keys.assign(status=status, message=message)
    lengths = [0 if table is None else len(table) for table in tables]
    results = keys.assign(converged=log["status"] == DONE).iloc[keys.index.repeat(lengths)]
    results = results.reset_index(drop=True)
    if any(lengths):
        results = results.join(pd.concat(tables, ignore_index=True))
    return Study(design, results, log)
