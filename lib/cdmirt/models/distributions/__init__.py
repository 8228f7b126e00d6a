"""Distributions over a state space. A new one is one file here, named by its `kind`."""
