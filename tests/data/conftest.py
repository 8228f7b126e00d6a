import numpy as np
import pandas as pd
import pytest

import cdmirt as cm


@pytest.fixture
def q():
    items = pd.Index(["E1", "E2", "E3"], name="item")
    return pd.DataFrame({"add": [1, 0, 1], "carry": [0, 1, 1]}, items)


@pytest.fixture
def wide():
    return pd.DataFrame(
        {
            "id": ["007", "012", "020", "031"],
            "E1": [1, 0, 1, 0],
            "E2": [0, np.nan, 1, 1],
            "E3": [1, 1, 0, 0],
        }
    )


@pytest.fixture
def scores():
    """What `wide` holds."""
    return [[[1, 0, 1]], [[0, -1, 1]], [[1, 1, 0]], [[0, 1, 0]]]


@pytest.fixture
def read_text(tmp_path, q):
    """Read responses, and perhaps a Q-matrix, from files with this text."""

    def read(text, q_text=None, saved_as="utf-8", **options):
        (tmp_path / "r.csv").write_bytes(text.encode(saved_as))
        if q_text is not None:
            (tmp_path / "q.csv").write_text(q_text, "utf-8")
        return cm.read(tmp_path / "r.csv", q if q_text is None else tmp_path / "q.csv", **options)

    return read
