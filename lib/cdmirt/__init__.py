"""Are the skills that a test measures binary or continuous, and what does the wrong guess cost?"""

from cdmirt.data import datasets
from cdmirt.data.errors import DataUnavailable, InputError
from cdmirt.data.reader import read
from cdmirt.data.responses import Responses
from cdmirt.models.classes.family import ACDM, DINA, DINO, GDINA, LLM, RRUM
from cdmirt.models.classes.fohm import FOHM
from cdmirt.models.irt.growth import JointCalibration, LinearGrowth
from cdmirt.models.irt.items import M2PL, M3PL, Rasch
from cdmirt.models.irt.parameters import Prior
from cdmirt.models.irt.separate import SeparateCalibration

__all__ = [
    "ACDM",
    "DINA",
    "DINO",
    "FOHM",
    "GDINA",
    "LLM",
    "RRUM",
    "M2PL",
    "M3PL",
    "DataUnavailable",
    "InputError",
    "JointCalibration",
    "LinearGrowth",
    "Prior",
    "Rasch",
    "Responses",
    "SeparateCalibration",
    "datasets",
    "read",
]
