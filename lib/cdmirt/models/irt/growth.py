"""Growth models that share item parameters across time."""

from dataclasses import dataclass, field

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.models.irt.engine import LogisticNormal
from cdmirt.models.irt.items import M2PL, LogisticItems
from cdmirt.models.irt.time_maps import Linear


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
        return f"{type(self.time_map).__name__} {self.items.name}"

    @property
    def item_model(self) -> LogisticItems:
        return self.items


class JointCalibration(_SharedItems, kind="joint calibration"):
    """One latent dimension for each skill at each time, with free later means and covariances.

    ``(theta[1], ..., theta[T]) ~ N(mean, cov)``, and the items are the same at every time.

    Parameters
    ----------
    items : Rasch, M2PL or M3PL
        The item model, with its prior and starts; ``M2PL()`` by default.

    References
    ----------
    Andersen (1985). Estimating latent correlations between repeated testings. Psychometrika, 50.

    Examples
    --------
    >>> import cdmirt as cm
    >>> truth = cm.JointCalibration().with_parameters([[1]] * 20, d=0, mean=[0, 1])
    >>> cm.JointCalibration().fit(truth.simulate(2000).data).latent_mean.round().tolist()
    [0.0, 1.0]
    """


class LinearGrowth(_SharedItems, kind="linear growth"):
    """A baseline and a slope for each skill. Slopes are per unit of the data's time values.

    ``theta[t] = baseline + slope * (time[t] - time[1])``, with (baseline, slope) normal.

    Parameters
    ----------
    items : Rasch, M2PL or M3PL
        The item model, with its prior and starts; ``M2PL()`` by default.

    References
    ----------
    Meredith & Tisak (1990). Latent curve analysis. Psychometrika, 55.

    Examples
    --------
    >>> import cdmirt as cm
    >>> truth = cm.LinearGrowth().with_parameters([[1]] * 20, d=0, mean=[0, 1], times=3)
    >>> cm.LinearGrowth().fit(truth.simulate(2000).data).latent_mean.round().to_dict()
    {'skill1 baseline': 0.0, 'skill1 slope': 1.0}
    """

    time_map = Linear()


def growth_model(data: Responses, items: LogisticItems) -> JointCalibration | LinearGrowth:
    """The default for these data: joint for two times, and linear for more."""
    return JointCalibration(items) if len(data.times) == 2 else LinearGrowth(items)
