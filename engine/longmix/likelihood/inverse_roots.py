"""Roots of the inverses of every subject's small matrix. Subjects are the last axis."""

import numpy as np

from longmix.arrays import Floats
from longmix.likelihood.batched import eliminate


def inverse_roots(matrices: Floats) -> Floats:
    """(q, q, N) the lower-triangular G, with G'G the inverse of each of the (q, q, N) matrices."""
    q = len(matrices)
    augmented = np.concatenate([matrices, np.broadcast_to(np.eye(q)[:, :, None], matrices.shape)], axis=1)
    eliminate(augmented)
    return augmented[:, q:]


def conditional_roots(information: Floats) -> Floats:
    """G, with G'G the covariance of standard normal effects about which the rows give this (q, q, N) information."""
    return inverse_roots(information + np.eye(len(information))[:, :, None])
