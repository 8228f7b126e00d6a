"""The parts of a model of discrete skills. Each owns its parameters."""
