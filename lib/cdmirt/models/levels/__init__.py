"""Skills with ordered levels, whose distributions have a shape that the data decide."""
