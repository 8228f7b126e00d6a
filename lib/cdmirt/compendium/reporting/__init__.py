"""The parts of `cdmirt report` and `cdmirt score`, which the own-data notebook calls."""
