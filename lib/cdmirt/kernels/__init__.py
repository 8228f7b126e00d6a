"""Numba functions on plain arrays: no pandas, no validation."""
