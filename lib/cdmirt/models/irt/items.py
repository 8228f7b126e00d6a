"""The confirmatory Rasch, M2PL and M3PL models for one time, which are also the item models."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Flags
from cdmirt.models.irt.engine import LogisticNormal
from cdmirt.models.irt.item_model import ItemModel
from cdmirt.models.irt.item_table import item_table


@dataclass(frozen=True)
class LogisticItems(
    ItemModel, LogisticNormal, keys={"prior": "prior", "starts": "starts", "anchors": "anchors"}
):
    """An item model, joined to normal skills at one time."""

    @property
    def item_model(self) -> ItemModel:
        return self


class Rasch(LogisticItems, kind="Rasch"):
    """Slopes of 1 on an item's skills, whose variances and covariances are estimated.

    ``P(right answer to item j) = logistic(q[j] @ theta + d[j])``

    With scores above 1 it is the partial credit model, and each passage has one SD: see `M2PL`.

    Parameters
    ----------
    prior, starts, anchors
        As for `M2PL`.

    References
    ----------
    Adams, Wilson & Wang (1997). The multidimensional random coefficients multinomial logit model.
    Applied Psychological Measurement, 21.

    Masters (1982). A Rasch model for partial credit scoring. Psychometrika, 47.

    Examples
    --------
    >>> import cdmirt as cm
    >>> cm.Rasch().fit(cm.datasets.ecpe()).n_params  # 28 intercepts and a 3 by 3 covariance
    34
    """

    def estimated(self, q: NDArray[np.int8]) -> Flags:
        return item_table(a=0 * q, d=1, g=0) > 0


class M2PL(LogisticItems, kind="M2PL"):
    """Free slopes on an item's skills, which have variance 1 and estimated correlations.

    ``P(right answer to item j) = logistic(a[j] @ theta + d[j])``, with `a` zero where Q is.

    With scores above 1 it is the generalised partial credit model, and the items of a passage share
    an effect ``u ~ N(0, 1)``:

    ``log P(score k) / P(score k - 1) = a[j] @ theta + passage_slope[j] * u + d[j, k]``

    Parameters
    ----------
    prior : Prior or None
        ``Prior()`` by default. None is plain maximum likelihood.
    starts : int, optional
        The number of searches; all but the first start at random. By default 1, or 8 to 24 where
        the first shows signs of a local maximum.
    anchors : Fit or DataFrame, optional
        An earlier fit, or rows of its `items`. Items with these names are held at these values,
        and set the scale: the means and variances of their skills are then estimated.

    References
    ----------
    Muraki (1992). A generalized partial credit model. Applied Psychological Measurement, 16.

    Gibbons & Hedeker (1992). Full-information item bi-factor analysis. Psychometrika, 57.

    Reckase (2009). Multidimensional Item Response Theory, chapter 4. Springer.

    Examples
    --------
    >>> import cdmirt as cm
    >>> round(cm.M2PL(prior=None).fit(cm.datasets.ecpe()).llf, -1)
    -42500.0
    """

    def estimated(self, q: NDArray[np.int8]) -> Flags:
        return item_table(a=q, d=1, g=0) > 0


class M3PL(LogisticItems, kind="M3PL"):
    """The M2PL with a guessing probability for each right-or-wrong item.

    ``P(right answer to item j) = g[j] + (1 - g[j]) * logistic(a[j] @ theta + d[j])``

    Parameters
    ----------
    prior, starts, anchors
        As for `M2PL`.

    References
    ----------
    Reckase (2009). Multidimensional Item Response Theory, chapter 4. Springer.

    Examples
    --------
    >>> import cdmirt as cm
    >>> bool(cm.M3PL().fit(cm.datasets.ecpe()).items["g"].between(0, 1).all())
    True
    """

    def estimated(self, q: NDArray[np.int8]) -> Flags:
        return item_table(a=q, d=1, g=1) > 0
