"""The own-data notebook's plumbing: its steps, and its lists of plain sentences."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from cdmirt.compendium.prose import as_text, say
from cdmirt.data.errors import InputError
from cdmirt.progress import progress


@contextmanager
def step(doing: str, show: Callable[[str], object] = say) -> Iterator[None]:
    """A part that the report can do without: if these data rule it out, `show` gets the reason."""
    try:
        with progress(doing):
            yield
    except (InputError, np.linalg.LinAlgError) as reason:
        show(f"*Left out: {as_text(doing[0].lower() + doing[1:])}.* {as_text(reason)}")


def bullets(notes: Iterable[str]) -> None:
    """Show plain sentences, which may hold users' names, as a list."""
    if lines := [f"- {as_text(note)}" for note in notes]:
        say("\n".join(lines))
