"""The outcome of a simulation study, and its summaries with Monte Carlo error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from cdmirt.data.errors import InputError, listing

DONE, UNCONVERGED, FAILED = STATUSES = ("done", "unconverged", "failed")


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What `replicate` returns."""

    design: pd.DataFrame
    results: pd.DataFrame  # condition columns, replication, analysis, converged, returned columns
    log: pd.DataFrame  # condition columns, replication, analysis, status, message

    def summarise(
        self, value: str, by: Sequence[str] | None = None, converged_only: bool = False
    ) -> pd.DataFrame:
        """The mean of a column over replications: the `by` columns, mean, mc_se and n.

        `by` defaults to the condition columns and analysis. Rows of one replication are not
        independent, so they are averaged first, and n counts replications. Unconverged fits
        count unless `converged_only`, since leaving them out selects the easy samples.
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
        """The study with only the results that match a `DataFrame.query` expression."""
        return replace(self, results=self.results.query(query, level=1))

    def lead(self, analysis: str, value: str, by: Sequence[str] | None = None) -> pd.DataFrame:
        """As `summarise`, for one analysis minus each of the others on the same samples."""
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
        """How many analyses were done, unconverged and failed, by condition and analysis."""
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
