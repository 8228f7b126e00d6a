"""The own-data notebook's plumbing and its plainer tables."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.compendium.prose import as_text, say
from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import chunks
from cdmirt.models.model import Model
from cdmirt.models.result import Fit


def announce(doing: str) -> None:
    """Progress, which reaches the terminal but not the page."""
    print(f"{doing}...", file=sys.stderr)


@contextmanager
def step(doing: str) -> Iterator[None]:
    """A part that the report can do without: if these data rule it out, the page says why."""
    announce(doing)
    try:
        yield
    except InputError as reason:
        say(f"*Left out ({as_text(doing[0].lower() + doing[1:])}).* {as_text(reason)}")


def bullets(notes: Iterable[str]) -> None:
    """Show plain sentences, which may hold users' names, as a list."""
    if lines := [f"- {as_text(note)}" for note in notes]:
        say("\n".join(lines))


def fit_first(models: Iterable[Model], data: Responses, seed: int) -> Fit[Any]:
    """The fit of the first model that the data allow, or the last one's refusal."""
    *richer, simplest = models
    announce(f"Fitting the model of {simplest.family} skills")
    for model in richer:
        try:
            return model.fit(data, seed=seed)
        except InputError as reason:
            bullets([f"{reason} A simpler model takes its place."])
    return simplest.fit(data, seed=seed)


def occasions(data: Responses) -> pd.DataFrame:
    """By time: who was there, and how much they answered."""
    seen, right = data.observed, data.y == 1
    responses = seen.sum(axis=(0, 2))
    table = {
        "position in time": [f"{value:g}" for value in data.blueprint.time_values],
        "persons": seen.any(axis=2).sum(axis=0),
        "items": seen.any(axis=0).sum(axis=1),
        "responses": responses,
        "share right": right.sum(axis=(0, 2)) / np.where(responses, responses, np.nan),
    }
    return pd.DataFrame(table, pd.Index(data.times, name="time"))


def item_statistics(data: Responses) -> pd.DataFrame:
    """By item: responses, the share right, and the correlation with the rest of that sitting."""
    sittings = data.y.reshape(-1, len(data.items))
    sums = np.zeros((5, len(data.items)))
    for rows in chunks(len(sittings), 2**20 // len(data.items) + 1):
        seen, right = sittings[rows] >= 0, sittings[rows] == 1
        others = seen.sum(axis=1, keepdims=True) - 1
        paired = seen & (others > 0)
        rest = paired * (right.sum(axis=1, keepdims=True) - right) / others.clip(1)
        sums += [part.sum(axis=0) for part in (paired, paired & right, rest, rest**2, rest * right)]
    responses = (sittings >= 0).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        item, rest, squares, product = sums[1:] / sums[0]
        variance = item * (1 - item) * (squares - rest**2)
        table = {
            "skills": [" + ".join(np.compress(row, data.skills)) for row in data.blueprint.q],
            "responses": responses,
            "share right": (sittings == 1).sum(axis=0) / responses,
            "item-rest correlation": np.where(
                variance > 1e-15, (product - item * rest) / np.sqrt(variance), np.nan
            ),
        }
    return pd.DataFrame(table, pd.Index(data.items, name="item"))


def side_by_side(tables: dict[str, pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    """Models' tidy tables as one, with a row per person (and time) in the input's order."""
    columns: dict[str, Any] = {}
    for model, table in tables.items():
        for skill, rows in table.groupby("skill", sort=False):
            columns |= {key: rows[key].to_numpy() for key in keys}
            for measure in table.columns.drop([*keys, "skill"]):
                columns[f"{model}: {skill}: {measure}"] = rows[measure].to_numpy()
    return pd.DataFrame(columns)
