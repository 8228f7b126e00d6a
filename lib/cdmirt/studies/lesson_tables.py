"""Tables of the primer and the reading study, so that their cells show only the analysis."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cdmirt.models.result import Fit
from cdmirt.studies.study import Study

Fits = Mapping[str, Fit[Any]]
LEVEL = 0.05


def sizes(fits: Fits) -> pd.DataFrame:
    """Each model's numbers of skills and parameters, and its log-likelihood."""
    rows = [(len(fit.data.skills), fit.n_params, fit.llf) for fit in fits.values()]
    return pd.DataFrame(rows, _models(fits), ["skills", "parameters", "log-likelihood"])


def mean_fit(samples: Iterable[Fits], reference: str) -> pd.DataFrame:
    """Each model's absolute fit, and its AIC less the reference's, averaged over samples."""
    rows = [
        {
            "model": name,
            "M2": fit.m2().statistic,
            "df": fit.m2().df,
            "rejected": fit.m2().pvalue < LEVEL,
            "SRMSR": fit.m2().srmsr,
            "extra AIC": fit.aic - fits[reference].aic,
        }
        for fits in samples
        for name, fit in fits.items()
    ]
    return pd.DataFrame(rows).groupby("model").mean()


def who_grew(fits: Fits, sure: float) -> pd.DataFrame:
    """By model and skill, how many have a positive estimate, and how many a `p_growth` > `sure`."""
    growth = pd.concat({name: fit.growth() for name, fit in fits.items()}, names=["model"])
    flags = growth.assign(positive=growth["growth"] > 0, probable=growth["p_growth"] > sure)
    return flags.groupby(["model", "skill"], sort=False)[["positive", "probable"]].sum()


def misfit(fits: Fits) -> pd.DataFrame:
    """How many items and pairs each model misses, after adjustment, and its pairs' mean z."""
    rows = []
    for fit in fits.values():
        items, pairs = fit.item_fit(), fit.pair_fit()
        counts = [(table["p_adjusted"] < LEVEL).sum() for table in (items, pairs)]
        rows.append((*counts, pairs["z"].mean()))
    return pd.DataFrame(rows, _models(fits), ["items", "pairs", "mean z"])


def typical_student(binary: Fit[Any], continuous: Fit[Any]) -> int:
    """The row of a student with the median total, on whom the fits differ by the median amount."""
    totals = (binary.data.y[:, 0] == 1).sum(axis=1)
    middle = np.flatnonzero(totals == np.quantile(totals, 0.5, method="nearest"))
    gaps = binary.posterior.mean[middle, 0] - ndtr(continuous.posterior.mean[middle, 0])
    return int(middle[np.abs(gaps).mean(axis=1).argsort()[len(middle) // 2]])


def student_report(fits: Fits, row: int) -> pd.DataFrame:
    """By skill, each CDM's likeliest verdict and its probability, and each continuous score."""
    data = next(iter(fits.values())).data
    report = pd.DataFrame(index=pd.Index(data.skills, name="skill"))
    for name, fit in fits.items():
        mean = fit.posterior.mean[row, 0]
        if fit.model.family == "binary":
            mastery = fit.classify("MLE", data=data.take(np.array([row])))["mastery"]
            report[f"{name} verdict"] = np.where(mastery, "master", "non-master")
            report[f"{name} probability"] = mean
        else:
            report[f"{name} θ"] = mean
            report[f"{name} SD"] = fit.posterior.sd[row, 0]
            report[f"{name} Φ(θ)"] = ndtr(mean)
    return report


def by_measure(study: Study, by: Sequence[str], leader: str | None = None) -> pd.DataFrame:
    """`study.summarise`, or `study.lead` of a leader, for the SCCR and then the PCCR."""
    tables = {
        measure: study.lead(leader, measure, by) if leader else study.summarise(measure, by)
        for measure in ("SCCR", "PCCR")
    }
    return pd.concat(tables, names=["measure"]).reset_index("measure").reset_index(drop=True)


def spread(table: pd.DataFrame, rows: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    """A summary's means, with a column for each combination of `columns`, in the order met."""
    wide = table.pivot_table("mean", list(rows), list(columns), sort=False)
    labels = wide.columns.to_frame().astype(str).agg(" ".join, axis=1)
    return wide.set_axis(list(labels), axis=1)


def right_family(study: Study, families: Mapping[str, str]) -> pd.DataFrame:
    """The share of samples in which AIC and BIC pick a model of the true family.

    `families` gives each analysis's family, as the design's ``truth`` names it. ``mc_se`` is the
    larger of the two shares' errors.
    """
    design = list(study.design)
    each = study.results.groupby([*design, "replication", "analysis"])[["AIC", "BIC"]].first()
    picks = pd.DataFrame({name: each[name].unstack().idxmin(axis=1).map(families) for name in each})
    right = picks.eq(picks.index.get_level_values("truth"), axis=0).groupby(design)
    return right.mean().assign(mc_se=right.sem().max(axis=1))


def _models(fits: Fits) -> pd.Index:
    return pd.Index(list(fits), name="model")
