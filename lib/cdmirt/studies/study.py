"""The outcome of a simulation study, and its summaries with Monte Carlo error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from cdmirt.data.errors import InputError, listing

DONE, UNCONVERGED, FAILED = STATUSES = ("done", "unconverged", "failed")


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The outcome of a simulation study, as `replicate` returns it.

    Attributes
    ----------
    design : DataFrame
        A row for each condition.
    results : DataFrame
        The condition's columns, replication, analysis, converged, and what the analysis returned.
    log : DataFrame
        The condition's columns, replication, analysis, status and message.
    """

    design: pd.DataFrame
    results: pd.DataFrame
    log: pd.DataFrame

    def summarise(
        self, value: str, by: Sequence[str] | None = None, converged_only: bool = False
    ) -> pd.DataFrame:
        """The mean of a column over replications, with its Monte Carlo error.

        Parameters
        ----------
        value : str
            A column of the results. Rows of one replication are not independent, so they are
            averaged first.
        by : list of str, optional
            By default the condition's columns and analysis.
        converged_only : bool
            Leave out unconverged fits, which selects the easy samples.

        Returns
        -------
        DataFrame
            The `by` columns, mean, mc_se, and n, which counts replications.
        """
        groups = self._groups(by)
        self._check_columns(value, *groups)
        rows = self.results[self.results["converged"]] if converged_only else self.results
        each = rows.groupby([*groups, "replication"], sort=False, dropna=False, observed=True)
        means = each[value].mean().astype(float)
        if not groups:
            return pd.DataFrame({"mean": [means.mean()], "mc_se": means.sem(), "n": means.count()})
        over = means.reset_index().groupby(groups, sort=False, dropna=False, observed=True)
        count = "n_replications" if "n" in groups else "n"  # a design may have its own n
        return over[value].agg(mean="mean", mc_se="sem", **{count: "count"}).reset_index()

    def where(self, query: str) -> "Study":
        """The study with only the results that match a ``DataFrame.query`` expression."""
        return replace(self, results=self.results.query(query, level=1))

    def lead(self, analysis: str, value: str, by: Sequence[str] | None = None) -> pd.DataFrame:
        """One analysis minus each of the others, on the same samples.

        Parameters
        ----------
        analysis : str
            The one that leads where the mean is positive.
        value, by
            As for `summarise`, whose table this returns.
        """
        groups = list(dict.fromkeys([*self._groups(by), "analysis"]))
        self._check_columns(value, *groups)
        if analysis not in set(self.log["analysis"]):
            raise InputError(f"The analyses are {listing(self.log['analysis'].unique())}.")
        keys = [k for k in dict.fromkeys([*self.design, "replication", *groups]) if k != "analysis"]
        each = self.results.groupby([*keys, "analysis"], sort=False, dropna=False, observed=True)
        means = each[value].mean().reset_index()
        leads = means["analysis"] == analysis
        pairs = means[~leads].merge(means[leads], on=keys, suffixes=("", " of the leader"))
        pairs[value] = pairs[f"{value} of the leader"] - pairs[value]
        return replace(self, results=pairs).summarise(value, groups)

    def tally(self, by: Sequence[str] | None = None) -> pd.DataFrame:
        """How many analyses were done, unconverged and failed, grouped as in `summarise`."""
        groups = self._groups(by)
        counts = self.log.assign(**{status: self.log["status"] == status for status in STATUSES})
        grouped = counts.groupby(groups, sort=False, dropna=False, observed=True)
        return grouped[list(STATUSES)].sum().reset_index()

    def _check_columns(self, *names: str) -> None:
        if (self.log["status"] == FAILED).all():
            raise InputError(f"Every analysis failed, the first with {self.log['message'].iloc[0]}")
        if unknown := [name for name in names if name not in self.results]:
            raise InputError(
                f"The results have no column {listing(unknown)}. "
                f"They have {listing(self.results.columns, most=30)}."
            )

    def _groups(self, by: Sequence[str] | None) -> list[str]:
        if by is None:
            return [*self.design.columns, "analysis"]
        return [by] if isinstance(by, str) else list(by)

    def __repr__(self) -> str:
        counts = ", ".join(f"{(self.log['status'] == s).sum():,} {s}" for s in STATUSES)
        return (
            f"<Study of {len(self.design)} condition(s) x "
            f"{self.log['replication'].max()} replication(s). Analyses: {counts}>"
        )
