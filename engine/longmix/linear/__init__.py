"""Linear mixed models with Gaussian residuals."""
