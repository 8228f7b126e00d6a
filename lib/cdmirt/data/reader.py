"""From files, tables and arrays to `Responses`."""

from typing import Any

import numpy as np
import pandas as pd

from cdmirt.data.responses import MISSING, Blueprint, Responses


def read(responses: Any, q_matrix: Any, person: Any = None, time: Any = None) -> Responses:
    """Responses, one row per person and time, with their Q-matrix."""
    if not isinstance(q_matrix, pd.DataFrame | np.ndarray | list):
        q_matrix = pd.read_csv(q_matrix, index_col=0)
    if isinstance(q_matrix, pd.DataFrame) and "item" in q_matrix:
        q_matrix = q_matrix.set_index("item")
    if isinstance(responses, np.ndarray | list):
        y = np.nan_to_num(np.asarray(responses, float), nan=MISSING).astype(np.int8)
        y = y.reshape(len(y), -1, y.shape[-1])
        return Responses(y, Blueprint.of(q_matrix, y.shape[1]), np.arange(1, len(y) + 1))
    frame = responses if isinstance(responses, pd.DataFrame) else pd.read_csv(responses)
    rows, persons = pd.factorize(frame.get(person or "person", pd.Series(range(1, len(frame) + 1))))
    steps, times = pd.factorize(frame.get(time or "time", pd.Series([1] * len(frame))), sort=True)
    b = Blueprint.of(q_matrix)
    y = np.full((len(persons), len(times), len(b.items)), MISSING, np.int8)
    y[rows, steps] = frame[list(b.items)].fillna(MISSING).to_numpy(np.int8)
    blueprint = Blueprint(b.q, b.items, b.skills, tuple(times), tuple(map(float, times)))
    return Responses(y, blueprint, persons.to_numpy())
