"""Standard errors, fit statistics and reliability, knowing no model."""
