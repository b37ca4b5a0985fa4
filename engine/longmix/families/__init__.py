"""Distributions of a response given its linear predictor. Each family is one file, listed in `catalogue`."""
