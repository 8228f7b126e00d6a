"""Whether the takers of different forms are different populations, decided with no model.

One distribution for unequal groups pulls them together, since the items that only one of them saw
absorb the gap. So forms become groups where their takers score differently on their common items.

Routing is the exception. If the common items themselves chose the form, the responses are missing
at random from one population, and it is groups that would be wrong (Mislevy & Wu, 1996, ETS
RR-96-30). Only the first time counts here, since a later form may depend on any earlier answer.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import scipy  # scipy.sparse is slow to load, and this way waits until it is used
from numpy.typing import NDArray
from scipy.special import expit, log_expit, stdtr, xlogy

from cdmirt.arrays import Flags, Floats
from cdmirt.data.errors import listing
from cdmirt.data.responses import Responses

UNDECIDED = ("all",)  # the groups of data that name none
LEVEL = 0.001  # over all pairs of forms; so low, since simulation studies ask thousands of times
FEWEST_TAKERS = 15  # of a form that can have its own distribution
MOST_FORMS = 50
SAMPLE = 4000  # persons, among whom unnamed forms are looked for
INSIDE = 0.85  # the share of a person's responses that a form must hold
MISROUTED = 0.15  # of the smaller form's takers; normal groups overlap so little at 3 SD apart
STEP_LEAD = 3.0  # log-likelihood points: an odds of 20


def grouped_by_form(data: Responses) -> Responses:
    """The data, with forms as groups if their takers differ. Groups that the data name stay."""
    first = data.y[:, 0]
    if data.blueprint.groups != UNDECIDED or (data.forms is None and first.min(initial=0) >= 0):
        return data
    names, form = _unnamed(data) if data.forms is None else _named(data)
    if not 1 < len(names) <= MOST_FORMS:
        return data
    population = _populations([first[form == f] for f in range(len(names))])
    if not population.any():
        return data
    labels = np.array([" + ".join(names[population == p]) for p in population])
    grouped = data.with_groups(labels[_with_strays(data, form)])
    note = (
        f"The takers of {listing(grouped.blueprint.groups)} differ on their common items, so each "
        "has its own distribution of the skills."
    )
    return replace(grouped, notes=(*data.notes, note))


def settled(data: Responses) -> Responses:
    """Data whose groups are final, so that no part or imitation of them decides afresh."""
    return data.with_groups(["everyone"]) if data.blueprint.groups == UNDECIDED else data


def grouped_like(data: Responses, fitted: Responses) -> Responses:
    """New persons in the `fitted` groups, where the form's name or its items leave no doubt."""
    if fitted.group is None or data.blueprint.groups != UNDECIDED:
        return data
    new = data.aligned_to(replace(fitted.blueprint, groups=UNDECIDED))
    possible = np.array([_could_be(new, fitted.take(rows)) for rows in fitted.members]).T
    if (possible.sum(axis=1) != 1)[new.observed.any(axis=(1, 2))].any():
        return data
    return replace(new, blueprint=fitted.blueprint, group=possible.argmax(axis=1))


def _could_be(new: Responses, group: Responses) -> Flags:
    """(persons,): whether each took the group's forms or, without their names, only its items."""
    if new.forms is None or group.forms is None:
        return ~(new.observed & ~group.observed.any(axis=0)).max(axis=(1, 2))
    forms, sat = group.forms.astype(str), group.y.max(axis=2) >= 0
    known = [np.isin(own, forms[sat[:, t], t]) for t, own in enumerate(new.forms.astype(str).T)]
    return (np.transpose(known) | ~new.observed.any(axis=2)).min(axis=1)


def _named(data: Responses) -> tuple[NDArray[np.str_], NDArray[np.intp]]:
    """The forms with enough takers at the first time, and each person's, or -1."""
    labels, sat = np.asarray(data.forms)[:, 0].astype(str), data.y[:, 0].max(axis=1) >= 0
    names, takers = np.unique(labels[sat], return_counts=True)
    names = names[takers >= FEWEST_TAKERS]
    return names, np.where(sat & np.isin(labels, names), np.searchsorted(names, labels), -1)


def _unnamed(data: Responses) -> tuple[NDArray[np.str_], NDArray[np.intp]]:
    """The same for sets of items that were given together, whatever some takers left out."""
    seen = data.y[:, 0] >= 0
    forms = _item_sets(seen[np.random.default_rng(0).permutation(len(seen))[:SAMPLE]])
    if len(forms) < 2:
        return np.array([], str), np.full(len(seen), -1)
    held = seen.astype("f") @ forms.T.astype("f")
    most = held.max(axis=1)
    alone = (held == most[:, None]).sum(axis=1) == 1
    form = np.where(alone & (most >= INSIDE * seen.sum(axis=1)), held.argmax(axis=1), -1)
    if np.bincount(form + 1, minlength=len(forms) + 1)[1:].min() < FEWEST_TAKERS:
        forms = forms[:0]
    items = np.array(data.items)
    names = [f"form {n} ({items[own][0]} to {items[own][-1]})" for n, own in enumerate(forms, 1)]
    return np.array(names), form


def _item_sets(seen: Flags) -> Flags:
    """(forms, items), or none unless most persons took one. Each grows from a typical person."""
    left = seen[seen.any(axis=1)].astype("f")
    forms: list[Flags] = []
    everyone, misses = len(left), 0
    while len(left) >= FEWEST_TAKERS and len(forms) <= MOST_FORMS and misses < 3:
        counts = left.sum(axis=1)
        takers = np.arange(len(left)) == counts.argsort()[len(left) * 3 // 4]
        for _ in range(3):
            form = takers @ left > takers.sum() / 4
            takers |= left @ form >= INSIDE * counts
        if takers.sum() >= FEWEST_TAKERS:
            forms.append(form)
        else:
            misses += 1
        left = left[~takers]
    if len(left) > everyone / 4:
        forms = []
    # A part of another form is what those leave who run out of time, or whom a rule stops.
    whole = [a for a in forms if sum(a @ (1 * b) >= INSIDE * a.sum() for b in forms) == 1]
    return np.array(sorted(whole, key=lambda form: tuple(~form)), bool)


def _with_strays(data: Responses, form: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each person's form, or else the one whose takers answered the most alike set of items."""
    seen = data.observed.reshape(len(form), -1)
    typical = np.array([seen[form == f].mean(axis=0) for f in range(form.max() + 1)])
    nearest = form.copy()
    nearest[form < 0] = (seen[form < 0] @ typical.T / np.linalg.norm(typical, axis=1)).argmax(1)
    return nearest


def _populations(forms: list[NDArray[np.int8]]) -> NDArray[Any]:
    """A number for each form, from its responses (takers, items): all 0, unless some differ."""
    given = [(y >= 0).mean(axis=0) > 0.25 for y in forms]
    pairs = [(a, b) for a, b in combinations(range(len(forms)), 2) if (given[a] & given[b]).any()]
    linked, differ, routed = np.zeros((3, len(forms), len(forms)), bool)
    for a, b in pairs:
        y = np.concatenate([forms[a], forms[b]])[:, given[a] & given[b]]
        seen, second = y >= 0, np.arange(len(y)) >= len(forms[a])
        centred = seen * (y - (y > 0).sum(axis=0) / seen.sum(axis=0))
        linked[a, b] = True
        differ[a, b] = _pvalue(centred.sum(axis=1), second) < LEVEL / len(pairs)
        routed[a, b] = differ[a, b] and _routed(centred, second)
    # Without a link the groups' gap cannot be estimated, and only one population can be fitted.
    if not (differ & ~routed).any() or _components(linked).any():
        return np.zeros(len(forms), int)
    return _components(routed)


def _components(edges: Flags) -> NDArray[Any]:
    return scipy.sparse.csgraph.connected_components(edges, directed=False)[1]


def _pvalue(score: Floats, second: Flags) -> float:
    """Of the t test between two sets of takers."""
    share, gap = second.mean(), score[second].mean() - score[~second].mean()
    between = share * (1 - share) * gap**2
    t = np.sqrt((len(score) - 2) * between / max(score.var() - between, 1e-12))
    return float(2 * stdtr(len(score) - 2, -t))


def _routed(centred: Floats, second: Flags) -> bool:
    """Whether the form is a step in a score on the common items, and no gradual function of it.

    The score is their sum, or the best weighted one, as when the routing is by one skill.
    """
    scores = [centred.sum(axis=1)]
    if len(centred) > 10 * centred.shape[1]:
        scores.append(centred @ np.linalg.lstsq(centred, second - second.mean())[0])
    sizes = np.bincount(second)
    for score in scores:
        level = np.unique(score.round(9), return_inverse=True)[1]
        below = np.array([np.bincount(level, own).cumsum() for own in (~second, second)])
        sides = np.array([below, sizes[:, None] - below])  # (below or above, form, cut)
        step = xlogy(sides, sides / sides.sum(axis=1, keepdims=True).clip(1)).sum(axis=(0, 1))
        if sides.min(axis=1).sum(axis=0).min() <= MISROUTED * sizes.min():
            return True
        if step.max() > _logistic_loglik(score, second) + STEP_LEAD:
            return True
    return False


def _logistic_loglik(score: Floats, second: Flags) -> float:
    """The maximum for a logistic regression, by Newton's method."""
    x, logit = np.column_stack([np.ones(len(score)), score]), np.zeros(len(score))
    for _ in range(8):
        p = expit(logit)
        logit += x @ np.linalg.lstsq(x.T * (p * (1 - p)) @ x, x.T @ (second - p))[0]
    return float(log_expit(np.where(second, logit, -logit)).sum())
