"""Logistic items on a normal latent vector: one engine for every continuous model."""
