"""Fitting a mixed model to a non-Gaussian or censored response."""

from longmix.design.learn import Prepared
from longmix.families.catalogue import FAMILIES
from longmix.fitted.coefficients import Coefficients
from longmix.fitted.state import Progress
from longmix.fitted.summarise import Findings, effects_at, random_effects, summarise
from longmix.fitted.within_between import within_between_tests
from longmix.generalized import components
from longmix.generalized.estimate import Estimate, estimate
from longmix.generalized.refusals import completed, refuse_unusable_rows
from longmix.generalized.separation import refuse_separation
from longmix.generalized.state import GeneralizedState
from longmix.linear.exposure_checks import random_slope_notices
from longmix.schemas.spec import Spec


def fit(prepared: Prepared, progress: Progress) -> GeneralizedState:
    encoding, design = prepared.encoding, prepared.design
    spec, family, names = completed(encoding), FAMILIES[encoding.spec.family](), encoding.fixed_names
    refuse_unusable_rows(encoding, design, family)
    refuse_separation(encoding, design, family)
    found = estimate(encoding, design, family, progress)
    coefficients = Coefficients(
        names=names,
        estimate=found.coefficients,
        root=found.root,
        null_space=found.basis.null_space,
        aliased=found.basis.aliased,
    )
    return GeneralizedState(
        encoding=encoding,
        coefficients=coefficients,
        summary=summarise(_findings(prepared, spec, found, coefficients), coefficients, prepared),
        random_factor=found.random_factor,
        random_deviations=found.random_deviations,
        dispersion=found.family.dispersion,
        dispersion_deviations=found.dispersion_deviations,
    )


def _findings(prepared: Prepared, spec: Spec, found: Estimate, coefficients: Coefficients) -> Findings:
    encoding, design, level = prepared.encoding, prepared.design, spec.level
    effects, covariance = [], found.random_factor @ found.random_factor.T
    if names := encoding.random_names:
        effects = [
            random_effects(str(spec.subject), names, design.n_subjects, covariance, found.random_deviations, level)
        ]
    return Findings(
        spec=spec,
        description=components.describe(encoding, design, found, str(spec.vcov)),
        verdict=components.verdict(encoding, found),
        df_method="normal",
        fixed_effects=effects_at(coefficients, coefficients.kept, level),
        residual=components.residual_document(found, level),
        random_effects=effects,
        icc=components.icc(encoding, found, level),
        log_likelihood=found.maximum.at.log_likelihood,
        n_parameters=len(found.maximum.at.parameters),
        within_between=within_between_tests(encoding, coefficients, level),
        warnings=[*components.warnings(encoding, found), *random_slope_notices(encoding, design)],
    )
