"""One table over models of binary and of continuous skills."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses, check_responses
from cdmirt.evaluate.names import distinct
from cdmirt.models.classes.family import ACDM, DINA, DINO, GDINA, LLM, RRUM
from cdmirt.models.classes.fohm import FOHM
from cdmirt.models.irt.growth import growth_model
from cdmirt.models.irt.items import M2PL, M3PL, Rasch
from cdmirt.models.model import Floats, Model
from cdmirt.models.result import ConvergenceWarning, Fit

Candidate = Model | Fit[Any]

COLUMNS = (
    *("family", "skills", "n_params", "n_identified", "llf", "deviance", "aic", "bic"),
    *("m2", "df", "pvalue", "rmsea", "rmsea_low", "rmsea_high", "srmsr"),
    *("vuong_against", "vuong_z", "vuong_p", "cv_llf", "cv_se", "converged", "note"),
)


class Vuong(NamedTuple):
    """A positive z favours the first model."""

    z: float
    pvalue: float


def compare(
    data: Responses,
    models: Iterable[Candidate] | Mapping[str, Candidate] | None = None,
    *,
    folds: int = 5,
    seed: int = 0,
) -> pd.DataFrame:
    """Fit statistics, Vuong's test and the cross-validated log-likelihood, a row for each model.

    `models` holds models, or fits to these responses, in a list or by name. The default spans both
    families and a one-skill model. `folds=0` skips cross-validation. Whatever cannot be computed
    for a model is left empty, and its `note` says why.
    """
    check_responses(data)
    fold = _folds(data, folds, seed)
    rows: dict[str, dict[str, Any]] = {}
    fits: dict[str, Fit[Any]] = {}
    held_out: dict[str, Floats] = {}
    for name, (candidate, own) in _candidates(data, models).items():
        model = candidate.model if isinstance(candidate, Fit) else candidate
        notes: list[str] = []
        row = rows[name] = {"family": model.family, "skills": len(own.skills)}
        with _noting(notes, "Not compared"):
            fits[name] = _maximised(candidate, own, seed, notes)
        if fit := fits.get(name):
            row |= {key: getattr(fit, key) for key in COLUMNS if key != "m2" and hasattr(fit, key)}
            row["deviance"] = -2 * fit.llf
            with _noting(notes, "No M2"):
                test = fit.m2()
                low, high = test.rmsea_interval
                row |= vars(test) | {"m2": test.statistic, "rmsea_low": low, "rmsea_high": high}
            if folds:
                with _noting(notes, "Not cross-validated"):
                    held_out[name] = _cross_validated(fit, fold, seed, notes)
        row["note"] = " ".join(notes)
    for name, fit in fits.items():
        if rival := _rival(name, fits):
            z, pvalue = vuong(fit, fits[rival])
            rows[name] |= {"vuong_against": rival, "vuong_z": z, "vuong_p": pvalue}
    for name, logliks in held_out.items():
        gap = (logliks - max(held_out.values(), key=np.sum))[fold >= 0]
        rows[name] |= {"cv_llf": logliks.sum(), "cv_se": np.sqrt(len(gap)) * gap.std()}
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="model"), list(COLUMNS))
    return table.assign(converged=table["converged"].eq(True))


def vuong(first: Fit[Any], second: Fit[Any]) -> Vuong:
    """Vuong's (1989) test that two non-nested models are equally close to the truth.

    Each log-likelihood is charged its identified parameters, as in the AIC.
    """
    for fit in (first, second):
        _check_maximised(fit)
    _check_same(second, first.data)
    gap = (first.posterior.loglik - second.posterior.loglik)[first.data.observed.any(axis=(1, 2))]
    spread = np.sqrt(len(gap)) * gap.std()
    if spread < 0.05:  # the same distribution but for the error of convergence
        return Vuong(np.nan, np.nan)
    z = (first.llf - first.n_identified - second.llf + second.n_identified) / spread
    return Vuong(float(z), float(2 * ndtr(-abs(z))))


def one_skill(data: Responses) -> Responses:
    """The same responses, with every item measuring a single skill."""
    return data.with_q(pd.DataFrame({"overall": 1}, list(data.items)))


def _defaults(data: Responses) -> list[tuple[Candidate, Responses]]:
    models: list[Model] = [DINA(), DINO(), ACDM(), LLM(), RRUM(), GDINA(), Rasch(), M2PL(), M3PL()]
    overall: Model = M2PL()
    if len(data.skills) == 1:  # the CDMs are then all one model
        models = [DINA(), Rasch(), M2PL(), M3PL()]
    if len(data.times) > 1:
        overall = growth_model(data, M2PL())
        items = [DINA()] if len(data.skills) == 1 else [DINA(), LLM(), GDINA()]
        models = [*(FOHM(model, method="em") for model in items), overall]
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
        pairs = [(c, _check_same(c, data) if isinstance(c, Fit) else data) for c in given]
    if isinstance(models, Mapping):
        return dict(zip(map(str, models), pairs, strict=True))
    names = []
    for candidate, own in pairs:
        name = (candidate.model if isinstance(candidate, Fit) else candidate).name
        if len(own.skills) == 1 < len(data.skills):
            name = name.replace("M2PL", "2PL") if "M2PL" in name else f"One-skill {name}"
        names.append(name)
    return dict(zip(distinct(names), pairs, strict=True))


def _maximised(candidate: Candidate, data: Responses, seed: int, notes: list[str]) -> Fit[Any]:
    model = candidate.model if isinstance(candidate, Fit) else candidate
    if isinstance(model, FOHM) and model.method == "gibbs":
        notes.append("Fitted by EM here, since a posterior mean is not a maximum.")
        candidate = replace(model, method="em")
    fit = candidate if isinstance(candidate, Fit) else candidate.fit(data, seed=seed)
    _check_maximised(fit)
    if not fit.converged:
        notes.append(fit.notes[0])
    return fit


def _check_maximised(fit: Fit[Any]) -> None:
    if not fit.maximised:
        raise InputError(f"The likelihood of this {fit.model.name} is not a maximum over persons.")


def _check_same(fit: Fit[Any], data: Responses) -> Responses:
    if not np.array_equal(fit.data.y, data.y):
        raise InputError(f"The {fit.model.name} was fitted to other responses than the rest.")
    return fit.data


def _rival(name: str, fits: dict[str, Fit[Any]]) -> str | None:
    """The other family's best by AIC, which cannot be nested; failing that, the best other."""
    family = fits[name].model.family
    others = (other for other in fits if other != name)
    return min(others, key=lambda o: (fits[o].model.family == family, fits[o].aic), default=None)


def _folds(data: Responses, folds: int, seed: int) -> Floats:
    """Each person's fold, or -1 for one with no responses."""
    persons = np.flatnonzero(data.observed.any(axis=(1, 2)))
    if not isinstance(folds, Integral) or not (folds == 0 or 2 <= folds <= len(persons)):
        raise InputError(f"`folds` must be 0, or from 2 to the {len(persons):,} persons.")
    fold = np.full(len(data.y), -1.0)
    fold[persons] = np.random.default_rng(seed).permutation(len(persons)) % max(folds, 1)
    return fold


def _cross_validated(fit: Fit[Any], fold: Floats, seed: int, notes: list[str]) -> Floats:
    """Each person's log-likelihood under estimates from the other folds."""
    logliks, unconverged = np.zeros(len(fold)), 0
    for label in np.unique(fold[fold >= 0]):
        trained = fit.model.fit(fit.data.take(fold != label), seed=seed)
        logliks[fold == label] = trained.model.posterior(fit.data.take(fold == label)).loglik
        unconverged += not trained.converged
    if unconverged:
        notes.append(f"{unconverged} of the cross-validation fits had not converged.")
    return logliks


@contextmanager
def _noting(notes: list[str], lack: str) -> Iterator[None]:
    """Turn one model's trouble into a note in its row."""
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            yield
    except (InputError, ArithmeticError, np.linalg.LinAlgError) as error:
        notes.append(f"{lack}: {error}")
