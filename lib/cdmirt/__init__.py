"""Are the skills that a test measures binary or continuous, and what does the wrong guess cost?"""

from cdmirt.data import datasets
from cdmirt.data.errors import DataUnavailable, InputError
from cdmirt.data.reader import read
from cdmirt.data.responses import Responses

__all__ = [
    "DataUnavailable",
    "InputError",
    "Responses",
    "datasets",
    "read",
]
