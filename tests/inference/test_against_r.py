"""Tests, marginal means and slopes against lmerTest, pbkrtest, mmrm, emmeans and mvtnorm."""

import pytest

import longmix
from tests.inference.trial import REFERENCE, TRIAL, reloaded

# pbkrtest takes the covariance of the variance parameters from the expected information; we, like SAS and mmrm, from
# the observed. glmmTMB's Hessian is a finite difference, and its optimum less exact.
TOLERANCES = {"anova_kenward_roger_expected_information": 0.03, "means_rate_ratios": 1e-3, "means_odds_ratios": 1e-3}


@pytest.mark.parametrize("name", REFERENCE["cases"])
def test_agrees_with_r(name):
    case, tolerance = REFERENCE["cases"][name], TOLERANCES.get(name, 1e-4)
    model = reloaded(longmix.fit(TRIAL, case["spec"]))
    reply = getattr(model, case["question"])(**case["request"]).model_dump()
    if (joint := reply.get("joint")) and joint["method"] == "hotelling":
        # mmrm does not scale a sandwich's F, so only the Wald statistic behind it is comparable.
        wald = joint["statistic"] * (1 + (joint["numerator_df"] - 1) / joint["denominator_df"])
        assert wald == pytest.approx(case["expect"]["joint"]["statistic"], rel=tolerance)
        case = case | {"expect": {"contrasts": case["expect"]["contrasts"]}}
    for table, expected in case["expect"].items():
        pairs = zip(expected, reply[table], strict=True) if isinstance(expected, list) else [(expected, reply[table])]
        for wanted, found in pairs:
            for field, value in wanted.items():
                expected_value = pytest.approx(value, rel=tolerance) if isinstance(value, float | int) else value
                assert found[field] == expected_value, field
