"""Transitions between states. A new kind is one file here, named by its `kind`."""
