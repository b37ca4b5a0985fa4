import numpy as np
import pytest

import longmix
from longmix.design.learn import prepare
from longmix.gee.naive import naive_effects
from longmix.tables.table import Table


def estimates(reply, method, field="estimate"):
    return {row.term: getattr(own, field) for row in reply.terms if (own := getattr(row, method))}


def errors(reply):
    return {entry.method: entry.error.code for entry in reply.methods if entry.error}


@pytest.mark.parametrize(
    "spec",
    [
        {"formula": "gaussian ~ x + arm + (visit | id)", "df": "kenward_roger"},
        {"formula": "gaussian ~ x + arm", "subject": "id"},
        {"formula": "gaussian ~ x + arm", "subject": "id", "visit": "visit", "residual": {"correlation": "toeplitz"}},
        {"formula": "gaussian ~ x + arm", "subject": "id", "method": "fixed_effects", "vcov": "model"},
        {
            "formula": "gaussian ~ x + arm",
            "subject": "id",
            "method": "gee",
            "time": "visit",
            "residual": {"correlation": "car1"},
        },
    ],
)
def test_each_column_is_the_fit_of_its_own_spec(frame, spec):
    reply = longmix.alternatives(frame, spec)
    assert [entry.method for entry in reply.methods] == ["mixed", "fixed_effects", "gee", "least_squares"]
    assert [entry.spec.method for entry in reply.methods[:3]] == ["reml", "fixed_effects", "gee"]
    assert list(estimates(reply, "fixed_effects")) == ["x"]
    for entry in reply.methods[:3]:
        alone = longmix.fit(frame, entry.spec).summary().fixed_effects
        assert estimates(reply, entry.method, "p_value") == pytest.approx({own.term: own.p_value for own in alone})


def test_a_spec_without_random_terms_gets_a_random_intercept(frame):
    reply = longmix.alternatives(
        frame.rename(columns={"id": "patient no"}), formula="gaussian ~ x", subject="patient no"
    )
    assert reply.methods[0].spec.formula == "gaussian ~ x + (1 | `patient no`)"


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma", "beta"])
def test_the_naive_column_agrees_with_glm(frame, reference, family):
    expected = reference["naive"][family]
    spec = longmix.Spec(formula=expected["formula"], family=family, subject="id")
    effects, converged = naive_effects(prepare(Table.from_frame(frame), spec))
    assert converged
    for field in ("estimate", "std_error"):
        assert [getattr(effect, field) for effect in effects] == pytest.approx(expected[field], rel=1e-6)


def test_every_method_uses_the_rows_of_the_mixed_model(frame):
    frame["hours"] = frame.visit.where(frame.index % 7 > 0)
    fields = {"time": "hours", "residual": {"correlation": "car1"}}
    reply, complete = longmix.alternatives(frame, formula="gaussian ~ x + (1 | id)", **fields), frame.dropna()
    assert reply.n_observations == len(complete)
    assert estimates(reply, "least_squares")["x"] == pytest.approx(np.polyfit(complete.x, complete.gaussian, 1)[0])


def test_one_failure_does_not_lose_the_others(frame):
    reply = longmix.alternatives(frame, formula="gaussian ~ arm + (arm | id)")
    assert errors(reply) == {"mixed": "not_identifiable", "fixed_effects": "not_identifiable"}
    assert list(estimates(reply, "gee")) == list(estimates(reply, "least_squares")) == ["Intercept", "arm[B]"]


def test_a_binary_response_has_no_within_estimate_and_a_smaller_marginal_one(frame):
    reply = longmix.alternatives(frame, formula="binomial ~ x + (1 | id)", family="binomial", quadrature_points=9)
    assert errors(reply) == {"fixed_effects": "invalid_spec"}
    assert 0 < estimates(reply, "gee")["x"] < estimates(reply, "mixed")["x"]


def test_only_the_mixed_model_fits_censored_values(frame):
    reply = longmix.alternatives(frame, formula="gaussian ~ x + (1 | id)", censoring={"lower_limit": 0})
    assert errors(reply) == dict.fromkeys(["fixed_effects", "gee", "least_squares"], "invalid_spec")
    assert list(estimates(reply, "mixed")) == ["Intercept", "x"]


def test_participants_must_be_named(frame):
    with pytest.raises(longmix.InputError, match="subject"):
        longmix.alternatives(frame, formula="gaussian ~ x")
