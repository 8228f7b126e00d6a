"""Figures from results and tidy tables, in one theme."""
