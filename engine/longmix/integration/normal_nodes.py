"""Nodes for the mean of a function of independent standard normal variables."""

from functools import lru_cache

import numpy as np
from scipy.special import roots_hermitenorm

from longmix.arrays import Floats


@lru_cache(64)
def hermite_rule(points: int) -> tuple[Floats, Floats]:
    """Gauss-Hermite nodes for one variable, and weights that sum to 1."""
    nodes, weights = roots_hermitenorm(points)
    return nodes, weights / weights.sum()


def every_combination(values: Floats, n_variables: int) -> Floats:
    """(variables, K) the nodes or the weights of a product rule, from those for one variable."""
    points = len(values)
    return np.asarray(values[np.indices((points,) * n_variables).reshape(n_variables, points**n_variables)])
