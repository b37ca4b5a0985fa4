"""Residual covariance structures: R = σ² S C S, with a correlation C and a diagonal S from a variance function."""
