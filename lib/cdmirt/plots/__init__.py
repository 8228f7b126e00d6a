"""Figures from results and tidy tables, in one theme."""

from cdmirt.plots.groups import dif
from cdmirt.plots.items import item_curves, item_fit
from cdmirt.plots.levels import discreteness, shapes
from cdmirt.plots.persons import growth, mastery_profiles, transitions
from cdmirt.plots.recovery import robustness, summaries

__all__ = [
    "dif",
    "discreteness",
    "growth",
    "item_curves",
    "item_fit",
    "mastery_profiles",
    "robustness",
    "shapes",
    "summaries",
    "transitions",
]
