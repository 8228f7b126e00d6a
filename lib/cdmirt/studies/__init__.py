"""Generating designs, the replication engine and the robustness check."""

from cdmirt.studies.contest import contest, loss
from cdmirt.studies.replication import replicate
from cdmirt.studies.study import Study

__all__ = ["Study", "contest", "loss", "replicate"]
