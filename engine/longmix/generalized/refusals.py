"""Specs and rows that these models cannot honour."""

import numpy as np

from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.families.family import Family
from longmix.generalized.density import RowDensity
from longmix.likelihood.batched import subject_products
from longmix.schemas.spec import Spec

# Squared, as a share of the largest: far above rounding, and far below what one subject in a million contributes.
DEPENDENT = 1e-12


def completed(encoding: Encoding) -> Spec:
    """The spec with its defaults filled in."""
    spec, censored = encoding.spec, encoding.spec.family == "gaussian"
    model = "A model with censored values" if censored else f"A '{spec.family}' mixed model"
    for asked, field, advice in (
        (spec.method == "reml", "`method` 'reml'", "Use 'ml', which is its default"),
        (spec.df == "kenward_roger", "`df` 'kenward_roger'", "Leave `df` out, for tests from the normal distribution"),
        (spec.vcov in ("cr2", "cr3"), f"`vcov` '{spec.vcov}'", "Use 'model' or 'cr0'"),
        (
            spec.residual.correlation != "independent",
            f"`residual.correlation` '{spec.residual.correlation}'",
            "Describe the correlation with random effects" + ("" if censored else ", or use `method` 'gee'"),
        ),
        (spec.residual.variance is not None, "`residual.variance`", "Leave it out"),
        (
            bool(encoding.groups),
            f"random effects of {' or '.join(repr(group.name) for group in encoding.groups)} beside the subject's",
            "Make that a fixed effect",
        ),
    ):
        if asked:
            raise InputError("invalid_spec", f"{model} cannot have {field}. {advice}.")
    return spec.model_copy(update={"method": "ml", "vcov": spec.vcov or "model"})


def refuse_unusable_rows(encoding: Encoding, design: Design, family: Family) -> None:
    if design.censoring is not None and encoding.spec.family != "gaussian":
        raise InputError(
            "invalid_censoring",
            f"{np.count_nonzero(design.censoring)} values of '{encoding.response_name}' are censored, which the "
            f"'{encoding.spec.family}' family does not allow. Use `family` gaussian with a log or logit response.",
        )
    family.refuse_outside_support(design, encoding.response_name)


def refuse_unidentified(encoding: Encoding, design: Design, density: RowDensity) -> None:
    group, family = encoding.spec.subject, density.family
    if not density.n_effects:
        return
    if design.n_subjects == 1:
        raise InputError("not_identifiable", f"'{group}' has one level, so the variance between its levels is unknown.")
    # Only a Poisson row shows the variance of its own effect. Elsewhere that passes for dispersion, or for scale.
    if _variances_are_dependent(design, density, family.parameter is not None or family().link_variance() is not None):
        raise InputError(
            "not_identifiable",
            f"The data cannot identify the random effects of '{group}': its levels have too few rows, or an effect "
            f"takes too few values within them. Remove a random effect, and check that '{group}' is the participant.",
        )
    assert design.response is not None
    sides = family().open_side(design.response)
    if "Intercept" in encoding.random_names and (abs(density.rows.total(sides)) == design.sizes).all():
        raise InputError(
            "separation",
            f"Separation: the response '{encoding.response_name}' never changes within a level of '{group}', so the "
            "variance between them would be infinite. Fit one row for each, without random effects.",
        )


def _variances_are_dependent(design: Design, density: RowDensity, with_identity: bool) -> bool:
    """Whether the matrices Z E Z' of the entries of D, and perhaps the identity, are linearly dependent."""
    random, directions = density.rows.random, density.pattern.directions
    grams = subject_products(random, random, design.starts)
    fourth = np.tensordot(grams, grams, (2, 2))
    products = np.einsum("aij,bkl,jkli->ab", directions, directions, fourth)
    if with_identity:
        traces = np.einsum("aij,ij->a", directions, grams.sum(axis=2))
        products -= np.outer(traces, traces) / design.n_rows
    return bool(np.linalg.eigvalsh(products)[0] < DEPENDENT * np.einsum("ijji", fourth))
