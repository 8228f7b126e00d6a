"""Responses, readers and data sets, with all input checks."""
