"""The confirmatory Rasch, M2PL and M3PL models for one time, which are also the item models."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_count
from cdmirt.models.irt.engine import LogisticNormal
from cdmirt.models.irt.parameters import Prior


@dataclass(frozen=True)
class LogisticItems(LogisticNormal, keys={"prior": "prior", "starts": "starts"}):
    """Logistic items.

    prior: None is plain maximum likelihood.
    starts: the number of searches; all but the first start at random. By default 1, or 8 to
    24 where the first shows signs of a local maximum.
    """

    free_slopes: ClassVar[bool] = True
    guessing: ClassVar[bool] = False

    prior: Prior | None = field(default_factory=Prior)
    starts: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.prior, Prior | None):
            raise InputError(f"`prior` must be a cdmirt.Prior or None, not {self.prior!r}.")
        if self.starts is not None:
            check_count("starts", self.starts, 1)

    @property
    def item_model(self) -> LogisticItems:
        return self


class Rasch(LogisticItems, kind="Rasch"):
    """Slopes of 1 on an item's skills, whose variances and covariances are estimated."""

    free_slopes = False


class M2PL(LogisticItems, kind="M2PL"):
    """Free slopes on an item's skills, which have variance 1 and estimated correlations."""


class M3PL(LogisticItems, kind="M3PL"):
    """The M2PL with a guessing probability for each item."""

    guessing = True
