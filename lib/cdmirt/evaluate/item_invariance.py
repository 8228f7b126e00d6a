"""Items that work differently in some group (DIF) or at some time (drift).

Such items bend the scale, which makes the sound ones look faulty. So the scale is purified (Lord,
1980): flagged items are kept on one occasion only, the model is refitted, and all are tested again.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats
from cdmirt.data.errors import InputError
from cdmirt.data.responses import MISSING, Responses
from cdmirt.evaluate.groups import check_fit, check_groups
from cdmirt.inference.invariance import Adjustment, Invariance, Sample, invariance
from cdmirt.kernels.threads import serial_blas
from cdmirt.models import diagnostics
from cdmirt.models.contrasts import reference_group
from cdmirt.models.held_out import Predictor
from cdmirt.models.result import Fit
from cdmirt.progress import tracked

LEVEL = 0.05  # over all items, for leaving one out of the link
ROUNDS = 6  # of purification, at most
MODERATE, LARGE = 1 / 2.35, 1.5 / 2.35  # 1 and 1.5 on the delta scale of ETS, in logits


def dif(fit: Fit[Any], reference: Hashable | None = None, adjust: str = "holm") -> pd.DataFrame:
    """Test each item for differential functioning: other chances for equally able persons.

    Each group has its own distribution, so a difference in ability is not taken for DIF. The test
    is of a shift in the item's log odds, and of one that changes with ability. It assumes that most
    of each skill's items are sound: a shift that all share is a difference in skill.

    Parameters
    ----------
    fit : Fit
        Of data with two or more groups.
    reference : optional
        A group's label. By default the group called control, or else the first.
    adjust : str
        How `p_adjusted` allows for the number of items: a method of statsmodels' multipletests.

    Returns
    -------
    DataFrame
        By item:

        - `statistic`, `df`, `pvalue`, `p_adjusted`: the test that it works alike in all groups.
        - `group`, `reference`: the two that `effect` compares, which differ most clearly.
        - `effect`, `se`: the log odds ratio of a further point, positive if it favours `group`.
        - `size`: "negligible", "moderate" or "large", by the rules of ETS. A moderate effect is
          significant and at least 0.43. A large one is at least 0.64, and significantly above 0.43.
        - `interaction`: how `effect` changes with one SD of the prediction from the other items.
        - `anchor`: whether the item stayed in the link between the groups.
        - `reason`: why there is no test, or "".

    References
    ----------
    Swaminathan, H. & Rogers, H. J. (1990). Detecting differential item functioning using logistic
    regression procedures. *Journal of Educational Measurement, 27*, 361-370.

    Examples
    --------
    >>> truth = cm.Rasch().with_parameters([[1]] * 9, d=0, mean=[[0], [1]], groups=["a", "b"])
    >>> data = truth.simulate(2000).data
    >>> data.y[1::6, 0, 0] = 0  # a third of group b misread the first item
    >>> cm.evaluate.dif(cm.Rasch().fit(data)).query("p_adjusted < 0.05")["size"].to_dict()
    {'item1': 'large'}
    """
    data = check_groups(fit, "A test of DIF").data
    groups = data.blueprint.groups
    occasion = np.broadcast_to(data.group_numbers[:, None], data.y.shape[:2])
    return _table(fit, occasion, groups, reference_group(groups, reference), adjust, "group")


def drift(fit: Fit[Any], adjust: str = "holm") -> pd.DataFrame:
    """Test each item for drift: other chances at a later time, for equally able persons.

    It is `dif` with times for groups. An item that was taught or leaked drifts, and inflates
    growth. A drift that all of a skill's items share cannot be told from growth.

    Parameters
    ----------
    fit : Fit
        Of a growth model, with items that were given at two or more times.
    adjust : str
        As for `dif`.

    Returns
    -------
    DataFrame
        As for `dif`, with `time` for `group`. A positive `effect` means that the item got easier.

    Examples
    --------
    >>> model = cm.JointCalibration(cm.Rasch())
    >>> data = model.with_parameters([[1]] * 9, d=0, mean=[0, 1]).simulate(600).data
    >>> data.y[::2, 1, 0] = 1  # half of the persons were told the first item's answer
    >>> cm.evaluate.drift(model.fit(data)).query("p_adjusted < 0.05")["size"].to_dict()
    {'item1': 'large'}
    """
    data = check_fit(fit, "A test of drift").data
    if len(data.times) < 2:
        raise InputError(
            "A test of drift needs a growth model of two or more times. For different persons at "
            "each time, make the times groups and use `dif`."
        )
    occasion = np.broadcast_to(np.arange(len(data.times)), data.y.shape[:2])
    return _table(fit, occasion, data.times, 0, adjust, "time")


@serial_blas()
def _table(
    fit: Fit[Any],
    occasion: NDArray[np.intp],
    labels: Sequence[Hashable],
    reference: int,
    adjust: str,
    kind: str,
) -> pd.DataFrame:
    """`occasion` (persons, times) has positions in `labels`."""
    fit._checked_likelihood  # noqa: B018
    data, flagged = fit.data, np.zeros(len(fit.data.items), bool)
    pure = fit if fit.maximised else fit.refit(data)
    for left in reversed(range(ROUNDS)):
        table = pd.DataFrame(_tests(pure, data, flagged, occasion, reference))
        more = _newly_flagged(table, flagged, data.blueprint.q)
        if not (left and more.any()):
            break
        flagged = flagged | more
        pure = pure.refit(_without(data, flagged, occasion))
    for column in "occasion", "reference":
        table[column] = table[column].map(dict(enumerate(labels)))
    table = table.assign(size=_sizes(table["effect"].abs(), table["se"]), anchor=~flagged)
    table = diagnostics._adjusted(table.rename(columns={"occasion": kind}), adjust)
    columns = ["statistic", "df", "pvalue", "p_adjusted", kind, "reference", "effect", "se", "size"]
    table = table[[*columns, "interaction", "anchor", "reason"]]
    return table.set_axis(pd.Index(data.items, name="item"))


def _without(data: Responses, flagged: Flags, occasion: NDArray[np.intp]) -> Responses:
    """Each flagged item stays only on the occasion where it has most responses."""
    y = data.y.copy()
    for item in np.flatnonzero(flagged):
        kept = np.bincount(occasion[y[..., item] != MISSING]).argmax()
        y[occasion != kept, item] = MISSING
    return replace(data, y=y)


def _tests(
    pure: Fit[Any], data: Responses, flagged: Flags, occasion: NDArray[np.intp], reference: int
) -> list[Invariance]:
    """Of all the items in `data`, under a fit that lacks some responses to the `flagged` ones."""
    survey = pure._survey
    own, whole = _person_scores(pure, data) if flagged.any() else [_scores_of(pure)] * 2
    adjustment, predictor = Adjustment(own, survey.weights), Predictor(pure.model, pure.data)
    tests = []
    for item in tracked(range(len(data.items)), "Testing each item"):
        person, time, score, log_chances = predictor.held_out(item, data.y[..., item])
        sample = Sample(person, occasion[person, time], score, log_chances, survey.weights[person])
        adjust = partial(adjustment, scores=whole if flagged[item] else own)
        tests.append(invariance(sample, reference, survey, adjust))
    return tests


def _scores_of(fit: Fit[Any]) -> Floats:
    """(persons, parameters)"""
    scores = np.zeros((len(fit.data.y), len(fit.likelihood.estimates)))
    for rows, block in fit.likelihood.person_scores():
        scores[rows] = block
    return scores


def _person_scores(pure: Fit[Any], data: Responses) -> list[Floats]:
    """For the fit's own responses and for all. One likelihood of both has one set of parameters."""
    twice = data.take(np.tile(np.arange(len(data.y)), 2))
    both = replace(twice, y=np.concatenate([pure.data.y, data.y]))
    return np.split(_scores_of(replace(pure, data=both)), 2)


def _newly_flagged(table: pd.DataFrame, flagged: Flags, q: NDArray[np.int8]) -> Flags:
    """More items to leave out of the link, which keeps most of each skill's.

    They must rival the worst, since the lesser may only echo it.
    """
    tested, statistic = table["pvalue"].notna().to_numpy(), table["statistic"].to_numpy()
    significant = (table["pvalue"] < LEVEL / max(tested.sum(), 1)).to_numpy() & ~flagged
    more = np.zeros_like(flagged)
    for item in sorted(np.flatnonzero(significant), key=lambda item: -statistic[item]):
        out = q[flagged | more].sum(axis=0) + q[item]
        minority = (2 * out < q[tested].sum(axis=0))[q[item] > 0].all()
        more[item] = minority and 2 * statistic[item] >= statistic[more].max(initial=0)
    return more


def _sizes(effect: pd.Series, se: pd.Series) -> NDArray[np.str_]:
    """The categories C, B and A of ETS (Zieky, 1993), which ask for both size and significance."""
    large = (effect >= LARGE) & (effect - 1.645 * se > MODERATE)
    moderate = (effect >= MODERATE) & (effect > 1.96 * se)
    return np.select([large, moderate, effect.notna()], ["large", "moderate", "negligible"], "")
