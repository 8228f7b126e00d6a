"""Binary skills: the G-DINA family and the FOHM, on one latent-class engine."""
