"""The deviance with β and σ² profiled out, and its exact gradient and Hessian in the optimiser's coordinates.

With S = L L', the deviance is log |V| + Σ_j w_j log L_jj², up to a constant. The weight w_j is 1 for a column of X
under REML and 0 under ML; for y it is the degrees of freedom ν, n − p or n.
"""

from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats
from longmix.likelihood.parameters import Pattern, Point
from longmix.likelihood.random_terms import Terms


@dataclass(frozen=True)
class Deviance:
    value: Floats
    """(B,) infinite where the point is not valid."""
    gradient: Floats
    """(B, k)."""
    hessian: Floats
    """(B, k, k)."""
    root: Floats
    """(B, m, m) L⁻ᵀ. Its first columns are a root of (X'W X)⁻¹; the last is (−β, 1) over the root of r'W r."""
    relative_slopes: Floats
    """(B, k, m, m) L⁻¹ S_a L⁻ᵀ."""

    @staticmethod
    def invalid(k: int, m: int) -> "Deviance":
        return Deviance(np.array([np.inf]), *(np.zeros((1, *shape)) for shape in ([k], [k, k], [m, m], [k, m, m])))


def _factorise(gram: Floats) -> Floats:
    """Cholesky factors, with NaN for a matrix that has none, so that one problem cannot stop the others."""
    try:
        return np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        return np.full(gram.shape, np.nan) if len(gram) == 1 else np.concatenate([_factorise(g[None]) for g in gram])


def _value(terms: Terms, factor: Floats, weights: Floats) -> Floats:
    value = terms.log_determinant + 2 * (weights * np.log(factor.diagonal(axis1=1, axis2=2))).sum(axis=1)
    return np.where(np.isfinite(value), value, np.inf)


def deviance_value(terms: Terms, weights: Floats) -> Floats:
    return _value(terms, _factorise(terms.gram), weights)


def deviance(terms: Terms, weights: Floats, pattern: Pattern, point: Point) -> Deviance:
    """`weights` is w, as (B, m)."""
    factor = _factorise(terms.gram)
    root = np.linalg.inv(factor).mT
    traces, forms = terms.slopes()
    relative = root.mT[:, None] @ forms @ root[:, None]
    gradient = traces + (relative.diagonal(axis1=2, axis2=3) * weights[:, None]).sum(axis=2)

    batch, k, m, _ = relative.shape
    pair_weights = np.maximum(weights[:, :, None], weights[:, None, :]).reshape(batch, 1, m * m)
    flat = relative.reshape(batch, k, m * m)
    hessian = terms.curvature(root * np.sqrt(weights)[:, None]) - (flat * pair_weights) @ flat.mT

    jacobian, units, entries = point.jacobian(pattern), point.units(pattern), len(pattern.row)
    hessian *= jacobian[:, :, None] * jacobian[:, None, :]
    bend = (gradient[:, :entries] @ pattern.linked.reshape(entries, entries**2)).reshape(batch, entries, entries)
    hessian[:, :entries, :entries] += bend * units[:, :, None] * units[:, None, :]
    value = np.where(np.isfinite(hessian.sum(axis=(1, 2))), _value(terms, factor, weights), np.inf)
    return Deviance(value, gradient * jacobian, hessian, root, relative * jacobian[:, :, None, None])
