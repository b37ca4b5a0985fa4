"""The within estimator, which gives every subject an intercept of their own."""
