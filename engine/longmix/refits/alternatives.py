"""The mixed model beside fixed effects, GEE and naive least squares, for the same terms and rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np

from longmix.arguments import Data, as_request, as_table
from longmix.design.encoding import Encoding
from longmix.design.learn import Prepared, prepare
from longmix.design.roles import resolve_roles
from longmix.errors import InputError
from longmix.fitted.summarise import NOT_CONVERGED
from longmix.formula.syntax import name_text
from longmix.gee.naive import naive_effects
from longmix.kinds import fit_prepared
from longmix.schemas.alternatives import AlternativeMethod, Alternatives, AlternativeTerm, MethodName
from longmix.schemas.base import Notice
from longmix.schemas.spec import ResidualSpec, Spec
from longmix.schemas.summary import FixedEffect

ESTIMATES: dict[MethodName, str] = {
    "mixed": "The effect for a given subject, from changes within subjects and differences between them together. "
    "It assumes that subjects' own effects are unrelated to the covariates, and allows dropout to depend on earlier "
    "measurements.",
    "fixed_effects": "The effect of a change within a subject, from those changes alone. Nothing that is constant in "
    "a subject can confound it, and nothing that is constant has an estimate.",
    "gee": "The effect on the mean over subjects. Its standard errors hold whatever the true correlation, but it "
    "assumes that dropout is unrelated to the response. Under a logit link it is nearer zero than the mixed model's.",
    "least_squares": "The association across all rows, as if each came from a different subject (with a link, by a "
    "generalised linear model). Its standard errors ignore the repeats and are wrong: it is here only for comparison.",
}


class _Outcome(NamedTuple):
    method: AlternativeMethod
    effects: list[FixedEffect]


def _with_participant_effects(spec: Spec) -> Spec:
    """A spec that only names its subject, as one for GEE may, gets a random intercept."""
    roles = resolve_roles(spec)
    if roles.spec.subject is None:
        raise InputError("missing_subject", "The methods differ in how they treat participants. Set `subject`.")
    models_repeats = spec.residual.correlation != "independent" and spec.method not in ("gee", "fixed_effects")
    if roles.formula.random or models_repeats or (spec.exposure_response and spec.exposure_response.random):
        return spec
    return spec.model_copy(update={"formula": f"{spec.formula} + (1 | {name_text(roles.spec.subject)})"})


def _changes(spec: Spec, method: MethodName) -> dict[str, Any]:
    """What each method alters in the spec. A method that the spec itself names keeps it whole."""
    if spec.method == method or (method == "mixed" and spec.method in (None, "reml", "ml")):
        return {}
    changes: dict[str, Any] = {"residual": ResidualSpec(), "df": "satterthwaite", "quadrature_points": None}
    if method == "mixed":
        return changes | {"method": None, "vcov": None}
    if method == "gee":
        own = spec.residual.correlation
        changes["residual"] = ResidualSpec(correlation="compound_symmetry" if own == "independent" else own)
    sandwich = None if spec.vcov == "model" else spec.vcov
    return changes | {"method": None if method == "least_squares" else method, "vcov": sandwich}


def _for_method(prepared: Prepared, method: MethodName) -> Prepared:
    """The design is shared, which keeps the rows, knots and centres the same."""
    encoding = prepared.encoding
    fields = {name: getattr(encoding, name) for name in Encoding.model_fields}
    fields["spec"] = encoding.spec.model_copy(update=_changes(encoding.spec, method))
    return replace(prepared, encoding=Encoding(**fields), warnings=[])


def _fit(prepared: Prepared, method: MethodName) -> _Outcome:
    entry = AlternativeMethod(method=method, estimates=ESTIMATES[method])
    try:
        if method == "least_squares":
            effects, converged = naive_effects(prepared)
            found = {"converged": converged, "warnings": [] if converged else [NOT_CONVERGED]}
        else:
            summary = fit_prepared(prepared).summary
            effects = summary.fixed_effects
            found = {"spec": summary.spec, "converged": summary.converged, "warnings": summary.warnings}
    except InputError as error:
        effects, found = [], {"error": Notice(code=error.code, message=error.detail)}
    except np.linalg.LinAlgError:
        effects, found = [], {"error": Notice(code="numerical_failure", message="These rows cannot be fitted so.")}
    return _Outcome(entry.model_copy(update=found), effects)


def alternatives(data: Data, spec: Spec | Mapping[str, Any] | None = None, **fields: Any) -> Alternatives:
    """Fit one spec by four methods. A method that fails reports its error, and the others still answer."""
    prepared = prepare(as_table(data), _with_participant_effects(as_request(Spec, spec, fields)))
    outcomes = [_fit(_for_method(prepared, method), method) for method in get_args(MethodName)]
    terms: dict[str, dict[str, Any]] = {name: {} for name in prepared.encoding.fixed_names}
    for entry, effects in outcomes:
        for effect in effects:
            terms.setdefault(effect.term, {})[entry.method] = effect.model_dump(exclude={"term"})
    return Alternatives(
        n_observations=prepared.design.n_rows,
        n_subjects=prepared.design.n_subjects,
        dropped=prepared.dropped,
        warnings=prepared.warnings,
        terms=[AlternativeTerm(term=name, **found) for name, found in terms.items() if found],
        methods=[outcome.method for outcome in outcomes],
    )
