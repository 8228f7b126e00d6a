"""A model for each item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.arrays import Integers
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError, listing
from cdmirt.models.classes.cdm import CDM, UniformCDM
from cdmirt.models.classes.gdina import GDINA
from cdmirt.models.components.items import ItemModel
from cdmirt.models.records import kinds


@dataclass(frozen=True, init=False)
class ItemwiseCDM(CDM, kind="itemwise CDM", keys={"models": "models"}):
    """A CDM in which each item has a model of its own.

    Parameters
    ----------
    models : dict or Series
        By item or step, a model such as ``cm.DINA()`` or its name. The others follow G-DINA.
    **settings
        As for `GDINA`.

    References
    ----------
    Ma, W., Iaconangelo, C. & de la Torre, J. (2016). Model similarity, model selection, and
    attribute classification. *Applied Psychological Measurement, 40*, 200-217.

    Examples
    --------
    >>> cm.ItemwiseCDM({"E1": "DINA", "E3": cm.RRUM()}).fit(cm.datasets.ecpe()).n_params
    78
    """

    models: dict[str, str] = field(default_factory=dict, hash=False)

    def __init__(self, models: Mapping[Any, Any] | pd.Series, **settings: Any) -> None:
        if not isinstance(models, Mapping | pd.Series):
            raise InputError('ItemwiseCDM takes a model for each item, such as {"E1": "DINA"}.')
        known = {_plain(kind): kind for kind in _item_models()}
        asked = {str(item): getattr(model, "kind", model) for item, model in models.items()}
        if unknown := {str(kind) for kind in asked.values() if _plain(kind) not in known}:
            choices = listing(known.values(), 20)
            raise InputError(f"The item models are {choices}, not {listing(sorted(unknown))}.")
        object.__setattr__(self, "models", {item: known[_plain(k)] for item, k in asked.items()})
        super().__init__(**settings)

    @property
    def name(self) -> str:
        return "Itemwise CDM"

    def item_models(self, blueprint: Blueprint) -> Sequence[tuple[ItemModel, Integers]]:
        steps = blueprint.steps.items
        if unknown := [item for item in self.models if item not in (*blueprint.items, *steps)]:
            raise InputError(f"The test has no item {listing(unknown)}.")
        by_item = [self.models.get(blueprint.items[j], GDINA.kind) for j in blueprint.step_of[0]]
        chosen = np.array(list(map(self.models.get, steps, by_item)))
        models = _item_models().items()
        return [(model(), np.flatnonzero(chosen == k)) for k, model in models if k in chosen]


def _item_models() -> dict[str, type[UniformCDM]]:
    return kinds(UniformCDM)


def _plain(name: object) -> str:
    return str(name).replace("-", "").casefold()
