"""The outcome of a simulation study, and its summaries with Monte Carlo error."""

from collections.abc import Sequence
from dataclasses import dataclass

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
        if (self.log["status"] == FAILED).all():
            raise InputError(f"Every analysis failed, the first with {self.log['message'].iloc[0]}")
        groups = self._groups(by)
        if unknown := [name for name in (value, *groups) if name not in self.results]:
            raise InputError(
                f"The results have no column {listing(unknown)}. "
                f"They have {listing(self.results.columns, most=30)}."
            )
        rows = self.results[self.results["converged"]] if converged_only else self.results
        each = rows.groupby([*groups, "replication"], sort=False, dropna=False, observed=True)
        means = each[value].mean().astype(float)
        if not groups:
            return pd.DataFrame({"mean": [means.mean()], "mc_se": means.sem(), "n": means.count()})
        over = means.reset_index().groupby(groups, sort=False, dropna=False, observed=True)
        count = "n_replications" if "n" in groups else "n"  # a design may have its own n
        return over[value].agg(mean="mean", mc_se="sem", **{count: "count"}).reset_index()

    def tally(self, by: Sequence[str] | None = None) -> pd.DataFrame:
        """How many analyses were done, unconverged and failed, by condition and analysis."""
        groups = self._groups(by)
        counts = self.log.assign(**{status: self.log["status"] == status for status in STATUSES})
        grouped = counts.groupby(groups, sort=False, dropna=False, observed=True)
        return grouped[list(STATUSES)].sum().reset_index()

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
