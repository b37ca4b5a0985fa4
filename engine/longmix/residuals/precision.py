"""The inverse K = R⁻¹ of a block-diagonal residual covariance, as an operator that never forms R.

`rows` arrays are (c, n): c columns of data over the design's n rows. F is a root of K, so that K = F'F, and K_a is
the derivative of K in parameter a of k.
"""

from abc import ABC, abstractmethod

import numpy as np

from longmix.arrays import Floats


class Precision(ABC):
    log_determinant: float
    """log |R|."""
    gradient: Floats
    """(k,) derivatives of log |R|."""

    @abstractmethod
    def whiten(self, rows: Floats) -> Floats:
        """F x."""

    @abstractmethod
    def unwhiten(self, rows: Floats) -> Floats:
        """F⁻¹ x, which gives independent rows the covariance R."""

    @abstractmethod
    def solve(self, rows: Floats) -> Floats:
        """K x."""

    @abstractmethod
    def colour(self, rows: Floats) -> Floats:
        """F⁻ᵀ x, which equals F R x."""

    @abstractmethod
    def derivatives(self, rows: Floats, directions: Floats) -> Floats:
        """(j, c, n): Σ_a d_a K_a x, for each of the (j, k) directions d."""

    @abstractmethod
    def curvature(self, rows: Floats) -> Floats:
        """(k, k) Hessian of log |R| + Σ x'K x, summed over the columns x."""

    def forms(self, rows: Floats) -> Floats:
        """(k, c, c): X'K_a X."""
        return self.derivatives(rows, np.eye(len(self.gradient))) @ rows.T


class IdentityPrecision(Precision):
    log_determinant = 0.0
    gradient = np.zeros(0)

    def whiten(self, rows: Floats) -> Floats:
        return rows

    solve = colour = unwhiten = whiten

    def derivatives(self, rows: Floats, directions: Floats) -> Floats:
        return np.zeros((len(directions), *rows.shape))

    def curvature(self, rows: Floats) -> Floats:
        return np.zeros((0, 0))


class ScaledPrecision(Precision):
    """R = S C S with log S = δ'w. The parameters are those of C, then δ; `covariates` w is (len(δ), n)."""

    def __init__(self, correlation: Precision, covariates: Floats, delta: Floats) -> None:
        log_sd = delta @ covariates
        self.correlation = correlation
        self.covariates = covariates
        self.weights = np.exp(-log_sd)
        self.n_inner = len(correlation.gradient)
        self.log_determinant = correlation.log_determinant + 2 * log_sd.sum()
        self.gradient = np.concatenate([correlation.gradient, 2 * covariates.sum(axis=1)])

    def whiten(self, rows: Floats) -> Floats:
        return self.correlation.whiten(rows * self.weights)

    def unwhiten(self, rows: Floats) -> Floats:
        return np.asarray(self.correlation.unwhiten(rows) / self.weights)

    def solve(self, rows: Floats) -> Floats:
        return np.asarray(self.correlation.solve(rows * self.weights) * self.weights)

    def colour(self, rows: Floats) -> Floats:
        return self.correlation.colour(rows / self.weights)

    def derivatives(self, rows: Floats, directions: Floats) -> Floats:
        scaled = rows * self.weights
        solved = self.correlation.solve(scaled)
        result = self.correlation.derivatives(scaled, directions[:, : self.n_inner])
        for target, change in zip(result, directions[:, self.n_inner :] @ self.covariates, strict=True):
            target -= change * solved + self.correlation.solve(change * scaled)
        return np.asarray(result * self.weights)

    def forms(self, rows: Floats) -> Floats:
        scaled = rows * self.weights
        solved = self.correlation.solve(scaled)
        halves = np.stack([(scaled * covariate) @ solved.T for covariate in self.covariates])
        return np.concatenate([self.correlation.forms(scaled), -halves - halves.mT])

    def curvature(self, rows: Floats) -> Floats:
        scaled, covariates = rows * self.weights, self.covariates
        own = (covariates * (scaled * self.correlation.solve(scaled)).sum(axis=0)) @ covariates.T
        mixed = np.zeros((self.n_inner, rows.shape[1]))
        # A column at a time, so that memory is not columns × parameters × rows.
        for column in scaled:
            whitened = self.correlation.whiten(covariates * column)
            own += whitened @ whitened.T
            mixed += column * self.correlation.derivatives(column[None], np.eye(self.n_inner))[:, 0]
        cross = -2 * mixed @ covariates.T
        return np.block([[self.correlation.curvature(scaled), cross], [cross.T, 2 * own]])
