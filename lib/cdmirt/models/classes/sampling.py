"""Posterior draws of an assembly: exact ones under conjugate priors, or around any estimates."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cdmirt.arrays import Floats, Integers
from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.kernels.gibbs import Conjugate
from cdmirt.models.classes.assembly import Assembly, Parameters
from cdmirt.models.components.latent import Name
from cdmirt.models.components.multinomials import Multinomials
from cdmirt.models.estimation.draws import by_perturbed_em, deferred
from cdmirt.models.estimation.gibbs import Sampler
from cdmirt.models.model import Seed

_SCORING_DRAWS = 400


class Drawn(NamedTuple):
    parameters: Parameters  # the posterior means, and a thinned sample
    draws: dict[str, Floats]  # by name, each (chains, draws, ...)
    summary: dict[str, Floats]  # mean, sd, rhat and ess of the `watched` parameters


def obstacle(parts: Assembly, data: Responses) -> str:
    """What Gibbs sampling cannot honour here, if anything."""
    found = {
        "sampling weights": data.weights is not None and np.ptp(data.weights),
        "replicate weights": data.replicates is not None,
        "testlets": parts.testlets,
        "anchors": parts.items.anchored.any(),
    }
    return " or ".join(name for name, there in found.items() if there)


def with_uncertainty(values: Parameters, parts: Assembly, data: Responses) -> Parameters:
    """Estimates from these data, with a sample that is drawn when it is first needed."""

    def draw(count: int) -> list[Parameters]:
        counts = partial(parts.e_step(data, pooled=True).counts, parts.layout)
        drawn = by_perturbed_em(parts.components, counts, values.vectors, count)
        return [_evened(parts.values(vectors), parts) for vectors in drawn]

    fields = "success", "initial", "transition", "testlet_sd"
    return replace(values, sample=deferred(draw, fields, data, parts.n_params))


def _evened(draw: Parameters, parts: Assembly) -> Parameters:
    """Alike states share their probability equally: a short chain would only drift among them."""
    if parts.transitions or not isinstance(parts.distribution, Multinomials):
        return draw
    alike = parts.items.alike
    shares = [(np.bincount(alike, own) / np.bincount(alike))[alike] for own in parts.initial(draw)]
    return replace(draw, initial=np.array([parts.distribution.closest(own) for own in shares]))


def conjugate(parts: Assembly) -> Conjugate:
    """One group's latent components, as one set of multinomials."""
    latent = [part for part in parts.latent if isinstance(part, Multinomials)]
    if parts.items.bits.max() > 1 or len(latent) < len(parts.latent):
        raise InputError(
            "Gibbs sampling takes DINA or DINO items, with a saturated or hierarchical "
            'distribution. For this model, use method="em".'
        )
    factors = np.full((len(parts.layout.cells), max(p.factors.shape[1] for p in latent)), -1)
    row, first = 0, [0]
    for part in latent:
        rows, columns = part.factors.shape
        factors[row : row + rows, :columns] = part.factors + first[-1]
        row += rows
        first.extend(first[-1] + part.first[1:])
    sources = np.full((len(parts.states), len(parts.states) + 1), -1)
    for state, own in enumerate(sources):
        origins = parts.moves[parts.moves[:, 1] == state, 0]
        distance = abs(parts.states.table[origins] - parts.states.table[state]).sum(axis=1)
        own[: len(origins)] = origins[distance.argsort(kind="stable")]
    return Conjugate(factors, np.array(first), np.concatenate([p.prior for p in latent]), sources)


def watched(parts: Assembly) -> tuple[Integers, list[Name]]:
    """The columns of a draw that are not constant, and their names. A slip stands for 1 - slip."""
    items, groups = parts.blueprint.steps.items, parts.blueprint.groups
    sizes = np.diff(conjugate(parts).first)
    varies = np.tile((sizes > 1).repeat(sizes), len(groups))
    latent = [name for group in groups for name in parts.names(group)]
    names = [(item, kind) for kind in ("slip", "guess") for item in items]
    names += [name for name, kept in zip(latent, varies, strict=True) if kept]
    size = parts.items.size
    return np.r_[1:size:2, 0:size:2, size + np.flatnonzero(varies)], names


def sample(
    data: Responses, parts: Assembly, chains: int, burn_in: int, draws: int | None, seed: Seed
) -> Drawn:
    if reason := obstacle(parts, data):
        raise InputError(f'Gibbs sampling cannot honour {reason}. Use method="em".')
    priors, groups = conjugate(parts), len(parts.blueprint.groups)
    e_step = parts.e_step(data)
    right = e_step.share_right()

    def start(rng: np.random.Generator) -> tuple[Floats, Floats]:
        success, *latent = parts.start(right, rng)
        success += np.tile([-1e-5, 1e-5], len(right))  # strictly in order
        return success, np.concatenate(latent).reshape(groups, -1)

    seeds = np.random.default_rng(seed).integers(2**63, size=chains)
    rngs = [np.random.default_rng(own) for own in seeds]
    sampler = Sampler(e_step, parts.layout, priors, parts.items.monotone, start, rngs)
    columns = watched(parts)[0]
    kept, rhat, ess = sampler.sample(burn_in, draws, columns)

    mean, sd = kept.mean(axis=(0, 1)), kept.std(axis=(0, 1), ddof=1)
    thinned = np.concatenate(kept[:, :: max(1, kept[..., 0].size // _SCORING_DRAWS)])
    values = Parameters(parts.blueprint, **_split(parts, mean))
    summary = {"mean": mean[columns], "sd": sd[columns], "rhat": rhat, "ess": ess}
    summary["mean"][: len(right)] = 1 - summary["mean"][: len(right)]
    return Drawn(replace(values, sample=_split(parts, thinned)), _named(parts, kept), summary)


def _split(parts: Assembly, draws: Floats) -> dict[str, Any]:
    """(..., columns) as the arrays of `Parameters`."""
    success, latent = np.split(draws, [parts.items.size], axis=-1)
    latent = latent.reshape(*draws.shape[:-1], len(parts.blueprint.groups), -1)
    initial, steps = np.split(latent, [len(parts.states)], axis=-1)
    transition = steps.reshape(*steps.shape[:-1], len(parts.transitions), -1)
    return {"success": success, "initial": initial, "transition": transition}


def _named(parts: Assembly, draws: Floats) -> dict[str, Floats]:
    """Without the axis of the groups, or of the steps, where there is only one."""
    success, initial, transition = _split(parts, draws).values()
    if len(parts.transitions) == 1:
        transition = transition[..., 0, :]
    if len(parts.blueprint.groups) == 1:
        initial, transition = initial[:, :, 0], transition[:, :, 0]
    named = {"slip": 1 - success[..., 1::2], "guess": success[..., ::2], "initial": initial}
    return named | parts.transitions[0].named(transition)
