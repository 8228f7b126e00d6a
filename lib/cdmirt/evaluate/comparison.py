"""One table over models of binary and of continuous skills."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdmirt.arrays import Floats
from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses, check_responses
from cdmirt.evaluate.gaps import check_maximised, check_same, vuong, weighted_gap
from cdmirt.evaluate.names import distinct
from cdmirt.kernels.threads import in_threads, side_by_side
from cdmirt.models.classes.additive import ACDM, LLM, RRUM
from cdmirt.models.classes.dina import DINA, DINO
from cdmirt.models.classes.fohm import FOHM
from cdmirt.models.classes.gdina import GDINA
from cdmirt.models.diagnostics import survey_of
from cdmirt.models.forms import grouped_by_form
from cdmirt.models.irt.growth import growth_model
from cdmirt.models.irt.items import M2PL, M3PL, Rasch
from cdmirt.models.levels.gdm import GDM, has_default_levels
from cdmirt.models.model import Model
from cdmirt.models.result import Fit, quietly
from cdmirt.progress import progress

Candidate = Model | Fit[Any]

_OF_A_FIT = ("n_params", "n_identified", "llf", "aic", "bic", "converged")
COLUMNS = (
    *("family", "skills", "n_params", "n_identified", "llf", "deviance", "aic", "bic"),
    *("m2", "df", "pvalue", "rmsea", "rmsea_low", "rmsea_high", "srmsr"),
    *("vuong_against", "vuong_z", "vuong_p", "cv_llf", "cv_se", "converged", "note"),
)


class Attempt(NamedTuple):
    """A model tried on some data: its maximum, or none and the reason in `notes`."""

    model: Model
    data: Responses
    fit: Fit[Any] | None
    notes: tuple[str, ...]


def compare(
    data: Responses,
    models: Iterable[Candidate] | Mapping[str, Candidate] | None = None,
    *,
    folds: int = 5,
    seed: int = 0,
) -> pd.DataFrame:
    """Fit statistics, Vuong's test and the cross-validated log-likelihood of several models.

    Parameters
    ----------
    data : Responses
    models : list or dict, optional
        Models, or fits to these responses, in a list or by name. The default spans both families,
        the `GDM` where there are few enough skills, and a one-skill model.
    folds : int
        Of the cross-validation; 0 skips it.
    seed : int
        Of the folds and of any random starts.

    Returns
    -------
    DataFrame
        A row for each model. Whatever cannot be computed is left empty, and `note` says why.

    Examples
    --------
    >>> import cdmirt as cm
    >>> table = cm.compare(cm.datasets.ecpe(), [cm.DINA(), cm.M2PL()], folds=0)
    >>> table["aic"].idxmin()
    'M2PL'
    """
    data = grouped_by_form(check_responses(data))
    fold = _folds(data, folds, seed)
    candidates = _candidates(data, models)
    with progress("Comparing the models", total=2) as work, quietly():
        tried = side_by_side(lambda pair: attempt(*pair, seed), [*candidates.values()], "Fitting")
        work.advance()
        return tabulate(dict(zip(candidates, tried, strict=True)), fold if folds else None)


def attempt(candidate: Candidate, data: Responses, seed: int) -> Attempt:
    """Maximise a model's likelihood, unless it is a fit already."""
    notes: list[str] = []
    fit = None
    with _noting(notes, "Not compared"):
        fit = _maximised(candidate, data, seed, notes)
    return Attempt(_model_of(candidate), data, fit, tuple(notes))


def tabulate(attempts: Mapping[str, Attempt], fold: Floats | None = None) -> pd.DataFrame:
    """The table of `compare`, cross-validated if each person's `fold` is given."""
    with quietly():
        tested = side_by_side(partial(_tested, fold), [*attempts.values()], "Testing the models")
    rows = dict(zip(attempts, tested, strict=True))
    held_out = {name: row["held_out"] for name, row in rows.items() if "held_out" in row}
    fits = {name: tried.fit for name, tried in attempts.items() if tried.fit}
    for name, fit in fits.items():
        if rival := _rival(name, fits):
            z, pvalue = vuong(fit, fits[rival])
            rows[name] |= {"vuong_against": rival, "vuong_z": z, "vuong_p": pvalue}
    if held_out:
        data = next(iter(fits.values())).data
        totals = {name: survey_of(data).weights @ own for name, own in held_out.items()}
        best = held_out[max(totals, key=totals.__getitem__)]
        for name, logliks in held_out.items():
            rows[name] |= {"cv_llf": totals[name], "cv_se": weighted_gap(logliks, best, data).se}
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="model"), list(COLUMNS))
    return table.assign(converged=table["converged"].eq(True))


def _tested(fold: Floats | None, tried: Attempt) -> dict[str, Any]:
    """What a model's row needs no other model for, and its persons' `held_out` log-likelihoods."""
    fit, notes = tried.fit, list(tried.notes)
    row: dict[str, Any] = {"family": tried.model.family, "skills": len(tried.data.skills)}
    if fit:
        row |= {key: getattr(fit, key) for key in _OF_A_FIT} | {"deviance": -2 * fit.llf}
        with _noting(notes, "No M2"):
            test = fit.m2()
            low, high = test.rmsea_interval
            row |= vars(test) | {"m2": test.statistic, "rmsea_low": low, "rmsea_high": high}
        if fold is not None:
            with _noting(notes, "Not cross-validated"):
                row["held_out"] = _cross_validated(fit, fold, notes)
    return row | {"note": " ".join(notes)}


def one_skill(data: Responses) -> Responses:
    """The same responses, with every item measuring a single skill.

    Parameters
    ----------
    data : Responses

    Returns
    -------
    Responses

    Examples
    --------
    >>> import cdmirt as cm
    >>> cm.evaluate.one_skill(cm.datasets.ecpe()).skills
    ('overall',)
    """
    return data.with_q(pd.DataFrame({"overall": 1}, list(data.items)))


def one_skill_name(name: str) -> str:
    """What a model is called when every item measures a single skill."""
    return name.replace("M2PL", "2PL") if "M2PL" in name else f"One-skill {name}"


def _model_of(candidate: Candidate) -> Model:
    return candidate.model if isinstance(candidate, Fit) else candidate


def _defaults(data: Responses) -> list[tuple[Candidate, Responses]]:
    models: list[Model] = [DINA(), DINO(), ACDM(), LLM(), RRUM(), GDINA(), Rasch(), M2PL(), M3PL()]
    overall: Model = M2PL()
    if len(data.skills) == 1:  # the CDMs are then all one model
        models = [DINA(), Rasch(), M2PL(), M3PL()]
    if len(data.times) > 1:
        overall = growth_model(data, M2PL())
        items = [DINA()] if len(data.skills) == 1 else [DINA(), LLM(), GDINA()]
        models = [*(FOHM(model, method="em") for model in items), overall]
    if has_default_levels(data):
        models.append(FOHM(GDM(), method="em") if len(data.times) > 1 else GDM())
    candidates: list[tuple[Candidate, Responses]] = [(model, data) for model in models]
    return candidates + [(overall, one_skill(data))] * (len(data.skills) > 1)


def _candidates(data: Responses, models: Any) -> dict[str, tuple[Candidate, Responses]]:
    """By name, each with its own data, since a fit may have another Q-matrix."""
    if models is None:
        pairs = _defaults(data)
    else:
        given = models.values() if isinstance(models, Mapping) else models
        given = list(given) if isinstance(given, Iterable) else [given]
        if not given or not all(isinstance(entry, Model | Fit) for entry in given):
            raise InputError("`models` must hold models or fits, such as [cm.DINA(), cm.M2PL()].")
        pairs = [(c, check_same(c, data) if isinstance(c, Fit) else data) for c in given]
    if isinstance(models, Mapping):
        return dict(zip(map(str, models), pairs, strict=True))
    names = []
    for candidate, own in pairs:
        name = _model_of(candidate).name
        if len(own.skills) == 1 < len(data.skills):
            name = one_skill_name(name)
        names.append(name)
    return dict(zip(distinct(names), pairs, strict=True))


def _maximised(candidate: Candidate, data: Responses, seed: int, notes: list[str]) -> Fit[Any]:
    model = _model_of(candidate)
    if isinstance(model, FOHM) and model.method != "em":
        notes.append("Fitted by EM here, since a posterior mean is not a maximum.")
        candidate = replace(model, method="em")
    fit = candidate if isinstance(candidate, Fit) else candidate.fit(data, seed=seed)
    check_maximised(fit)
    if not fit.converged:
        notes.append(fit.notes[0])
    return fit


def _rival(name: str, fits: dict[str, Fit[Any]]) -> str | None:
    """The other family's best by AIC, which cannot be nested; failing that, the best other."""
    alike = fits[name].model.family, "ordered"  # levels contain a binary model
    others = (other for other in fits if other != name)
    return min(others, key=lambda o: (fits[o].model.family in alike, fits[o].aic), default=None)


def _folds(data: Responses, folds: int, seed: int) -> Floats:
    """Each person's fold, or -1 for one with no responses. A cluster is held out whole."""
    persons = np.flatnonzero(data.observed.any(axis=(1, 2)))
    labels, cluster = np.unique(survey_of(data).clusters[persons], return_inverse=True)
    if not isinstance(folds, Integral) or not (folds == 0 or 2 <= folds <= len(labels)):
        units = "persons" if data.replicates is None else "clusters"
        raise InputError(f"`folds` must be 0, or from 2 to the {len(labels):,} {units}.")
    fold = np.full(len(data.y), -1.0)
    fold[persons] = np.random.default_rng(seed).permutation(len(labels))[cluster] % max(folds, 1)
    return fold


def _cross_validated(fit: Fit[Any], fold: Floats, notes: list[str]) -> Floats:
    """Each person's log-likelihood under estimates from the other folds."""
    logliks, data = np.zeros(len(fold)), fit.data
    unweighted = replace(data, weights=None)  # since those of a fold could all be 0

    def hold_out(label: float) -> bool:
        trained = fit.refit(data.take(fold != label))
        logliks[fold == label] = trained.model.loglik(unweighted.take(fold == label))
        return not trained.converged

    if unconverged := sum(in_threads(hold_out, np.unique(fold[fold >= 0]).tolist())):
        notes.append(f"{unconverged} of the cross-validation fits had not converged.")
    return logliks


@contextmanager
def _noting(notes: list[str], lack: str) -> Iterator[None]:
    """Turn one model's trouble into a note in its row."""
    try:
        with quietly():
            yield
    except (InputError, ArithmeticError, np.linalg.LinAlgError) as error:
        notes.append(f"{lack}: {error}")
