"""Linear hypotheses about the fixed effects: building their weights, and testing them."""
