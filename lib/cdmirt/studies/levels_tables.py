"""The tables of the notebooks on ordered levels, from their studies."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from cdmirt.evaluate.scorings import growth_recovery, share_of_masters
from cdmirt.models.result import Fit
from cdmirt.studies.study import Study

OUTCOMES = ["right", "undecided", "wrong"]


def judged(fit: Fit, kinds: Sequence[str]) -> pd.DataFrame:
    """A GDM's `shape`, and whether each skill's kind is right, undecided or wrong."""
    shape = fit.shape().reset_index()  # type: ignore[attr-defined]
    truth = ["binary" if kind == "binary" else "continuous" for kind in kinds]
    right, undecided = shape["kind"] == truth, shape["kind"] == "undecided"
    return shape.assign(right=right, undecided=undecided, wrong=~right & ~undecided)


def side_by_side(study: Study, values: Sequence[str], by: Sequence[str]) -> pd.DataFrame:
    """The means of several columns, and the largest of their Monte Carlo errors."""
    tables = {value: study.summarise(value, by).set_index(list(by)) for value in values}
    joined = pd.concat(tables, axis=1)
    means, errors = (joined.xs(column, axis=1, level=1) for column in ("mean", "mc_se"))
    return pd.DataFrame(means).assign(mc_se=pd.DataFrame(errors).max(axis=1))


def shortfall(study: Study, model: str, value: str, by: Sequence[str]) -> pd.DataFrame:
    """Each model's mean, and how far `model` is `behind` the best of the others, sample by sample.

    The best is chosen for each row of the table, by its mean.
    """
    by = list(by)
    means = study.summarise(value, [*by, "analysis"]).set_index([*by, "analysis"])["mean"]
    leads = study.lead(model, value, by)
    worst = leads.loc[leads.groupby(by, sort=False)["mean"].idxmin()].set_index(by)
    table = means.unstack().loc[worst.index, study.log["analysis"].unique()]
    return table.assign(behind=-worst["mean"], mc_se=worst["mc_se"]).rename_axis(columns=None)


def growth_of_each(fits: Mapping[str, Fit], skills: NDArray[Any]) -> pd.DataFrame:
    """`growth_recovery` at each fit's estimates, by `model`. The first fit sets the cut."""
    known = {name: fit.plug_in() for name, fit in fits.items()}
    masters = share_of_masters(next(iter(known.values())))
    tables = {name: growth_recovery(fit, skills, masters) for name, fit in known.items()}
    return pd.concat(tables, names=["model"]).reset_index("model")


def behind_the_right_family(study: Study, right: Mapping[str, str]) -> pd.DataFrame:
    """By truth and Q-matrix, each `model`'s graded recovery, and the other models' paired gaps."""
    each = study.results.pivot_table("graded", ["truth", "q", "replication"], "model", sort=False)
    truth = each.index.get_level_values("truth")
    best = sum(each[model] * (truth == name) for name, model in right.items())
    gaps = each.drop(columns=list(right.values())).rsub(best, axis=0).add_suffix(": behind")
    table = each.join(gaps).groupby(["truth", "q"]).mean().rename_axis(columns=None)
    return table.assign(mc_se=gaps.groupby(["truth", "q"]).sem().max(axis=1))
