import pytest

import longmix
from benchmarks.calibration_studies import FAULTS
from longmix.diagnostics.edits import simpler_random_parts, with_variable
from longmix.schemas.spec import Spec


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ t*arm + (t|id)", "y ~ ns(t, 3) * arm + (t | id)"),
        ("y ~ (1|id) + (t + age)^2 - 1", "y ~ (ns(t, 3) + age)^2 - 1 + (1 | id)"),
        ("log(y) ~ log(t) + offset(t)", "log(y) ~ log(t) + offset(t) + ns(t, 3)"),
        ("y ~ (t || id)", "y ~ ns(t, 3) + (t || id)"),
        ("y ~ -1 + arm/t", "y ~ -1 + arm/ns(t, 3)"),
    ],
)
def test_a_spline_replaces_its_variable_in_the_fixed_part_only(formula, expected):
    assert with_variable(formula, {"t"}, "ns(t, 3)") == expected


def test_simpler_random_parts_leave_other_groupings_alone():
    spec = Spec(formula="y ~ t + (t | id) + (1 | site)", subject="id")
    assert [own.spec.formula.removeprefix("y ~ t + ") for own in simpler_random_parts(spec, ("id",))] == [
        "(1 | id) + (1 | site)",
        "(1 | id) + (0 + t | id) + (1 | site)",
        "(1 | site)",
    ]


@pytest.mark.parametrize(
    "name", ["Quadratic in time, 0.25 SD", "Random slopes of SD 0.15 left out", "Log-normal fitted as normal"]
)
def test_odd_column_names_stay_names(name):
    check, study = FAULTS[name]
    names = {"y": "ALT (U/L) {0}", "t": "day) + exp(x", "id": "who | what"}
    frame, slope = study.simulate(0).rename(columns=names), "1" if "(1 |" in study.spec["formula"] else "`{t}`"
    formula = ("`{y}` ~ `{t}` + (" + slope + " | `{id}`)").format(**names)
    checks = longmix.fit(frame, formula=formula, time=names["t"]).diagnostics().checks
    (suggestion,) = next(own for own in checks if own.name == check).suggestions
    assert set(longmix.fit(frame, suggestion.spec).fitted.state.encoding.columns) == set(names.values())
