from . import evaluate, plots, studies
from .data import datasets
from .data.errors import DataUnavailable, InputError
from .data.reader import read
from .data.responses import Responses
from .evaluate import compare
from .evaluate.verdict import verdict
from .models.classes.additive import ACDM, LLM, RRUM
from .models.classes.dina import DINA, DINO
from .models.classes.fohm import FOHM
from .models.classes.gdina import GDINA, LCDM
from .models.classes.itemwise import ItemwiseCDM
from .models.components.states import Hierarchy
from .models.irt.growth import JointCalibration, LinearGrowth
from .models.irt.items import M2PL, M3PL, Rasch
from .models.irt.prior import Prior
from .models.irt.separate import SeparateCalibration
from .models.levels.gdm import GDM
from .models.result import ConvergenceWarning
from .models.storage import load, save
from .studies.robustness import robustness

__all__ = [
    "ACDM",
    "DINA",
    "DINO",
    "FOHM",
    "GDINA",
    "GDM",
    "LCDM",
    "LLM",
    "M2PL",
    "M3PL",
    "RRUM",
    "ConvergenceWarning",
    "DataUnavailable",
    "Hierarchy",
    "InputError",
    "ItemwiseCDM",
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
