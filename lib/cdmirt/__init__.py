"""Are the skills that a test measures binary or continuous, and what does the wrong guess cost?"""

from cdmirt import plots
from cdmirt.data import datasets
from cdmirt.data.errors import DataUnavailable, InputError
from cdmirt.data.reader import read
from cdmirt.data.responses import Responses
from cdmirt.evaluate import compare
from cdmirt.models.classes.family import ACDM, DINA, DINO, GDINA, LLM, RRUM
from cdmirt.models.classes.fohm import FOHM
from cdmirt.models.irt.growth import JointCalibration, LinearGrowth
from cdmirt.models.irt.items import M2PL, M3PL, Rasch
from cdmirt.models.irt.parameters import Prior
from cdmirt.models.irt.separate import SeparateCalibration
from cdmirt.models.storage import load, save
from cdmirt.studies.robustness import robustness

__all__ = [
    "ACDM",
    "DINA",
    "DINO",
    "FOHM",
    "GDINA",
    "LLM",
    "M2PL",
    "M3PL",
    "RRUM",
    "DataUnavailable",
    "InputError",
    "JointCalibration",
    "LinearGrowth",
    "Prior",
    "Rasch",
    "Responses",
    "SeparateCalibration",
    "compare",
    "datasets",
    "load",
    "plots",
    "read",
    "robustness",
    "save",
]
