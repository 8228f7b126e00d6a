"""Comparing fitted models, and their recovery of a known truth."""

from cdmirt.evaluate.accuracy import classification_accuracy
from cdmirt.evaluate.comparison import compare, one_skill
from cdmirt.evaluate.covariates import regression
from cdmirt.evaluate.gaps import vuong
from cdmirt.evaluate.groups import effects, group_differences
from cdmirt.evaluate.item_invariance import dif, drift
from cdmirt.evaluate.item_selection import select_item_models
from cdmirt.evaluate.likelihood_ratio import likelihood_ratio
from cdmirt.evaluate.paradoxes import paradoxes
from cdmirt.evaluate.passages import ignoring_passages
from cdmirt.evaluate.prediction import held_out
from cdmirt.evaluate.q_validation import suggest_q
from cdmirt.evaluate.recovery import pccr, sccr
from cdmirt.evaluate.subscores import added_value
from cdmirt.models.design import design

__all__ = [
    "added_value",
    "classification_accuracy",
    "compare",
    "design",
    "dif",
    "drift",
    "effects",
    "group_differences",
    "held_out",
    "ignoring_passages",
    "likelihood_ratio",
    "one_skill",
    "paradoxes",
    "pccr",
    "regression",
    "sccr",
    "select_item_models",
    "suggest_q",
    "vuong",
]
