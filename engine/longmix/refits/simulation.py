"""New responses from a fitted linear mixed model, at its own rows."""

import numpy as np

from longmix.arrays import Floats
from longmix.design.record import Design
from longmix.linear.reweighting import at_fitted
from longmix.linear.state import LinearState


def simulated(state: LinearState, design: Design, generator: np.random.Generator) -> Floats:
    """(n,) one response, with new effects for every subject and every level of a further group."""
    sets = [(design.owner, design.random, state.random_factor)]
    if state.groups is not None:
        sets += [
            (own.codes, own.random, factor) for own, factor in zip(design.groups, state.groups.factors, strict=True)
        ]
    latent = state.mean(design)[0]
    for codes, random, factor in sets:
        effects = generator.standard_normal((codes.max() + 1, len(factor))) @ factor.T
        latent = latent + np.einsum("nq,nq->n", random, effects[codes])
    design = at_fitted(state.encoding.spec, design, latent)
    errors = state.residual.precision(design).unwhiten(generator.standard_normal((1, design.n_rows)))[0]
    return np.asarray(latent + np.sqrt(state.residual.variance) * errors)
