"""From the records of format version 1, which were release 0.1.0's classes, to today's schema.

A function takes a version 1 record, whose parts are still version 1, and returns today's. Its
docstring lists the old fields, which never change. `tests/released` has a file of every kind.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cdmirt.models.records import Record


def upgrade(old: Any) -> Any:
    """A version 1 value in today's schema."""
    if isinstance(old, tuple):
        return tuple(map(upgrade, old))
    if isinstance(old, Record):
        return _UPGRADES[old.kind](old)
    return old


def _renamed(old: Record, kind: str, **new_keys: str) -> Record:
    """The same values, upgraded, under a new kind and with some keys changed (old="new")."""
    return Record(kind, {new_keys.get(key, key): upgrade(v) for key, v in old.values.items()})


def _with(record: Record, **values: Any) -> Record:
    return Record(record.kind, record.values | values)


# Data, and what all fits share


def _blueprint(old: Record) -> Record:
    """q, items, skills, times, time_values."""
    return _renamed(old, "blueprint", q="q_matrix")


def _responses(old: Record) -> Record:
    """y, blueprint, persons, forms, notes."""
    return _renamed(old, "responses", y="scores")


def _fit(old: Record, kind: str) -> Record:
    """model, data, llf, converged, iterations."""
    return _renamed(old, kind, llf="log_likelihood")


# Binary skills

_CDMS = {
    "DINA": "DINA",
    "DINO": "DINO",
    "ACDM": "ACDM",
    "LLM": "LLM",
    "RRUM": "R-RUM",
    "GDINA": "G-DINA",
}


def _cdm(old: Record) -> Record:
    """monotone, starts, tolerance, max_iterations, parameters (or None).

    The distribution of patterns was always saturated.
    """
    return _with(_renamed(old, _CDMS[old.kind]), structure="saturated")


def _fohm(old: Record) -> Record:
    """items (a CDM), method, chains, draws, burn_in, parameters (or None).

    No skill could be lost, and one transition matrix served all steps.
    """
    return _with(_renamed(old, "FOHM"), forgetting=False, transitions="whole")


def _class_parameters(old: Record) -> Record:
    """blueprint, success, initial, transition, sample.

    Patterns are the binary numbers in order, with the first skill most significant. `success` runs
    item by item: over the patterns of the item's skills, or for DINA and DINO (guess, 1 - slip).
    `transition` is (from, to), or (0, 0) for one time. `sample` is empty, or has Gibbs draws of
    those three, each with a leading axis.
    """
    new = _renamed(old, "class parameters", initial="distribution", transition="transitions")
    arrays = _by_group(old.values)
    sample = old.values["sample"] and _by_group(old.values["sample"])
    return _with(
        new, distribution=arrays["initial"], transitions=arrays["transition"], sample=sample
    )


def _by_group(old: dict[str, Any]) -> dict[str, Any]:
    """With an axis for the one group, and the matrix as one step's possible moves."""
    moves = _without_loss(old["transition"])[..., None, None, :]
    transition = moves if moves.size else moves[..., :0, :]
    return {
        "success": old["success"],
        "initial": old["initial"][..., None, :],
        "transition": transition,
    }


def _without_loss(transition: Any) -> Any:
    """(..., from, to) as (..., the moves that lose no skill)."""
    numbers = np.arange(transition.shape[-1])
    return transition[..., numbers[:, None] & numbers == numbers[:, None]]


def _fohm_fit(old: Record) -> Record:
    """A fit, with two dicts that are empty after EM.

    draws: slip, guess, initial and transition, each (chains, draws, ...).
    mixing: rhat and ess, over slips, guesses, initial probabilities, then free transitions.
    """
    new, draws = _fit(old, "FOHM fit"), old.values["draws"]
    if not draws:
        return new
    moves = _without_loss(draws["transition"])[..., :-1]
    free = np.concatenate([draws["slip"], draws["guess"], draws["initial"], moves], axis=2)
    moments = {"mean": free.mean(axis=(0, 1)), "sd": free.std(axis=(0, 1), ddof=1)}
    return _with(new, mixing=moments | old.values["mixing"])


# Continuous skills

_GROWTH = {
    "JointCalibration": "joint calibration",
    "LinearGrowth": "linear growth",
    "SeparateCalibration": "separate calibration",
}


def _logistic(old: Record) -> Record:
    """prior (or None), starts, parameters (or None)."""
    return _renamed(old, old.kind)


def _growth(old: Record) -> Record:
    """items (Rasch, M2PL or M3PL), parameters (or None)."""
    return _renamed(old, _GROWTH[old.kind])


def _prior(old: Record) -> Record:
    """The eight arguments of `Prior`."""
    return _renamed(old, "prior")


def _logistic_parameters(old: Record) -> Record:
    """blueprint, structure ("joint", also for one time, or "linear"), a, d, g, mean, cov."""
    names = {"a": "slopes", "d": "intercepts", "g": "guessing", "cov": "covariance"}
    new = _renamed(old, "logistic parameters", **names)
    new.values["time_map"] = Record(f"{new.values.pop('structure')} times", {})
    for key in "mean", "covariance":
        new.values[key] = new.values[key][None]  # there was one group
    return new


def _form_parameters(old: Record) -> Record:
    """blueprint, labels, forms (a LogisticParameters for each label), named."""
    return _renamed(old, "form parameters")


def _separate_fit(old: Record) -> Record:
    """A fit, with calibrations: a LogisticFit for each form."""
    return _fit(old, "separate fit")


_UPGRADES: dict[str, Callable[[Record], Record]] = {
    "Blueprint": _blueprint,
    "Responses": _responses,
    # Binary skills
    **dict.fromkeys(_CDMS, _cdm),
    "FOHM": _fohm,
    "Parameters": _class_parameters,
    "ClassFit": lambda old: _fit(old, "class fit"),
    "FOHMFit": _fohm_fit,
    # Continuous skills
    **dict.fromkeys(["Rasch", "M2PL", "M3PL"], _logistic),
    **dict.fromkeys(_GROWTH, _growth),
    "Prior": _prior,
    "LogisticParameters": _logistic_parameters,
    "FormParameters": _form_parameters,
    "LogisticFit": lambda old: _fit(old, "logistic fit"),
    "SeparateFit": _separate_fit,
}
