"""What must hold for any formula on a messy table."""

import dataclasses

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from longmix.design.build import extrapolated_columns, measured_design, new_design
from longmix.design.encoding import Encoding
from longmix.design.learn import declared_encoding
from longmix.design.new_rows import NewFrame
from longmix.design.response import response_transformation
from longmix.errors import InputError
from longmix.schemas.spec import Spec
from longmix.tables.table import Table
from tests.design.tables_for_design import in_table_order, prepared
from tests.tables import cells


def messy_rows():
    rng = np.random.default_rng(0)
    rows = [
        {
            "id": f"s{i}",
            "site": f"c{i % 3}",
            "t": t,
            "day": f"2020-0{i + 1}-{10 + 3 * t}",
            "x": rng.uniform(0.1, 0.9),
            "z": int(rng.integers(-1, 2)),
            "f": str(rng.choice(list("abc"))),
            "y": rng.uniform(1, 9),
        }
        for i in range(8)
        for t in range(5)
    ]
    return [{name: None if rng.random() < 0.04 else value for name, value in row.items()} for row in rows]


ROWS = messy_rows()
TABLE = Table.from_rows(ROWS)
SHUFFLED = np.random.default_rng(1).permutation(len(ROWS))
UNARY = ["log", "sqrt", "exp", "logit", "I", "factor", "scale", "center", "within", "between", "lag"]

expressions = st.recursive(
    st.sampled_from(["x", "x", "t", "z", "f", "day"]),
    lambda inner: (
        st.builds("{}({})".format, st.sampled_from(UNARY), inner)
        | st.builds(
            "I({} {} {})".format, inner, st.sampled_from("+-*/^"), inner | st.sampled_from(["0", "2", "scale(2)"])
        )
    ),
    max_leaves=3,
)
variables = st.builds(str.format, st.sampled_from(["{}", "{}", "ns({}, 2)", "bs({})", "poly({}, 2)"]), expressions)
formulas = st.builds(
    "{} ~ {} {} {} + {}".format,
    st.sampled_from(["y", "log(y)", "scale(y)", "I(y - x)", "within(y)", "I(y - lag(y))"]),
    variables,
    st.sampled_from("+*:/-"),
    variables,
    st.sampled_from(["(1 | id)", "(lag(x) | id)", "(f || id)", "(1 | site/id)", "(1 | id) + (1 | f)", "offset(x)"]),
)
options = st.fixed_dictionaries(
    {"subject": st.just("id"), "time": st.sampled_from(["t", "day"]), "visit": st.just("t")},
    optional={
        "where": st.just({"z": [0, 1]}),
        "factors": st.sampled_from([{"f": ["c"]}, {"z": [1, 0]}]),
        "censoring": st.just({"lower_limit": 2}),
        "residual": st.sampled_from(
            [{"correlation": "car1"}, {"correlation": "ar1"}, {"variance": {"form": "per_level", "of": "f"}}]
        ),
        "exposure_response": st.sampled_from(
            [{"exposure": "x", "curve": "emax", "delay": delay} for delay in ("none", "turnover_loss")]
        ),
    },
)


def fields(record):
    """All of a design but where its rows came from and what was left out."""
    if dataclasses.is_dataclass(record):
        names = [
            field.name for field in dataclasses.fields(record) if field.name not in ("rows", "notices", "subjects")
        ]
        return [fields(getattr(record, name)) for name in names]
    return [fields(part) for part in record] if isinstance(record, tuple) else record


@settings(max_examples=250, derandomize=True, deadline=None)
@given(formulas, options)
def test_a_design_is_refused_or_can_be_rebuilt(formula, spec):
    try:
        fit = prepared(TABLE, formula, **spec)
    except InputError:
        return
    design, source = fit.design, TABLE.take(fit.source_rows)
    assert np.isfinite(design.fixed).all() and np.isfinite(design.response).all()
    if "exposure_response" not in spec:
        assert design.n_rows + sum(fit.dropped.values()) == TABLE.n_rows
    encoding = Encoding.model_validate_json(fit.encoding.model_dump_json())
    assert encoding == fit.encoding
    response_transformation(encoding)

    stored = cells.stored(source.select(encoding.columns))
    np.testing.assert_equal(fields(measured_design(encoding, stored)), fields(design))
    own = source.take(source.column("id").matches([design.subjects[-1]]))
    np.testing.assert_allclose(measured_design(encoding, own).fixed, design.fixed[design.starts[-2] :], atol=1e-12)

    request = Table.from_rows([ROWS[row] for row in design.rows])
    predicted = new_design(encoding, request, source)
    np.testing.assert_allclose(in_table_order(predicted, predicted.fixed), design.fixed, atol=1e-12)
    assert not any(extrapolated_columns(NewFrame(encoding, request, lambda: source)))

    shuffled = prepared(TABLE.take(SHUFFLED), formula, **spec).design
    np.testing.assert_array_equal(np.sort(SHUFFLED[shuffled.rows]), np.sort(design.rows))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(formulas, options, st.lists(st.sampled_from(ROWS), max_size=3), st.lists(st.sampled_from(ROWS), max_size=6))
def test_any_request_is_answered_or_refused(formula, spec, rows, history):
    for encode in (
        lambda: prepared(TABLE, formula, **spec).encoding,
        lambda: declared_encoding(Spec(formula=formula, **spec)),
    ):
        try:
            encoding = encode()
            assert np.isfinite(measured_design(encoding, Table.from_rows(history)).fixed).all()
            design = new_design(encoding, Table.from_rows(rows), Table.from_rows(history))
        except InputError:
            continue
        assert design.n_rows == len(rows) and np.isfinite(design.fixed).all()
