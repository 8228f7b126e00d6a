"""Labels for several models in one table."""

from collections.abc import Iterable


def distinct(names: Iterable[str]) -> list[str]:
    """The names in order, with repeats numbered: DINA, DINA (2), DINA (3)."""
    labels: list[str] = []
    for name in names:
        label, count = name, 1
        while label in labels:
            count += 1
            label = f"{name} ({count})"
        labels.append(label)
    return labels
