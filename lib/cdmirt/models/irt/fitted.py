"""A logistic-normal likelihood around its estimates, for standard errors and fit statistics."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.arrays import Floats, Integers
from cdmirt.kernels.threads import chunks, serial_blas
from cdmirt.models.estimation import rules
from cdmirt.models.estimation.draws import by_normal_approximation, deferred
from cdmirt.models.irt.information import group_information
from cdmirt.models.irt.item_table import passage_sds, success
from cdmirt.models.irt.likelihood import LogisticLikelihood
from cdmirt.models.irt.normal import Normal
from cdmirt.models.irt.parameters import SHAPES, LogisticParameters
from cdmirt.models.model import ALL, Steps

MANY = 20_000  # patterns, over which the rough rule's errors cancel to about 0.1% of an SE


class FittedLikelihood:
    """The `Likelihood` of a fit."""

    def __init__(self, likelihood: LogisticLikelihood, values: LogisticParameters) -> None:
        self._of, self._items, self._normals = likelihood, likelihood.items, likelihood.normals
        self.estimates = likelihood.pack(values)
        self.on_boundary = np.zeros(likelihood.size, bool)
        of_items = likelihood.parts[0]
        self.on_boundary[of_items] = self._items.on_boundary(self.estimates[of_items])

    @serial_blas()
    def information(self) -> Floats:
        x, of_items = self.estimates, self._of.parts[0]
        total = np.zeros((len(x), len(x)))
        total[of_items, of_items] = self._items.log_prior(x[of_items]).curvature
        skewed = self._items.is_guess.any() or self._items.layout.passages
        near_normal = self._of.dimensions <= 5 and not skewed  # the posteriors
        for group, own in self._of.groups:
            rough = len(group.modes) >= MANY and near_normal
            rule = self._of.rough if rough else self._of.coarse
            self._of.add_group(total, group_information(group, x[own], rule), own)
        return total

    def person_scores(self) -> Iterator[tuple[NDArray[np.intp], Floats]]:
        for group, members in enumerate(self._of.data.members):
            own = self._of.groups[group][1]
            for block in chunks(len(members), 2**22 // self._of.size) if len(members) else []:
                rows = members[block]
                scores = np.zeros((len(rows), self._of.size))
                with serial_blas():
                    persons = self._of.of_persons(group, rows)
                    scores[:, own] = persons.person_scores(self.estimates[own], self._of.fine)
                yield rows, scores

    def nodes(self, x: Floats, group: int = 0, steps: Steps = ALL) -> tuple[Floats, Floats]:
        of_items, *latent = self._of.split(x)
        affine, passages = self._normals[group].affine(latent[group]), self._items.layout.passages
        times, dimensions = len(affine), self._of.dimensions
        points, weights = rules.for_population(dimensions, times * passages)
        flat = affine.reshape(-1, affine.shape[2])
        skills = (flat[:, 0] + points[:, :dimensions] @ flat[:, 1:].T).reshape(-1, affine.shape[1])
        effects = points[:, dimensions:].reshape(len(skills), passages)
        table = self._items.unpack(of_items)
        chances = success(self._items.blueprint, table, skills, effects, steps)
        return chances.reshape(len(points), -1), weights

    def moved_steps(self, x: Floats, group: int) -> Integers:
        of_items, *latent = self._of.split(x != self.estimates)
        item = self._items.item_of_step
        moved = np.append(of_items, False)[self._items.slots].any(axis=1) | latent[group].any()
        return np.flatnonzero(np.isin(item, item[moved]))

    def passage_sds(self, x: Floats) -> Floats:
        return passage_sds(self._items.blueprint, self._items.unpack(self._of.split(x)[0]))

    def means(self, x: Floats) -> Floats:
        """Of the skills: (groups, times, skills)."""
        return np.array(list(map(Normal.affine, self._normals, self._of.split(x)[1:])))[..., 0]

    def reported(self, x: Floats) -> pd.Series:
        of_items, *latent = self._of.split(x)
        entries = self._items.reported(of_items)
        moments = map(Normal.reported, self._normals, latent)
        return pd.Series(np.concatenate([entries, self.passage_sds(x), *moments]), self._names)

    @cached_property
    def _names(self) -> pd.MultiIndex:
        blueprint, names = self._of.data.blueprint, self._items.names()
        names += [(passage, "testlet sd") for passage in blueprint.passages]
        for normal, group in zip(self._normals, blueprint.groups, strict=True):
            suffix = f" in {group}" if len(blueprint.groups) > 1 else ""
            names += normal.names(self._of.time_map.names(blueprint), suffix)
        return pd.MultiIndex.from_tuples(names, names=["term", "parameter"])


def with_uncertainty(values: LogisticParameters, of: LogisticLikelihood) -> LogisticParameters:
    """Estimates that maximise this likelihood, with a sample that is drawn when first needed."""

    def draw(count: int) -> list[LogisticParameters]:
        fitted = FittedLikelihood(of, values)
        drawn = by_normal_approximation(fitted.estimates, fitted.information(), count)
        return [of.unpack(x) for x in drawn]

    fields = [name for name in SHAPES if getattr(values, name) is not None]
    return replace(values, sample=deferred(draw, fields, of.data, of.size))
