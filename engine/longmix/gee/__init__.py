"""Generalised estimating equations: the mean over subjects, with no model of any one of them."""
