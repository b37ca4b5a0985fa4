import numpy as np
import pandas as pd
import pytest

from longmix.design import matrix
from longmix.design.learn import check_columns
from longmix.schemas.spec import Spec
from longmix.tables.table import Table
from tests.design.tables_for_design import in_table_order, prepared, refusal, table

STUDY = table(
    id="b a b a c c a",
    t=[0, 0, 1, 1, 0, 1, 2],
    x=[1, 2, 3, None, 5, 9, 4],
    arm="B A B A C C A",
    y=[1, 2, 3, 4, None, 6, 8],
)


def test_rows_are_grouped_by_subject_and_dropped_rows_counted_once():
    fit = prepared(STUDY, "y ~ x + (t | id)")
    design = fit.design
    assert list(design.subjects) == ["b", "a", "c"]
    assert (design.starts.tolist(), design.rows.tolist()) == ([0, 2, 4, 5], [0, 2, 1, 6, 5])
    assert design.response.tolist() == [1, 3, 2, 8, 6]
    assert design.random.tolist() == [[1, 0], [1, 1], [1, 0], [1, 2], [1, 1]]
    assert design.fixed.flags.f_contiguous and design.random.flags.f_contiguous
    assert fit.dropped == {"missing y": 1, "missing x": 1}
    assert fit.encoding.spec.subject == "id"


def test_terms_and_covariates_describe_the_columns():
    encoding = prepared(STUDY, "y ~ log(x) * arm + (1 | id)").encoding
    term = encoding.terms[-1]
    assert (term.label, term.variables, term.columns) == ("log(x):arm", ("log(x)", "arm"), ("x", "arm"))
    assert [encoding.fixed_names[i] for i in term.positions] == ["log(x):arm[B]", "log(x):arm[C]"]
    x = encoding.covariates["x"]
    assert (x.minimum, x.maximum, x.mean) == (1, 9, 3.8)
    assert encoding.covariates["arm"].levels == ["A", "B", "C"]


def test_where_comes_first_and_rows_keep_their_numbers():
    fit = prepared(STUDY, "y ~ arm + (1 | id)", where={"arm": ["A", "B"], "t": {"max": 1}})
    assert sorted(fit.design.rows) == fit.source_rows.tolist() == [0, 1, 2, 3]
    assert fit.dropped == {"excluded by where": 3}
    assert fit.encoding.fixed_names == ("Intercept", "arm[B]")
    with refusal("outside_domain", "log(t)", "row 4", "'t' is '0'"):
        prepared(STUDY, "x ~ log(t)", where={"arm": ["C"]})


def test_a_misspelt_filter_is_noticed():
    with refusal("no_rows", "Did you mean 'A'?"):
        prepared(STUDY, "y ~ t", where={"arm": ["a"]})
    assert [w.code for w in prepared(STUDY, "y ~ t", where={"arm": ["a", "B"]}).warnings] == ["unmatched_filter"]


@pytest.mark.parametrize("values", ["1 2 3 4", "1 2 clear 4"])
def test_pooled_analytes_are_refused_until_where_picks_one(values):
    data = table(PARAMCD="ALT ALT AST AST", AVAL=values)
    with refusal("pooled_analytes", "PARAMCD"):
        prepared(data, "AVAL ~ 1")
    assert prepared(data, "AVAL ~ 1", where={"PARAMCD": ["ALT"]}).design.n_rows == 2


def test_measurements_among_another_analytes_words_stay_numbers():
    data = table(test=["n"] * 25 + ["w"] * 90, x=[*range(25), *(f"word {i}" for i in range(90))], y=range(115))
    assert prepared(data, "y ~ x", where={"test": ["n"]}).encoding.fixed_names == ("Intercept", "x")


@pytest.mark.parametrize(
    ("factors", "names"),
    [
        ({"arm": ["C", "B", "A"]}, ("arm[B]", "arm[A]")),
        ({"arm": ["B"]}, ("arm[A]", "arm[C]")),
        ({"arm": ["B", "D", "C", "A"]}, ("arm[C]", "arm[A]")),
        ({"t": ["2.0", 0]}, ("t[0]", "t[1]")),
    ],
)
def test_factors_order_levels_and_lose_no_rows(factors, names):
    fit = prepared(STUDY, f"y ~ {next(iter(factors))}", factors=factors)
    assert fit.encoding.fixed_names[1:] == names
    assert fit.design.n_rows == 6


def test_a_reference_level_is_never_replaced_in_silence():
    with refusal("unknown_level", "Did you mean 'B'?"):
        prepared(STUDY, "y ~ arm", factors={"arm": ["b"]})
    fit = prepared(STUDY, "y ~ arm", factors={"arm": ["C", "B", "A"]}, where={"arm": ["A", "B"]})
    assert [warning.code for warning in fit.warnings] == ["reference_level_unused"]


def test_a_pandas_categorical_keeps_its_order():
    frame = pd.DataFrame({"y": [1, 2, 4], "dose": pd.Categorical([1, 5, 1], categories=[9, 5, 1])})
    assert prepared(Table.from_frame(frame), "y ~ dose").encoding.fixed_names == ("Intercept", "dose[1]")


def test_na_is_a_level_if_listed_and_otherwise_missing_with_a_warning():
    data = table(zone="N NA S N", y=[1, 2, 3, 5])
    assert prepared(data, "y ~ zone", factors={"zone": ["N", "NA", "S"]}).design.n_rows == 4
    assert [warning.code for warning in prepared(data, "y ~ zone").warnings] == ["na_is_missing"]


@pytest.mark.parametrize(
    ("formula", "spec", "code", "words"),
    [
        ("y ~ arm", {"where": {"arm": ["A"]}}, "single_level", "'arm'"),
        ("t ~ x", {"where": {"t": [1]}}, "constant_response", "'t'"),
        ("y ~ x", {"where": {"t": [1], "id": ["a"]}}, "no_rows", "missing x: 1"),
        ("y ~ I(1/log(t))", {}, "outside_domain", "log(t) is not defined in row 0"),
        ("y ~ I(x/t)", {}, "outside_domain", "'t' is '0'"),
        ("y ~ ns(log(t), 1)", {}, "outside_domain", "log(t)"),
        ("y ~ lag(log(t)) + (1 | id)", {"time": "t"}, "outside_domain", "row 0"),
        ("y ~ I(x * 1e200):I(t * 1e200)", {}, "outside_domain", "too large"),
        ("y ~ log(arm)", {}, "not_a_number", "'arm'"),
        ("y ~ log(factor(t))", {}, "invalid_formula", "categorical"),
        ("y ~ poly(t, 3)", {}, "too_few_values", "lower degree"),
        ("y ~ ns(x, knots = 20)", {}, "invalid_knots", "between 1 and 9"),
        ("y ~ bs(x, 2)", {}, "invalid_formula", "at least 3"),
        ("y ~ (1 | id) + (t | id)", {}, "repeated_effect", "'Intercept'"),
        ("y ~ arm", {"factors": {"arm": ["A", "A"]}}, "invalid_levels", "each once"),
    ],
)
def test_refusals(formula, spec, code, words):
    with refusal(code, words):
        prepared(STUDY, formula, **spec)


def test_a_value_outside_a_domain_is_harmless_in_a_dropped_row():
    assert prepared(table(x=[0, 1, 2], y=[None, 1, 2]), "y ~ scale(log(x))").design.n_rows == 2


def test_designs_past_a_limit_are_refused(monkeypatch):
    wide = table(a=range(100), b=range(100), y=range(100))
    with refusal("design_too_large", "factor(a):factor(b)", "10,000"):
        prepared(wide, "y ~ factor(a):factor(b)")
    monkeypatch.setattr(matrix, "MAX_CELLS", 1000)
    for right in ("factor(a)", "ns(a, 20)"):
        with refusal("design_too_large", "100 rows"):
            prepared(wide, f"y ~ {right}")


@pytest.mark.parametrize(
    ("formula", "spec", "code", "words"),
    [
        ("y ~ Arm", {}, "unknown_column", "Did you mean 'arm'?"),
        ("y ~ t", {"factors": {"arms": ["A"]}}, "unknown_column", "`factors`"),
        ("y ~ (1 | id) + (1 | arm)", {}, "missing_subject", "'id', 'arm'"),
        ("y ~ within(x)", {}, "missing_subject", "within(x)"),
        ("y ~ t", {"method": "gee"}, "missing_subject", "gee"),
        ("y ~ lag(x) + (1 | id)", {}, "missing_time", "lag()"),
        ("y ~ (1 | id)", {"residual": {"correlation": "car1"}}, "missing_time", "car1"),
        ("y ~ (1 | id)", {"residual": {"correlation": "ar1"}}, "missing_visit", "ar1"),
    ],
)
def test_a_spec_is_checked_against_column_names_alone(formula, spec, code, words):
    with refusal(code, words):
        check_columns(STUDY.names, Spec(formula=formula, **spec))


def test_without_a_subject_each_row_is_its_own():
    design = prepared(STUDY, "y ~ t + offset(t) + offset(I(2 * t))").design
    assert list(design.subjects) == ["0", "1", "2", "3", "5", "6"]
    assert design.random.shape == (6, 0)
    assert design.offset.tolist() == [0, 0, 3, 3, 3, 6]


@pytest.mark.parametrize("right", ["(1 | site/id)", "(1 | site) + (1 | id:site)"])
def test_ids_that_repeat_across_sites_are_different_subjects(right):
    fit = prepared(table(site="n n s s s", id="1 2 1 1 2", y=range(5)), f"y ~ {right}")
    assert fit.design.sizes.tolist() == [1, 1, 2, 1]
    assert fit.encoding.random_names == ("Intercept",)
    assert [(group.name, group.levels, group.holds_subjects) for group in fit.encoding.groups] == [
        ("site", ["n", "s"], True)
    ]
    assert fit.design.groups[0].codes.tolist() == [0, 0, 1, 1, 1]


def test_ids_that_do_not_repeat_need_no_site():
    fit = prepared(table(site="n n s s", id="1 2 3 3", y=range(4)), "y ~ (1 | site/id)")
    assert (list(fit.design.subjects), fit.encoding.random_names) == (["1", "2", "3"], ("Intercept",))


def test_units_within_a_named_subject_are_a_further_group():
    fit = prepared(table(id="1 1 2 2", eye="l r l r", y=range(4)), "y ~ (1 | id/eye)", subject="id")
    assert list(fit.design.subjects) == ["1", "2"]
    assert fit.encoding.groups[0].levels == ["1:l", "1:r", "2:l", "2:r"]


def test_within_and_between_use_the_rows_used_and_weigh_subjects_equally():
    design = prepared(STUDY, "y ~ 0 + within(x) + between(x) + (1 | id)").design
    np.testing.assert_allclose(design.fixed[:, 0], [-1, 1, -1, 1, 0])
    np.testing.assert_allclose(design.fixed[:, 1], np.array([2, 2, 3, 3, 9]) - 14 / 3)


def test_within_and_between_give_exact_zeros_where_nothing_varies():
    data = table(id="a a a b b b", x=[0.1] * 3 + [0.7] * 3, t=[0.1, 0.2, 0.7, 0.7, 0.1, 0.2], y=range(6))
    assert not prepared(data, "y ~ 0 + within(x) + between(t) + (1 | id)").design.fixed.any()


def test_lags_are_taken_before_rows_are_dropped():
    fit = prepared(STUDY, "y ~ 0 + lag(x) + (1 | id)", time="t")
    assert sorted(fit.design.rows) == [2, 3, 5]
    assert in_table_order(fit.design, fit.design.fixed[:, 0]) == [1, 2, 5]
    assert fit.dropped == {"missing y": 1, "missing lag(x)": 3}


def test_a_factor_can_be_lagged():
    data = table(id="a a a b b b", t=[2, 1, 0, 0, 1, 2], drug="C B A B A C", y=range(6))
    fit = prepared(data, "y ~ lag(drug) + (1 | id)", time="t")
    assert fit.encoding.fixed_names == ("Intercept", "lag(drug)[B]")
    assert in_table_order(fit.design, fit.design.fixed[:, 1]) == [1, 0, 1, 0]


def test_tied_times_are_refused_where_order_matters_and_otherwise_counted():
    data = table(id="a b a b a", t=[1, 0, 0, 1, 1], y=range(5))
    with refusal("tied_times", "Subject 'a'", "rows 0 and 4"):
        prepared(data, "y ~ (1 | id)", time="t", residual={"correlation": "car1"})
    with refusal("tied_times", "lag()"):
        prepared(data, "y ~ lag(y) + (1 | id)", time="t")
    (warning,) = prepared(data, "y ~ (1 | id)", time="t").warnings
    assert warning.code == "repeated_rows" and warning.message.startswith("1 row repeats")


def test_a_missing_time_drops_a_row_only_if_the_likelihood_needs_it():
    assert prepared(STUDY, "y ~ (1 | id)", time="x").design.n_rows == 6
    assert prepared(STUDY, "y ~ (1 | id)", time="x", residual={"correlation": "car1"}).design.n_rows == 5


DATED = table(
    id="a a a b b",
    day="2020-01-15 2020-01-01 2020-01-29 2021-03-01 2021-03-08T12:00",
    start="2019-12-25 2019-12-25 2019-12-25 2021-03-01 2021-03-01",
    y=[1, None, 3, 4, 5],
)


@pytest.mark.parametrize(
    ("right", "dates", "expected"),
    [
        ("day", {}, [14, 28, 0, 7.5]),
        ("day", {"unit": "weeks", "baseline": "start"}, [3, 5, 0, 7.5 / 7]),
        ("I(day - start)", {}, [21, 35, 0, 7.5]),
    ],
)
def test_dates_are_elapsed_time(right, dates, expected):
    np.testing.assert_allclose(prepared(DATED, f"y ~ {right} + (1 | id)", dates=dates).design.fixed[:, 1], expected)


def test_a_range_of_dates_includes_all_of_its_last_day():
    fit = prepared(DATED, "y ~ (1 | id)", where={"day": {"min": "2020-01-29", "max": "2021-03-08"}})
    assert fit.design.rows.tolist() == [2, 3, 4]


def test_variance_covariates():
    def design(form, of):
        return prepared(STUDY, "y ~ (1 | id)", residual={"variance": {"form": form, "of": of}}).design

    assert design("per_level", "arm").variance_covariate.tolist() == [1, 1, 0, 0, 0, 2]
    assert design("power", "x").variance_covariate.tolist() == [1, 3, 2, 4, 9]
    assert design("power", "fitted").variance_covariate is None
