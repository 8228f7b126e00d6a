"""Are the skills that a test measures binary or continuous, and what does the wrong guess cost?"""

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses

__all__ = [
    "InputError",
    "Responses",
]
