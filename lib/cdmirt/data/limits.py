"""The sizes past which input is refused, before memory is set aside for it."""

import numpy as np

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses

LIMITS = {
    "bytes": 2_000_000_000,  # of a file; of a workbook once unpacked
    "cells": 500_000_000,  # rows x columns of a table, and persons x times x items
    "columns": 20_000,
    "groups": 100,  # also the categories of a covariate
    "items": 10_000,
    "skills": 64,
    "times": 100,
}


def check_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"`{name}` must be a whole number, at least {least}; got {value!r}.")


def check_size(count: int, unit: str, source: str, remedy: str = "Analyse a part of it.") -> None:
    """Refuse more than the limit for this unit."""
    if count > LIMITS[unit]:
        raise InputError(f"{source} has {count:,} {unit}; the limit is {LIMITS[unit]:,}. {remedy}")


def check_support(n_params: int, data: Responses, model_name: str) -> None:
    """Refuse a model with more parameters than there are responses to estimate them from."""
    responses = int(data.observed.sum())
    if n_params > responses:
        raise InputError(
            f"{model_name} has {n_params:,} parameters, more than the data can support: "
            f"{len(data.persons):,} persons gave {responses:,} responses. "
            "Use fewer skills, a simpler model or more persons."
        )


def check_search(starts: int, max_iterations: int, tolerance: float) -> None:
    """The settings of a search by EM."""
    check_count("starts", starts, 1)
    check_count("max_iterations", max_iterations, 1)
    if not tolerance > 0:
        raise InputError(f"`tolerance` must be above 0; got {tolerance!r}.")
