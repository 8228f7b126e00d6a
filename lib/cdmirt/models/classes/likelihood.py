"""A latent-class fit as a function of its free parameters, for standard errors and M2.

The coordinates are chosen so that every bound is a bound on one of them: an item's probabilities by
group, or for an additive item its lowest and highest value and all its effects but the largest; and
the latent probabilities, less the largest of each distribution.
"""

from __future__ import annotations

from functools import cached_property, reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.inference.information import by_differences
from cdmirt.kernels.class_items import BOUND
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.classes.base import ClassModel
from cdmirt.models.classes.evidence import Evidence
from cdmirt.models.classes.layout import (
    LINKS,
    TIE,
    Integers,
    Layout,
    Rule,
    allowed_moves,
    inverse_link,
    link,
    padded,
    pattern_labels,
    pattern_numbers,
    patterns,
)
from cdmirt.models.model import Floats

MAX_SKILLS = 10
MAX_NODE_CELLS = 2**24  # paths times times times items
_MAX_GROUPS = 4096  # for the exact information, which is square in them
EMPTY = 0.05  # a latent probability that fewer persons than this are expected to use is at 0


def item_table(layout: Layout, success: Floats) -> dict[str, Floats]:
    """The customary parameters, each (items,), and NaN for an item that does not have one."""
    first, q, rule = layout.first, layout.blueprint.q, layout.rule
    table = {"guess": success[first[:-1]], "slip": 1 - success[first[1:] - 1]}
    if rule in LINKS:
        eta = link(success, rule)
        alone = first[:-1, None] + q * (1 << (layout.required[:, None] - q.cumsum(axis=1)))
        effects = np.where(q, eta[alone] - eta[first[:-1], None], np.nan)
        if rule == "log":
            table["baseline"], prefix, effects = 1 - table["slip"], "penalty", np.exp(-effects)
        else:
            table["intercept"], prefix = eta[first[:-1]], "effect"
        table |= {
            f"{prefix}_{s}": e for s, e in zip(layout.blueprint.skills, effects.T, strict=True)
        }
    elif rule == "saturated":
        for bits in np.unique(layout.bits).tolist():
            for number, label in enumerate(pattern_labels(bits)):
                p = success.take(first[:-1] + number, mode="clip")
                table[f"P({label})"] = np.where(layout.bits == bits, p, np.nan)
    return table


def at_bound(success: Floats) -> NDArray[np.bool_]:
    return abs(success - 0.5) > 0.5 - 1.5 * BOUND


def _rates(p: Floats, rule: Rule) -> tuple[Floats, Floats]:
    """The inverse link's derivative, and its second derivative over that."""
    if rule == "logit":
        return p * (1 - p), 1 - 2 * p
    return (p, np.ones_like(p)) if rule == "log" else (np.ones_like(p), np.zeros_like(p))


class ClassLikelihood:
    """See `cdmirt.models.result.Likelihood`."""

    def __init__(self, model: ClassModel, data: Responses, monotone: bool) -> None:
        from scipy import sparse

        layout = model.layout
        self._layout, self._data = layout, data
        if layout.skills > MAX_SKILLS:
            raise InputError(
                f"Standard errors and fit statistics take at most {MAX_SKILLS} binary skills; "
                f"the Q-matrix has {layout.skills}."
            )
        values = model.values
        self._theta = layout.pack(values.success, values.initial, values.transition)
        designs, items, held = zip(*self._item_coordinates(values.success, monotone), strict=True)
        # An item that nobody answered keeps its values, and has no coordinates.
        answered = np.asarray(data.observed.any(axis=(0, 1)))
        kept = np.repeat(answered, layout.item_parameters)
        blocks = [sparse.csr_array(design) for design in designs]
        self._design = sparse.block_diag(blocks, "csc")[:, kept].tocsr()
        self._offset = np.where(answered[layout.item_of], 0, link(values.success, layout.rule))

        classes = layout.class_group.shape[1]
        latent = self._theta[2 * layout.groups :].reshape(-1, padded(classes))
        free = np.zeros(latent.shape, bool)
        free[0, :classes] = True
        if layout.times > 1:
            free[1 : classes + 1, :classes] = allowed_moves(layout.skills)
        self._rows = np.flatnonzero(free.any(axis=1))
        self._largest = latent.argmax(axis=1)
        free[np.arange(len(free)), self._largest] = False
        self._free = free
        counts = self._evidence.expect(self._theta, layout.class_group, layout.groups)[1]
        empty = counts[2 * layout.groups :].reshape(latent.shape) < EMPTY
        self.estimates = np.concatenate([np.concatenate(items)[kept], latent[free]])
        self.on_boundary = np.concatenate([np.concatenate(held)[kept], empty[free]])

    def _item_coordinates(
        self, success: Floats, monotone: bool
    ) -> list[tuple[Floats, Floats, NDArray[np.bool_]]]:
        """Per item: the map from coordinates to the link scale, their values, and those held."""
        layout, found = self._layout, []
        eta, bound = link(success, layout.rule), at_bound(success)
        ties = layout.tied(success) & monotone
        for j, bits in enumerate(layout.bits.tolist()):
            own = slice(layout.first[j], layout.first[j + 1])
            if layout.rule not in LINKS or bits == 1:
                found.append((np.eye(2**bits), eta[own], bound[own] | ties[own]))
                continue
            design = np.column_stack([np.ones(2**bits), patterns(bits)])
            places = 1 << np.arange(bits)[::-1]
            effects = eta[own][places] - eta[own][0]
            ends = [places @ (effects < 0), places @ (effects >= 0)]
            lesser = np.argsort(abs(effects))[:-1]
            basis = np.vstack([design[ends], np.eye(bits + 1)[1 + lesser]])
            flat = (abs(effects) < TIE) & monotone
            held = np.concatenate([bound[own][ends] | flat.all(), flat[lesser]])
            x = np.concatenate([eta[own][ends], effects[lesser]])
            found.append((design @ np.linalg.inv(basis), x, held))
        return found

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence.pooled(self._data.y, self._layout.class_group.shape[1])

    def _probabilities(self, x: Floats) -> tuple[Floats, Floats]:
        """Success by group, and the latent rows: initial, then transitions."""
        split = self._design.shape[1]
        latent = np.zeros(self._free.shape)
        latent[self._free] = x[split:]
        latent[self._rows, self._largest[self._rows]] = 1 - latent[self._rows].sum(axis=1)
        return inverse_link(self._design @ x[:split] + self._offset, self._layout.rule), latent

    def _unpacked(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        p, latent = self._probabilities(x)
        return self._layout.unpack(np.concatenate([1 - p, p, latent.ravel()]))

    def _slopes(self, x: Floats) -> tuple[Floats, Floats]:
        """The gradient with respect to each group's link value, and to each latent probability."""
        layout = self._layout
        p, latent = self._probabilities(x)
        theta = np.concatenate([1 - p, p, latent.ravel()])
        counts = self._evidence.expect(theta, layout.class_group, layout.groups)[1]
        slope = np.divide(counts, theta, out=np.zeros_like(theta), where=theta != 0)
        wrong, right, rows = np.split(slope, [layout.groups, 2 * layout.groups])
        return (right - wrong) * _rates(p, layout.rule)[0], rows.reshape(latent.shape)

    def gradient(self, x: Floats) -> Floats:
        items, rows = self._slopes(x)
        rows -= np.take_along_axis(rows, self._largest[:, None], axis=1)
        return np.concatenate([items @ self._design, rows[self._free]])

    @serial_blas()
    def information(self) -> Floats:
        """The observed information. Only its part off the boundary has a meaning."""
        layout, size = self._layout, len(self.estimates)
        if layout.times > 1 or layout.groups > _MAX_GROUPS:
            information, rows = np.zeros((size, size)), np.flatnonzero(~self.on_boundary)
            information[rows] = by_differences(self.gradient, self.estimates, rows, 1e-7)
            return information
        groups, classes = layout.groups, layout.class_group.shape[1]
        rate, bend = _rates(self._theta[groups : 2 * groups], layout.rule)
        items = self._design.shape[1]
        chain = np.zeros((groups + classes, size))  # the probabilities' derivatives
        chain[:groups, :items] = self._design.toarray() * rate[:, None]
        chain[groups + np.flatnonzero(self._free[0]), np.arange(items, size)] = 1
        chain[groups + self._largest[0], items:] = -1
        information = chain.T @ self._information_on_probabilities() @ chain
        curvature = self._slopes(self.estimates)[0] * bend
        information[:items, :items] -= self._design.T @ (
            self._design.toarray() * curvature[:, None]
        )
        return information

    def _information_on_probabilities(self) -> Floats:
        """At one time, over success by group and the class probabilities.

        A person's likelihood L is linear in each, and the information is L'L' / L^2 - L'' / L.
        """
        layout, evidence = self._layout, self._evidence
        groups, group = layout.groups, layout.class_group.astype(np.intp)
        p, shares = self._theta[groups : 2 * groups], self._theta[2 * groups :][: group.shape[1]]
        by_answer = np.stack([-1 / (1 - p), 1 / p, 0 * p])  # d log L / dp for wrong, right, missing
        member = np.zeros((len(shares), groups))
        member[np.arange(len(shares)), group] = 1

        def work(rows: slice, posterior: Floats) -> Floats:
            y, posterior = evidence.y[rows, 0], posterior[:, 0]
            weights = evidence.weights[rows] if len(evidence.weights) else np.ones(len(y))
            slopes = by_answer[y[:, layout.item_of], np.arange(groups)]
            scores = np.hstack([slopes * (posterior @ member), posterior / shares])
            scores *= np.sqrt(weights)[:, None]
            total = scores.T @ scores
            for c, own in enumerate(group.T):
                likely = np.flatnonzero(posterior[:, c] > 1e-12)
                root = np.sqrt(weights[likely] * posterior[likely, c])
                inside = slopes[np.ix_(likely, own)] * root[:, None]
                pairs = inside.T @ inside
                np.fill_diagonal(pairs, 0)
                total[np.ix_(own, own)] -= pairs
                total[groups + c, own] -= root @ inside / shares[c]
            total[:groups, groups:] = total[groups:, :groups].T
            return total

        return reduce(np.add, (part for _, part in evidence.smooth(layout, self._theta, work)))

    @cached_property
    def _paths(self) -> Integers:
        """(paths, times): every sequence of classes that loses no skill."""
        layout = self._layout
        if layout.times == 1:
            return np.arange(layout.class_group.shape[1])[:, None]
        count = (layout.times + 1) ** layout.skills
        if count * layout.times * len(layout.bits) > MAX_NODE_CELLS:
            raise InputError(
                f"Fit statistics for the FOHM take at most {MAX_NODE_CELLS:,} paths x times x "
                f"items; this has {count:,} x {layout.times} x {len(layout.bits)}. Use fewer times."
            )
        learnt_at = np.indices([layout.times + 1] * layout.skills).reshape(layout.skills, -1).T
        mastered = learnt_at[:, None, :] <= np.arange(layout.times)[:, None]
        return pattern_numbers(mastered)

    def nodes(self, x: Floats) -> tuple[Floats, Floats]:
        p, latent = self._probabilities(x)
        paths = self._paths
        weights = latent[0, paths[:, 0]] * latent[1 + paths[:, :-1], paths[:, 1:]].prod(axis=1)
        return p[self._layout.class_group.T][paths].reshape(len(paths), -1), weights

    def _reported(self, x: Floats) -> tuple[dict[str, Floats], Floats]:
        layout = self._layout
        success, initial, transition = self._unpacked(x)
        table = item_table(layout, success)
        parts = [np.column_stack(list(table.values())).ravel(), initial]
        if layout.times > 1:
            parts.append(transition[allowed_moves(layout.skills)])
        return table, np.concatenate(parts)

    @cached_property
    def _index(self) -> tuple[pd.Index, NDArray[np.bool_]]:
        layout, labels = self._layout, pattern_labels(self._layout.skills)
        table, values = self._reported(self.estimates)
        names = [(item, column) for item in layout.blueprint.items for column in table]
        names += [("class" if layout.times == 1 else "initial", label) for label in labels]
        if layout.times > 1:
            moves = np.argwhere(allowed_moves(layout.skills))
            names += [("transition", f"{labels[a]} to {labels[b]}") for a, b in moves]
        exists = ~np.isnan(values)
        return pd.MultiIndex.from_tuples(names, names=["term", "parameter"])[exists], exists

    def reported(self, x: Floats) -> pd.Series:
        index, exists = self._index
        return pd.Series(self._reported(x)[1][exists], index)
