"""Comparing fitted models, and their recovery of a known truth."""
