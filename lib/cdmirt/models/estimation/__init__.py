"""EM, Gibbs sampling and quasi-Newton ascent, knowing no model."""
