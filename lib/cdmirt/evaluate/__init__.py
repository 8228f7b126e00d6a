"""Comparing fitted models, and their recovery of a known truth."""

from cdmirt.evaluate.accuracy import classification_accuracy
from cdmirt.evaluate.comparison import compare, one_skill, vuong
from cdmirt.evaluate.mastery import suggest_q
from cdmirt.evaluate.recovery import pccr, sccr
from cdmirt.evaluate.subscores import added_value
from cdmirt.models.design import design

__all__ = [
    "added_value",
    "classification_accuracy",
    "compare",
    "design",
    "one_skill",
    "pccr",
    "sccr",
    "suggest_q",
    "vuong",
]
