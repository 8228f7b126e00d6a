from . import evaluate, plots, studies
from .data import datasets
from .data.errors import DataUnavailable, InputError
from .data.reader import read
from .data.responses import Responses
from .evaluate import compare
from .evaluate.verdict import verdict
from .models.classes.family import ACDM, DINA, DINO, GDINA, LLM, RRUM
from .models.classes.fohm import FOHM
from .models.irt.growth import JointCalibration, LinearGrowth
from .models.irt.items import M2PL, M3PL, Rasch
from .models.irt.prior import Prior
from .models.irt.separate import SeparateCalibration
from .models.result import ConvergenceWarning
from .models.storage import load, save
from .studies.robustness import robustness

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
    "ConvergenceWarning",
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
    "evaluate",
    "load",
    "plots",
    "read",
    "robustness",
    "save",
    "studies",
    "verdict",
]
