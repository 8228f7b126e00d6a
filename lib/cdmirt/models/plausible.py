"""Plausible values: draws of each person's skills from their posterior (Mislevy, 1991)."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Floats
from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.inference import posterior_draws
from cdmirt.kernels.threads import chunks, serial_blas
from cdmirt.models.classes.assembly import Parameters
from cdmirt.models.classes.base import ClassModel
from cdmirt.models.irt.item_table import success
from cdmirt.models.irt.normal import cholesky
from cdmirt.models.irt.parameters import LogisticParameters
from cdmirt.models.model import Model, Seed
from cdmirt.progress import tracked


@serial_blas()
def plausible_values(model: Model, data: Responses, count: int, seed: Seed) -> Floats:
    """(count, persons, times, skills). Each set has its own draw of the parameters, if any."""
    if not isinstance(model, ClassModel) and not isinstance(model.values, LogisticParameters):
        raise InputError(
            f"{model.name} does not model a person across times, so it has no plausible values. "
            "Use JointCalibration."
        )
    rng, draws = np.random.default_rng(seed), model.values.draws
    sets = np.empty((count, *data.y.shape[:2], len(data.skills)))
    for own in tracked(sets, "Drawing plausible values"):
        values = draws[rng.integers(len(draws))]
        for group, rows in enumerate(data.members):
            if len(rows) and isinstance(model, ClassModel):
                own[rows] = _of_states(model, values, data.y[rows], group, rng)
            elif len(rows):
                own[rows] = _of_thetas(values, data.steps.y[rows], group, rng)
    return sets


def _of_states(
    model: ClassModel, values: Parameters, y: NDArray[Any], group: int, rng: np.random.Generator
) -> Floats:
    """On the scale of the scores."""
    parts, states = model.assembly, model.assembly.states
    drawn = replace(model, parameters=values)  # type: ignore[type-var]
    prior, skills = (parts.initial(values)[group], parts.matrices(values)[group]), []
    for rows in chunks(len(y), 2**21 // (y.shape[1] * len(states)) + 1):
        loglik = drawn._by_state(y[rows].swapaxes(0, 1))
        paths = posterior_draws.of_paths(loglik, *prior, rng)
        skills.append(parts.scores(values)[paths])
    return np.concatenate(skills)


def _of_thetas(
    values: LogisticParameters, steps: NDArray[Any], group: int, rng: np.random.Generator
) -> Floats:
    """The latent vector is drawn together with the passages' effects."""
    loadings, table, factor = values.loadings, values.table, cholesky(values.cov[group])
    times, passages = len(loadings), len(values.blueprint.passages)

    def thetas(z: Floats) -> Floats:
        return np.tensordot(values.mean[group] + z[:, : len(factor)] @ factor.T, loadings, (1, 2))

    def chances(z: Floats) -> Floats:
        skills = thetas(z).reshape(len(z) * times, -1)
        effects = z[:, len(factor) :].reshape(len(skills), passages)
        return success(values.blueprint, table, skills, effects).reshape(len(z), -1)

    y, size = steps.reshape(len(steps), -1), len(factor) + times * passages
    blocks = chunks(len(y), 2**21 // (size * (size + y.shape[1])) + 1)
    return np.concatenate(
        [thetas(posterior_draws.of_normals(y[b], chances, size, rng)) for b in blocks]
    )
