"""Slips in a table or a spec that would otherwise change a fit in silence."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from longmix.design.build import new_design
from longmix.formula.model import parse_formula
from longmix.tables.lookalikes import FEW_IDS
from longmix.tables.pooling import pooling_columns
from longmix.tables.table import Table
from tests.design.tables_for_design import in_table_order, prepared, refusal, table


def study(**columns):
    return table(**{"id": "a a b b c c", "t": [0, 1] * 3, "y": [1, 2, 4, 3, 7, 9]} | columns)


def warned(data, formula="y ~ (1 | id)", **spec):
    return {warning.code: warning.message for warning in prepared(data, formula, **spec).warnings}


@pytest.mark.parametrize("other", ["placebo", "Placebo.", "Ｐlacebo"])
def test_levels_that_look_alike_get_one_warning_in_any_role(other):
    data = study(arm=f"Placebo Drug Placebo Drug Drug {other}")
    per_level = {"variance": {"form": "per_level", "of": "arm"}}
    for formula, spec in [("y ~ arm", {}), ("y ~ t", {"residual": per_level}), ("y ~ arm", {"visit": "arm"})]:
        (warning,) = prepared(data, formula, **spec).warnings
        assert warning.code == "similar_levels" and f"'{other}'" in warning.message


@pytest.mark.parametrize("n_others", [2, 2 * FEW_IDS])
@pytest.mark.parametrize(
    ("pair", "codes"),
    [
        (["007", "7"], ["similar_ids"]),
        (["7", "7.0"], ["similar_ids"]),
        (["ab", "AB"], ["similar_ids"]),
        (["7", "NA"], ["marker_is_id"]),
        (["7", "."], ["marker_is_id"]),
        (["7.0", "70"], []),
    ],
)
def test_doubtful_ids_stay_apart_with_a_warning(pair, codes, n_others):
    ids = [*pair, *(f"S{number}" for number in range(n_others))]
    fit = prepared(table(id=ids, y=list(range(len(ids)))), "y ~ (1 | id)")
    assert len(fit.design.subjects) == len(ids)
    assert [warning.code for warning in fit.warnings] == codes


def test_doubtful_ids_count_in_any_grouping_but_only_in_the_rows_used():
    assert "marker_is_id" in warned(study(plate="1 2 NA 1 2 NA"), "y ~ (1 | id) + (1 | plate)", subject="id")
    assert not warned(study(id="a a b b NA NA", y=[1, 2, 4, 3, None, None]))


def test_a_score_that_a_frequent_word_makes_a_factor():
    data = table(score="0 1 2 3 4 ND " * 4, dose="Placebo 10 20 " * 8, y=list(range(24)))
    assert "'ND'" in warned(data, "y ~ score")["numbers_as_levels"]
    assert not warned(data, "y ~ factor(score) + dose")


def test_a_reference_level_without_complete_rows_is_reported_though_not_listed():
    data = study(arm="A A B B C C", y=[None, None, 4, 3, 7, 9])
    assert "the reference level is 'B'" in warned(data, "y ~ arm")["reference_level_unused"]


def test_where_reports_values_that_find_nothing_and_levels_that_it_nearly_finds():
    data = study(arm="Low Low High High Placebo placebo", id="007 007 8 8 9 9")
    assert "Did you mean 'High'" in warned(data, where={"arm": ["Low", "Hgh"]})["unmatched_filter"]
    assert "has '7'" in warned(data, where={"id": [7, 8, 9]})["unmatched_filter"]
    lone = study(arm="Placebo Placebo Placebo Placebo Drug placebo")
    assert "that read 'placebo'" in warned(lone, where={"arm": ["Placebo"]})["unmatched_filter"]
    assert not warned(data, where={"arm": ["Low", "High"], "t": ["0", 1.0]})


def test_a_power_outside_i_is_rs_plain_term_with_a_warning():
    assert "I(t^2)" in warned(study(), "y ~ t + t^2")["idle_power"]
    assert parse_formula("y^2 ~ I(t^2) + (a + b)^2 + (log(x)^2 | id)").idle_powers == ("log(x)^2",)


def test_a_time_with_leading_zeros_is_a_number():
    fit = prepared(study(t="00 04 00 12 00 08"), "y ~ t + (1 | id)", time="t")
    assert in_table_order(fit.design, fit.design.fixed[:, 1]) == [0, 4, 0, 12, 0, 8]


@pytest.mark.parametrize("written", [int, str])
def test_dates_of_eight_digits_count_days(written):
    days = [20200131, 20200301, 20191231, 20200101, 20210228, 20210301]
    fit = prepared(study(day=list(map(written, days))), "y ~ day + (1 | id)")
    assert in_table_order(fit.design, fit.design.fixed[:, 1]) == [0, 30, 0, 1, 0, 1]
    new = new_design(fit.encoding, table(id="a", day=[20200210]), table(id="a", day=[20200131], y=[1]))
    assert (new.fixed[0, 1], new.notices) == (10, ())


@pytest.mark.parametrize("no_day", [20210229, 20211301, 20210100, 20210101.5, 12])
def test_numbers_are_dates_only_if_all_are(no_day):
    data = study(x=[20200131] * 5 + [no_day])
    assert prepared(data, "y ~ x + (1 | id)").encoding.date_columns == ()
    assert "dates_unused" in warned(data, "y ~ x + (1 | id)", dates={"unit": "weeks"})


def test_a_time_zero_taken_from_the_request_is_reported():
    encoding = prepared(study(day="2020-01-01 2020-02-01 " * 3), "y ~ day + (1 | id)").encoding
    assert [notice.code for notice in new_design(encoding, table(day="2020-03-01")).notices] == ["assumed_time_zero"]
    assert not new_design(encoding, table(day=[30])).notices


def test_a_long_table_of_analytes_is_not_pooled_unless_the_spec_uses_them():
    data = study(analyte="IL6 CRP " * 3, value=[1, 2, 4, 3, 7, 9])
    with refusal("pooled_analytes", '"by": "analyte"'):
        prepared(data, "value ~ (1 | id)")
    assert prepared(data, "value ~ analyte + (1 | id)").design.n_rows == 6
    assert prepared(data, "y ~ (1 | id)").design.n_rows == 6


@pytest.mark.parametrize("correlation", ["ar1", "car1"])
def test_gee_needs_no_visit_or_time_to_predict_a_mean(correlation):
    spec = {"subject": "id", "time": "t", "visit": "t", "method": "gee", "residual": {"correlation": correlation}}
    encoding = prepared(study(x=[1, 2, 3, 4, 5, 6]), "y ~ x", **spec).encoding
    assert new_design(encoding, table(x=[3])).fixed.tolist() == [[1, 3]]
    with refusal("missing_value", "'t'"):
        new_design(encoding, table(x=[3]), fixed=False)


@pytest.mark.parametrize("build", [dict, pa.table, pd.DataFrame])
def test_columns_in_any_container_are_a_table(build):
    assert Table.from_frame(build({"y": [1.5, 2]})).column("y").numbers().tolist() == [1.5, 2]


@pytest.mark.parametrize("source", [np.zeros((2, 2)), None, {"a": [1], "b": [1, 2]}])
def test_what_is_no_table_is_refused(source):
    with refusal("invalid_table", "DataFrame"):
        Table.from_frame(source)


@pytest.mark.parametrize(
    ("formula", "advice"),
    [("y ~ as.factor(t)", "Write factor()"), ("y ~ us(visit | id)", "residual."), ("CRP (mg/L) ~ t", "backticks")],
)
def test_an_unknown_function_says_what_to_write(formula, advice):
    with refusal("unknown_function", advice):
        parse_formula(formula)


@pytest.mark.parametrize(
    ("response", "beside", "cells"),
    [
        ("LBSTRESN", "LBSTRESC", "<2 BLQ 4 3 7 9"),
        ("aval", "avalc", "<2 <2 4 3 7 9"),
        ("value", "comparator", "< < = = = ="),
    ],
)
def test_limits_stated_beside_the_response_are_counted(response, beside, cells):
    data = study(**{response: [None, 1, 4, 3, 7, 9], beside: cells})
    assert beside in pooling_columns(data.names)
    assert "marks 2 of the results" in warned(data, f"{response} ~ (1 | id)")["censoring_ignored"]
    assert "marks 1 of" in warned(data, f"{response} ~ (1 | id)", censoring={"lower_limit": 2})["censoring_ignored"]
    assert not warned(data, f"{response} ~ (1 | id)", where={"id": ["b", "c"]})
    assert not warned(data, "y ~ (1 | id)")
