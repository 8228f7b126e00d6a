"""Responses, readers and data sets, with all input checks."""

from cdmirt.data import datasets

__all__ = ["datasets"]
