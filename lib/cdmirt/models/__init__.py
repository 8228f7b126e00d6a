"""Item models, latent structures, fitting and results."""
