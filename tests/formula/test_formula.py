import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longmix.errors import InputError
from longmix.formula.model import parse_formula


def labels(text):
    return [term.label for term in parse_formula(text).fixed.terms]


def random_terms(text):
    return [
        (":".join(term.grouping), ["1"] * term.effects.intercept + [effect.label for effect in term.effects.terms])
        for term in parse_formula(text).random
    ]


@pytest.mark.parametrize(
    ("written", "spelt"),
    [
        ("ns( age,3 )", "ns(age, 3)"),
        ("ns(x=age,df=3L)", "ns(age, df = 3)"),
        ("I(t ** 2)", "I(t^2)"),
        ("I(a/2+b*-1.50)", "I(a/2 + b * -1.5)"),
        ("poly(t,2,raw=T)", "poly(t, 2, raw = TRUE)"),
        ("bs(t,knots=c(-1,.5))", "bs(t, knots = c(-1, 0.5))"),
        ("`age`", "age"),
        ("log(`CRP (mg/L)`)", "log(`CRP (mg/L)`)"),
        ("größe.cm", "größe.cm"),
        ("Intercept", "`Intercept`"),
        ("log", "log"),
    ],
)
def test_a_variable_has_one_spelling(written, spelt):
    assert labels(f"y ~ {written} + {spelt}") == [spelt]


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("(t | id)", [("id", ["1", "t"])]),
        ("((t || id))", [("id", ["1"]), ("id", ["t"])]),
        ("(1 | id) + (0 + t | id) - 1", [("id", ["1"]), ("id", ["t"])]),
        ("(1 | a/b/c)", [("a", ["1"]), ("a:b", ["1"]), ("a:b:c", ["1"])]),
        ("(1 | a:b) + (t - 1 | b:a)", [("a:b", ["1"]), ("a:b", ["t"])]),
        ("(1 | factor(id))", [("id", ["1"])]),
    ],
)
def test_random_terms(right, expected):
    assert random_terms(f"y ~ {right}") == expected


def test_offsets_are_not_terms():
    fixed = parse_formula("y ~ offset(log(n)) + t").fixed
    assert [offset.text for offset in fixed.offsets] == ["offset(log(n))"]
    assert [term.label for term in fixed.terms] == ["t"]


@pytest.mark.parametrize(
    ("before", "from_fault", "words"),
    [
        ("", "~ t", "response is missing"),
        ("y", "", "expected '~'"),
        ("y ~ t ", "age", "found 'age'"),
        ("y ~ t + ", "", "the formula ends"),
        ("y ~ (t | id", "", "expected ')'"),
        ("y ~ t ", "~ u", "found '~'"),
        ("y ~ ", "eval(t)", "no function 'eval'"),
        ("y ~ ", "np.log(t)", "no function 'np.log'"),
        ("y ~ t", "; quit()", "';'"),
        ("y ~ I(t ", "> 2)", "no comparisons"),
        ("y ~ ", "`t", "closing backtick"),
        ("y ~ ", ".", "Name each column"),
        ("y ~ t + ", "2", "use I()"),
        ("y ~ t * ", "1", "a column on each side"),
        ("y ~ t^", "0.5", "I(t^0.5)"),
        ("y ~ ", "t + 1 | id", "own parentheses"),
        ("y ~ t * (", "1 | id)", "own parentheses"),
        ("y ~ (", "0 | id)", "no effects"),
        ("y ~ (1 | ", "a + b)", "not a grouping"),
        ("y ~ (1 | a | ", "b)", "one bar"),
        ("y ~ (", "offset(t) | id)", "cannot be a random effect"),
        ("y ~ t:", "offset(n)", "on its own"),
        ("y ~ ns(t, ", "knot = 3)", "Did you mean 'knots'?"),
        ("y ~ ns(t, ", "2.5)", "whole number"),
        ("y ~ ns(t, ", "k)", "expected a number"),
        ("y ~ lag(t, k = 1, ", "k = 2)", "given twice"),
        ("y ~ log(t, 2, ", "3)", "too many arguments"),
        ("y ~ log(t, ", "base = 1)", "other than 1"),
        ("y ~ log(", "ns(t, 3))", "cannot be used inside"),
        ("y ~ I(", "a:b)", "not arithmetic"),
        ("y ~ ", "log(2)", "uses no column"),
        ("y ~ I(t * ", "1e999)", "too large"),
        ("", "poly(y, 2) ~ t", "cannot be the response"),
        ("y ~ t + ", "y", "also be a predictor"),
    ],
)
def test_a_fault_is_named_and_placed(before, from_fault, words):
    with pytest.raises(InputError) as caught:
        parse_formula(before + from_fault)
    assert words in caught.value.detail
    assert caught.value.position == len(before)


@pytest.mark.parametrize(
    "right",
    [
        "(" * 3000 + "t" + ")" * 3000,
        "-" * 3000 + "t",
        "I(t" + "^t" * 3000 + ")",
        "*".join(f"x{i}" for i in range(60)),
        "(" + "+".join(f"x{i}" for i in range(900)) + ")^900",
        "(" + "*".join(f"x{i}" for i in range(9)) + ")^9",
        "+".join(f"(1 | g{i})" for i in range(60)),
        ":".join(f"x{i}" for i in range(13)),
        "(1 | " + "/".join(f"x{i}" for i in range(13)) + ")",
    ],
    ids=range(9),
)
def test_a_formula_past_a_limit_is_refused(right):
    with pytest.raises(InputError) as caught:
        parse_formula(f"y ~ {right}")
    assert caught.value.code == "formula_too_large"


def test_a_long_sum_is_within_the_limits():
    assert len(labels("y ~ " + " + ".join(f"x{i}" for i in range(1000)))) == 1000


PIECES = [*"yxc01~+-*/:^|(),=` ", "2.5", "TRUE", "df", "knots", "||", "log(", "ns(", "I(", "lag(", "offset(", "c("]


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.text(max_size=20) | st.lists(st.sampled_from(PIECES), max_size=12).map(lambda text: "y ~ " + "".join(text)))
def test_any_text_parses_or_is_refused_with_a_position(text):
    try:
        parsed = labels(text)
    except InputError as error:
        assert 0 <= error.position <= len(text)
    else:
        assert len(set(parsed)) == len(parsed)
