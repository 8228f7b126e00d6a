"""What a model expects of a response, given all the person's other responses.

    P(y = k | the rest) = L(the rest, y = k) / sum over m of L(the rest, y = m)

It needs only each person's likelihood, so it holds under every model, with passages and times.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from cdmirt.arrays import Floats
from cdmirt.data.responses import MISSING, Responses
from cdmirt.models.model import Model


class HeldOut(NamedTuple):
    """The responses to one item."""

    person: NDArray[np.intp]  # (responses,)
    time: NDArray[np.intp]
    score: NDArray[np.int8]
    log_chances: Floats  # (responses, scores from 0 up)


class Predictor:
    """Predicts from the responses in `known`, at the model's estimates."""

    def __init__(self, model: Model[Any], known: Responses) -> None:
        self._model = model
        self._known = replace(known, weights=None, replicates=None, covariates={})
        self._loglik = self._model.loglik(self._known)

    def held_out(self, item: int, scores: NDArray[np.int8]) -> HeldOut:
        """For an item's `scores` (persons, times), which need not be among those known."""
        person, time = np.nonzero(scores != MISSING)
        given = self._known.y[person, time, item]
        loglik = np.repeat(self._loglik[person, None], self._known.blueprint.top[item] + 1, axis=1)
        response, other = np.nonzero(given[:, None] != np.arange(loglik.shape[1]))
        if len(response):
            altered = self._known.take(person[response])
            altered.y[np.arange(len(response)), time[response], item] = other
            loglik[response, other] = self._model.loglik(altered)
        return HeldOut(person, time, scores[person, time], log_softmax(loglik, axis=1))
