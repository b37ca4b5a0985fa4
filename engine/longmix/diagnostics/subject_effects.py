"""Subjects' predicted random effects, scaled so that each is standard normal if the model is right."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.diagnostics.working import NO_INFORMATION


class StandardisedEffect(NamedTuple):
    name: str
    subjects: Integers
    """Those whose rows say anything about it."""
    values: Floats


def standardised_effects(
    combinations: dict[str, Floats], effects: Floats, covariance: Floats
) -> Iterator[StandardisedEffect]:
    """`combinations` gives each named effect in terms of the (q, N) `effects`, whose covariance is (q, q, N).

    A prediction is divided by its own standard deviation, which is smaller for a subject with fewer rows. Unscaled,
    a mixture of short and long series would look heavy-tailed.
    """
    for name, weights in combinations.items():
        variances = np.einsum("a,b,abn->n", weights, weights, covariance)
        subjects = np.flatnonzero(variances > NO_INFORMATION * (weights @ weights))
        values = (weights @ effects)[subjects] / np.sqrt(variances[subjects])
        if values.any():
            yield StandardisedEffect(name, subjects, values / np.sqrt(np.mean(values * values)))
