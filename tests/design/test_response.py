import numpy as np
import pytest

from longmix.design.build import measured_design
from longmix.design.response import response_transformation
from tests.design.tables_for_design import prepared, refusal, table

VALUES = np.array([0.1, 0.35, 0.8])


def transformed(response):
    fit = prepared(table(y=VALUES.tolist(), base=[1, 2, 3], id="a a b"), f"{response} ~ 1", subject="id")
    return response_transformation(fit.encoding), fit.design.response


@pytest.mark.parametrize(
    "response",
    [
        "y",
        "log(y)",
        "log2(y)",
        "log10(y)",
        "log(y,3)",
        "log1p(y)",
        "sqrt(y)",
        "exp(y)",
        "logit(y)",
        "scale(log(y))",
        "center(y)",
        "I(1/y)",
        "I(-y)",
        "I(2^y)",
        "I(3-1-y+2)",
        "I(2*3/y/4)",
        "I(y^-0.5)",
        "log(y+0.5)/log(2)",
        "logit((y*9+0.5)/10)",
    ],
)
def test_inverse_and_jacobian(response):
    transformation, y = transformed(response)
    np.testing.assert_allclose(transformation.inverse(y), VALUES, rtol=1e-12)
    step = 1e-6
    slope = (transformation.forward(VALUES + step) - transformation.forward(VALUES - step)) / (2 * step)
    np.testing.assert_allclose(transformation.slope(y), slope, rtol=1e-7)
    assert transformation.log_jacobian(y) == pytest.approx(np.log(np.abs(slope)).sum(), abs=1e-7)


@pytest.mark.parametrize("response", ["within(y)", "log(y/base)", "I(y * (1 - y))", "I((y - 0.3)^2)", "I(1/(y - 0.3))"])
def test_some_responses_cannot_be_undone(response):
    assert transformed(response)[0] is None


@pytest.mark.parametrize(
    ("response", "factor"),
    [
        ("log(y)", 1),
        ("log2(y * 5)", np.log(2)),
        ("I(1000 + log(y)/1000)", 1000),
        ("log(y + 1)", None),
        ("log1p(y)", None),
        ("y", None),
    ],
)
def test_differences_are_ratios_only_for_a_plain_logarithm(response, factor):
    assert transformed(response)[0].log_factor == pytest.approx(factor)


def test_the_inverse_of_a_square_root_stays_monotone():
    assert transformed("sqrt(y)")[0].inverse(np.array([-2.0, 2.0])).tolist() == [0, 4]


def test_marked_cells_are_censored_at_their_transformed_limit():
    data = table(y="<0.5 2 >8 0.1")
    design = prepared(data, "log2(y) ~ 1").design
    assert (design.response[:3].tolist(), design.censoring.tolist()) == ([-1, 1, 3], [-1, 0, 1, 0])
    assert prepared(data, "I(1/y) ~ 1").design.censoring.tolist() == [1, 0, -1, 0]


def test_stated_limits_censor_what_lies_beyond_them():
    data = table(y="0 1 <0.5 <2 BLQ 3 9 9", top=[8] * 7 + [None])
    design = prepared(data, "sqrt(y)^2 ~ 1", censoring={"lower_limit": 1, "upper_limit": "top"}).design
    np.testing.assert_allclose(design.response, [1, 1, 1, 2, 1, 3, 8, 9])
    assert design.censoring.tolist() == [-1, 0, -1, -1, -1, 0, 1, 0]


def test_no_censored_row_means_no_censoring():
    assert prepared(table(y=[1, 2]), "y ~ 1", censoring={"lower_limit": 1}).design.censoring is None


@pytest.mark.parametrize(
    ("y", "formula", "spec", "code", "words"),
    [
        ("1 BLQ 2", "y ~ 1", {}, "missing_limit", "row 1"),
        ("1 <1 2", "x ~ y", {}, "censored_value", "'<1'"),
        ("1 <1 2", "I(y * y) ~ 1", {}, "invalid_censoring", "plain function"),
        ("1 <0 2", "log(y) ~ 1", {}, "outside_domain", "'<0'"),
        ("<1 <2 <1", "y ~ 1", {}, "all_censored", "'y'"),
        ("1 2 3", "y ~ 1", {"censoring": {"lower_limit": 2, "upper_limit": 1}}, "invalid_censoring", "not below"),
        ("a b c", "y ~ 1", {"family": "binomial"}, "invalid_response", "'a', 'b', 'c'"),
        ("a a a", "y ~ 1", {"family": "binomial"}, "constant_response", "'a'"),
    ],
)
def test_refusals(y, formula, spec, code, words):
    with refusal(code, words):
        prepared(table(y=y, x=[1, 2, 3]), formula, **spec)


@pytest.mark.parametrize(
    ("y", "factors", "expected"),
    [("yes no yes", {}, [1, 0, 1]), ("yes no yes", {"y": ["yes"]}, [0, 1, 0]), ([True, False, True], {}, [1, 0, 1])],
)
def test_a_binary_response_is_coded_alike_in_a_fit_and_a_history(y, factors, expected):
    data = table(y=y)
    fit = prepared(data, "y ~ 1", family="binomial", factors=factors)
    assert fit.design.response.tolist() == expected
    assert measured_design(fit.encoding, data.take([0])).response.tolist() == expected[:1]
