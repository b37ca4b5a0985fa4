"""Type III tests of the formula's terms."""

from longmix.errors import InputError, listing
from longmix.fitted.record import Fitted
from longmix.hypotheses.combinations import is_declared, warnings_about
from longmix.hypotheses.joint import TOO_FEW_CLUSTERS, joint_test
from longmix.hypotheses.type_three import type_three_hypotheses
from longmix.schemas.base import Notice
from longmix.schemas.inference import Anova, TermTest


def anova(fitted: Fitted) -> Anova:
    state = fitted.state
    if is_declared(state):
        raise InputError("not_applicable", "This model was declared from known parameters, so it has nothing to test.")
    tests = [
        TermTest(term=term.label, **dict(joint_test(state.coefficients, weights, state.summary.df_method)))
        for term, weights in type_three_hypotheses(state.encoding, state.coefficients.null_space)
    ]
    warnings = warnings_about(state)
    if untested := [test.term for test in tests if not test.numerator_df]:
        message = f"The data cannot separate {listing(untested)} from the rest of the model, so there is no test."
        warnings.append(Notice(code="not_estimable", message=message))
    if any(test.numerator_df and test.statistic is None for test in tests):
        warnings.append(TOO_FEW_CLUSTERS)
    if state.summary.aliased:
        message = (
            f"The data cannot estimate {listing(state.summary.aliased)}. Each test covers only the estimable part of "
            "its term, so where a combination of levels has no rows, a main effect is not a test of marginal means."
        )
        warnings.append(Notice(code="aliased_columns", message=message))
    return Anova(terms=tests, warnings=warnings)
