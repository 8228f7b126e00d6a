"""The simulation engine: for each condition of a design, generate, analyse and repeat.

A replication's random stream comes from the seed, the values of its condition and its number, so
its result does not depend on the workers, on the order, or on the other rows of the design.
"""

import hashlib
import logging
import pickle
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import closing
from numbers import Real
from os import PathLike, getpid
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_count
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.result import ConvergenceWarning
from cdmirt.progress import progress as shown
from cdmirt.studies.fingerprint import fingerprint, library, own_code_by_value
from cdmirt.studies.study import DONE, FAILED, UNCONVERGED, Study
from cdmirt.studies.workers import dispatch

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

    An exception marks an analysis as failed, and a `ConvergenceWarning` as unconverged. Neither is
    redrawn.

    Parameters
    ----------
    design : DataFrame
        A row for each condition, which the functions get as a dict.
    generate : callable
        ``generate(condition, rng)`` makes a sample.
    analyses : dict of callable
        By name. ``analyse(condition, sample, rng)`` returns a tidy DataFrame.
    replications, seed : int
        The samples for each condition, and the seed of all their streams.
    jobs : int, optional
        Worker processes; all cores by default.
    cluster : str, optional
        The address of a Dask scheduler to use instead.
    cache : path, optional
        A folder of finished replications, reused while the code and its values are the same.
    progress : bool
        Whether to show progress on standard error.

    Returns
    -------
    Study

    Examples
    --------
    >>> def generate(condition, rng):
    ...     return rng.normal(size=condition["size"])
    >>> def mean(condition, sample, rng):
    ...     return pd.DataFrame({"estimate": [sample.mean()]})
    >>> design = pd.DataFrame({"size": [10, 40]})
    >>> cm.studies.replicate(design, generate, {"mean": mean}, replications=5, seed=1, jobs=1)
    <Study of 2 condition(s) x 5 replication(s). Analyses: 10 done, 0 unconverged, 0 failed>
    """
    study = Launched(design, generate, analyses, replications, seed, jobs, cluster, cache)
    return study.wait(progress)


class Launched:
    """A study that the workers have begun. The arguments are those of `replicate`."""

    def __init__(
        self,
        design: pd.DataFrame,
        generate: Generate,
        analyses: Mapping[str, Analyse],
        replications: int,
        seed: int,
        jobs: int | None,
        cluster: str | None,
        cache: str | PathLike[str] | None,
    ) -> None:
        self._design, self._replications = design, replications
        tasks = _tasks(design, analyses, replications, seed, jobs)
        with own_code_by_value():
            functions = cloudpickle.dumps((generate, dict(analyses)))
        self._files = _files(cache, (generate, dict(analyses)), tasks) if cache else []
        self._done = {i: kept for i, file in enumerate(self._files) if (kept := _recall(file))}
        calls = [(i, t, functions, library()) for i, t in enumerate(tasks) if i not in self._done]
        self._calls, self._finished = len(calls), dispatch(_run, calls, jobs, cluster)

    def wait(self, progress: bool = True) -> Study:
        with shown("Replications", self._calls, show=progress) as work, closing(self._finished):
            for i, outcomes in self._finished:
                self._done[i] = outcomes
                # A failure may be the machine's, such as a lack of memory: try its stream again.
                if self._files and all(own.status != FAILED for own in outcomes.values()):
                    _keep(self._files[i], outcomes)
                work.advance()
        if len(self._done) < len(self._design) * self._replications:
            raise InputError("These simulations were interrupted. Start them again.")
        done = [self._done[i] for i in sorted(self._done)]
        study = _collect(self._design, self._replications, done)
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
    check_count("replications", count, 1)
    check_count("seed", seed, 0)
    check_count("jobs", 1 if jobs is None else jobs, 1)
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
    return int(_digest(value), 16)


def _digest(value: Any) -> str:
    """What seeds a condition's or an analysis's stream. A change here changes every study."""
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        return hashlib.sha256(repr(value).encode()).hexdigest()
    if type(value) in (tuple, list, dict):
        parts = list(value.items() if isinstance(value, dict) else value)
    elif type(value) in (set, frozenset):
        parts = sorted(map(_digest, value))
    elif type(value) is np.ndarray and not value.dtype.hasobject:
        parts = [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()]
    else:
        return fingerprint(value)
    return _digest(" ".join(map(_digest, [type(value).__name__, *parts])))


def _files(cache: str | PathLike[str], functions: Any, tasks: list[_Task]) -> list[Path]:
    """Where each task's outcomes are kept."""
    try:
        folder = Path(cache, fingerprint((library(), functions))[:32])
    except (TypeError, pickle.PicklingError) as error:  # from a module that a function imports
        logging.getLogger(__name__).warning("The cache cannot be used for this code: %s", error)
        return []
    return [folder / _digest(tuple(task))[:32] for task in tasks]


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
