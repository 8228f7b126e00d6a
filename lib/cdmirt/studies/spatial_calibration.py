"""Our calibration of the spatial rotation data, from which the illustrations generate.

`python -m cdmirt.studies.spatial_calibration FOLDER` makes it again from the responses.
"""

from __future__ import annotations

import argparse
from dataclasses import dataclass, fields
from pathlib import Path

import pandas as pd

from cdmirt.data.bundled import ROOT
from cdmirt.data.datasets import spatial_rotation
from cdmirt.data.responses import Responses
from cdmirt.models.classes.dina import DINA
from cdmirt.models.classes.fohm import FOHM
from cdmirt.models.irt.growth import LinearGrowth


@dataclass(frozen=True, eq=False)
class SpatialCalibration:
    """Linear growth under the default priors, and the FOHM's posterior means. A CSV file each."""

    q_matrix: pd.DataFrame
    items: pd.DataFrame  # a_<skill>..., d; slip, guess
    latent_cov: pd.DataFrame  # baselines, then slopes
    classes: pd.DataFrame  # the initial probability of each, then its row of transitions

    @classmethod
    def estimate(cls, data: Responses) -> SpatialCalibration:
        """Fit both models to the spatial rotation responses."""
        linear = LinearGrowth().fit(data)
        fohm = FOHM(DINA(structure="saturated"), draws=20_000, forgetting=False).fit(data, seed=0)
        items = linear.items.drop(columns=["g", "b"]).join(fohm.items[["slip", "guess"]])
        classes = fohm.initial.to_frame("initial").join(fohm.transition).rename_axis("pattern")
        return cls(data.q_matrix, items, linear.latent_cov.rename_axis("dimension"), classes)

    @classmethod
    def load(cls, folder: str | Path | None = None) -> SpatialCalibration:
        """From a folder that `save` wrote; by default the bundled one."""
        where = Path(folder or ROOT / "data/spatial_calibration")
        files = (where / f"{table.name}.csv" for table in fields(cls))
        return cls(*(pd.read_csv(file, index_col=0, dtype={0: str}) for file in files))

    def save(self, folder: str | Path) -> None:
        """Write a CSV file for each table."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, table in vars(self).items():
            table.to_csv(Path(folder, f"{name}.csv"), float_format="%.9g")

    @property
    def slopes(self) -> pd.DataFrame:
        """Items by skills."""
        skills = self.q_matrix.columns
        return self.items["a_" + skills].set_axis(skills, axis=1)

    @property
    def correlations(self) -> pd.DataFrame:
        """Of the skills at baseline."""
        skills = self.q_matrix.columns
        return pd.DataFrame(
            self.latent_cov.to_numpy()[: len(skills), : len(skills)], skills, skills
        )

    @property
    def initial(self) -> pd.Series:
        """The probability of each pattern at the first time."""
        return self.classes["initial"]

    @property
    def transition(self) -> pd.DataFrame:
        """From each pattern (rows) to each (columns)."""
        return self.classes.drop(columns="initial")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Calibrate the spatial rotation data.")
    parser.add_argument("folder", help="where to write the CSV files")
    SpatialCalibration.estimate(spatial_rotation()).save(parser.parse_args().folder)
