"""Growth models that share item parameters across time."""

from __future__ import annotations

from dataclasses import dataclass, field

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.models.irt.engine import LogisticNormal
from cdmirt.models.irt.items import M2PL, LogisticItems


def check_item_model(model: str, items: object) -> None:
    if not isinstance(items, LogisticItems):
        raise InputError(f"{model} takes Rasch(), M2PL() or M3PL(), not {items!r}.")


@dataclass(frozen=True)
class _SharedItems(LogisticNormal, keys={"items": "items"}):
    longitudinal = True

    items: LogisticItems = field(default_factory=M2PL)

    def __post_init__(self) -> None:
        check_item_model(type(self).__name__, self.items)

    @property
    def name(self) -> str:
        return f"{self.structure.title()} {self.items.name}"

    @property
    def item_model(self) -> LogisticItems:
        return self.items


class JointCalibration(_SharedItems, kind="joint calibration"):
    """One latent dimension for each skill at each time, with free later means and covariances."""


class LinearGrowth(_SharedItems, kind="linear growth"):
    """A baseline and a slope for each skill. Slopes are per unit of the data's time values."""

    structure = "linear"


def growth_model(data: Responses, items: LogisticItems) -> JointCalibration | LinearGrowth:
    """The default for these data: joint for two times, and linear for more."""
    return JointCalibration(items) if len(data.times) == 2 else LinearGrowth(items)
