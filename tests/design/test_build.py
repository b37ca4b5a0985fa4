import pytest

from longmix.design.build import extrapolated_columns, grid_matrix, measured_design, new_design
from longmix.design.grouping import named_subjects
from longmix.design.learn import declared_encoding
from longmix.design.new_rows import NewFrame
from longmix.schemas.spec import Spec
from longmix.tables.table import Table
from tests.design.tables_for_design import in_table_order, prepared, refusal, table

STUDY = table(
    id="a a a b b b",
    site="n n n s s s",
    plate="p q p q p q",
    t=[0, 1, 2, 0, 1, 2],
    x=[1, 2, 6, 4, 5, 9],
    arm="A A A B B B",
    day="2020-01-01 2020-01-03 2020-01-09 2021-05-01 2021-05-02 2021-05-04",
    y=[3, 1, 4, 1, 5, 9],
)


def encoded(right, **spec):
    return prepared(STUDY, f"y ~ {right}", **spec).encoding


def predictors(encoding, rows, context=STUDY):
    design = new_design(encoding, rows, context)
    return in_table_order(design, design.fixed)


def test_new_rows_are_grouped_and_map_back_to_the_request():
    encoding = encoded("t + arm + (1 | id)")
    rows = table(id=["z", None, 308, "z"], t=[0, 1, 2, 3], arm="B A A B")
    design = new_design(encoding, rows)
    assert [design.subjects[i] for i in in_table_order(design, design.owner)] == ["z", "", "308", "z"]
    assert list(named_subjects(rows, encoding.subject_columns, "id").levels) == list(design.subjects)
    assert predictors(encoding, rows) == [[1, 0, 1], [1, 1, 0], [1, 2, 0], [1, 3, 1]]
    assert design.response is None


@pytest.mark.parametrize(
    ("rows", "code", "words"),
    [
        ({"x": [1], "arm": "b"}, "unknown_level", "Did you mean 'B'?"),
        ({"x": [1, None], "arm": "A A"}, "missing_value", "'x', which has no value in row 1"),
        ({"x": [1], "Arm": "A"}, "missing_value", "Did you mean 'Arm'?"),
        ({"x": [-1], "arm": "A"}, "outside_domain", "log(x)"),
    ],
)
def test_a_faulty_new_row_is_refused(rows, code, words):
    with refusal(code, words):
        new_design(encoded("log(x) + arm + (1 | id)"), table(**rows))


def test_a_covariance_needs_only_the_columns_of_z_and_r():
    encoding = encoded("x + arm + (x | id)", time="t", residual={"correlation": "car1"})
    design = new_design(encoding, table(t=[2, 1], x=[7, 8]), fixed=False)
    assert (design.fixed.shape, design.random.tolist(), design.time.tolist()) == ((2, 0), [[1, 8], [1, 7]], [1, 2])
    with refusal("missing_value", "'t'"):
        new_design(encoding, table(x=[7]), fixed=False)


def test_a_history_drops_incomplete_rows_and_may_be_anonymous():
    encoding = encoded("x + (1 | id)", where={"arm": ["A"]})
    design = measured_design(encoding, table(x=[1, None, 3, 4], y=[1, 2, 3, 4], arm=["A", "A", None, "B"]))
    assert (list(design.subjects), design.rows.tolist()) == ([""], [0, 2])
    assert "missing x: 1" in design.notices[0].message
    assert measured_design(encoding, Table.from_rows([])).n_subjects == 0
    with refusal("unknown_column", "'y'"):
        measured_design(encoding, table(x=[1]))


def test_subject_means_come_from_the_context_or_else_are_typical():
    encoding = encoded("0 + within(x) + between(x) + (1 | id)")
    rows = table(id="b new", x=[10, 10])
    assert predictors(encoding, rows) == [[4, 1.5], [5.5, 0]]
    assert [notice.code for notice in new_design(encoding, rows, STUDY).notices] == ["typical_subject_mean"]
    assert predictors(encoding, table(x=[10]), table(x=[1, 3, 50], y=[1, 1, None])) == [[8, -2.5]]


def test_lags_reach_back_through_new_and_measured_rows():
    encoding = encoded("0 + lag(x) + (1 | id)", time="t")
    assert predictors(encoding, table(id="a a b", t=[1, 9, 1.5])) == [[1], [6], [5]]
    assert predictors(encoding, table(id="a a a", t=[4, 2, 3], x=[40, 20, 30])) == [[30], [2], [20]]
    with refusal("missing_value", "lag(x)", "row 1"):
        predictors(encoding, table(id="a b", t=[1, 0]))
    with refusal("tied_times", "ambiguous"):
        predictors(encoding, table(id="a a a", t=[3, 3, 4], x=[1, 2, 3]))


def test_a_grid_sets_subject_functions_outright():
    encoding = encoded("0 + I(within(x)^2) + lag(plate) + offset(t) + (1 | id)", time="t")
    assert encoding.grid_inputs == ("within(x)", "lag(plate)", "t")
    assert encoding.covariates["lag(plate)"].levels == ["p", "q"]
    assert encoding.covariates["within(x)"].mean == 0
    fixed, offset = grid_matrix(encoding, table(**{"within(x)": [3, 2], "lag(plate)": "q p", "t": [5, 4]}))
    assert (fixed.tolist(), offset.tolist()) == ([[9, 0, 1], [4, 1, 0]], [5, 4])


def test_new_dates_count_from_the_subjects_own_origin():
    encoding = encoded("0 + day + (1 | id)")
    assert predictors(encoding, table(id="b z z", day="2021-05-11 2022-01-05 2022-01-01")) == [[10], [4], [0]]
    assert predictors(encoding, table(id="b", day=[3])) == [[3]]
    with refusal("missing_value", "time zero"):
        predictors(encoding, table(day="2021-05-11"), table(day=[0], y=[1]))


def test_extrapolation_is_flagged_by_column():
    rows = table(t=[0, 3, 2], x=[9, 0.5, 10])
    assert extrapolated_columns(NewFrame(encoded("t + log(x) + (1 | id)"), rows)) == [[], ["t", "x"], ["x"]]


def test_groups_of_new_rows():
    encoding = encoded("(1 | id) + (1 | site) + (1 | plate)", subject="id")
    site, plate = new_design(encoding, table(id="b b z z", plate=["q", "r", None, "r"]), STUDY).groups
    assert site.codes.tolist() == [1, 1, -1, -1]
    assert (plate.codes.tolist(), plate.new_levels) == ([1, 2, -1, 2], ("r",))


def test_a_history_in_a_new_site_is_kept_and_lends_its_site_to_new_rows():
    encoding = encoded("(1 | site/id)")
    history = table(id="y z", site="e w", y=[1, 2])
    (measured,) = measured_design(encoding, history).groups
    assert (measured.codes.tolist(), measured.new_levels) == ([2, 3], ("e", "w"))
    (site,) = new_design(encoding, table(id="z"), history).groups
    assert (site.codes.tolist(), site.new_levels) == ([2], ("w",))


def test_dates_in_a_history_need_their_baseline():
    encoding = prepared(
        table(id="a a", day="2020-01-02 2020-01-03", start=["2020-01-01"] * 2, y=[1, 2]),
        "y ~ day + (1 | id)",
        dates={"baseline": "start"},
    ).encoding
    with refusal("unknown_column", "'start'"):
        measured_design(encoding, table(day="2020-01-05", y=[1]))


def test_an_id_that_repeats_across_sites_needs_its_site():
    encoding = encoded("(1 | site/plate)")
    assert list(new_design(encoding, table(site=["s", None], plate="p n:q")).subjects) == ["s:p", "n:q"]
    with refusal("ambiguous_subject", "'site'"):
        new_design(encoding, table(plate="p"))


DELAYED = {"time": "t", "exposure_response": {"exposure": "c", "curve": "emax", "delay": "effect_compartment"}}
SAMPLED = table(
    id="a a a a b b z", t=[3, 0, 1, 2, 5, 6, 0], c=[None, None, 8, 4, 2, None, None], y=[1, 2, None, 4, None, 5, 6]
)


def profile(design):
    samples = design.exposure_samples
    return [part.tolist() for part in (samples.starts, samples.time, samples.value, samples.first_time)]


def test_exposure_and_response_may_be_sampled_at_different_times():
    fit = prepared(SAMPLED, "y ~ (1 | id)", **DELAYED)
    assert profile(fit.design) == [[0, 2, 3], [1, 2, 5], [8, 4, 2], [0, 5]]
    assert fit.dropped == {"missing c": 1}
    assert fit.source_rows.tolist() == [0, 1, 2, 3, 4, 5]


def test_new_exposures_replace_a_subjects_profile():
    encoding = prepared(SAMPLED, "y ~ (1 | id)", **DELAYED).encoding
    design = new_design(encoding, table(id="b a a", t=[9, 7, 4], c=[None, None, 3]), SAMPLED)
    assert profile(design) == [[0, 1, 2], [5, 4], [2, 3], [5, 4]]
    with refusal("missing_value", "'c'"):
        new_design(encoding, table(t=[1]), SAMPLED)
    with refusal("tied_times", "'c'"):
        new_design(encoding, table(t=[1, 1], c=[1, 2]))
    with refusal("outside_domain", "at least 0"):
        new_design(encoding, table(t=[1], c=[-1]))


def test_a_declared_model_takes_its_levels_from_factors():
    spec = Spec(
        formula="y ~ arm + scale(t, 2, 4) + (1 | id)",
        visit="v",
        factors={"arm": ["B", "A"], "v": [0, 4, 8]},
        residual={"correlation": "ar1"},
    )
    design = new_design(declared_encoding(spec), table(arm="A", t=[10], v=[8]))
    assert (design.fixed.tolist(), design.visit.tolist()) == ([[1, 1, 2]], [2])


@pytest.mark.parametrize("right", ["ns(t, 3)", "scale(t)", "poly(t, 2)", "between(t)", "factor(t)"])
def test_a_declared_model_cannot_learn(right):
    with refusal("needs_data"):
        declared_encoding(Spec(formula=f"y ~ {right} + (1 | id)"))
