"""Whatever can be fitted can be diagnosed, without an exception or a numerical warning."""

from contextlib import suppress
from itertools import product

import numpy as np
import pytest

import longmix
from benchmarks.calibration_studies import Study
from longmix.diagnostics.run import CHECKS
from longmix.errors import InputError

SPECS = [
    {"formula": "y ~ t + (t | id)"},
    {"formula": "y ~ t * arm + within(dose) + (t || id)"},
    {"formula": "y ~ poly(t, 2) + I(2 * t) + (1 | site/id)"},
    {"formula": "y ~ 0 + (1 | id)"},
    {"formula": "y ~ age + offset(t) + (0 + arm | id)"},
    {"formula": "y ~ t + factor(id)"},
    {"formula": "y ~ t + arm", "subject": None},
    {"formula": "y ~ 1 + (1 | id)", "time": None},
    {"formula": "y ~ t + lag(dose) + (1 | id)", "residual": {"correlation": "car1"}},
    {"formula": "y ~ factor(visit)", "visit": "visit", "time": None, "residual": {"correlation": "ar1"}},
    {"formula": "y ~ t", "residual": {"correlation": "compound_symmetry"}},
    {"formula": "y ~ t + (1 | id)", "residual": {"variance": {"form": "per_level", "of": "arm"}}},
    {"formula": "y ~ t + arm", "method": "gee"},
    {"formula": "y ~ t + arm", "method": "fixed_effects"},
    {"formula": "y ~ t + age", "method": "fixed_effects", "vcov": "model"},
    {"formula": "y ~ t + (1 | id)", "family": "poisson"},
    {"formula": "y ~ t", "family": "negative_binomial", "subject": None},
    {"formula": "y ~ t + (1 | id)", "censoring": {"lower_limit": 24}},
    {"formula": "y ~ 1 + (1 | id)", "exposure_response": {"exposure": "dose", "curve": "emax"}},
]
DAMAGE = {
    "none": lambda rows: rows,
    "tied times": lambda rows: rows.assign(t=rows.t // 4),
    "missing times": lambda rows: rows.assign(t=rows.t.where(rows.index % 3 > 0)),
    "one time": lambda rows: rows.assign(t=1.0),
    "no noise": lambda rows: rows.assign(y=20 + rows.id + rows.visit),
    "nearly constant": lambda rows: rows.assign(y=25 + (rows.index == 1)),
    "gross outlier": lambda rows: rows.assign(y=rows.y + 1e6 * (rows.index == 1)),
}


SIZES = list(product([1, 2, 3, 9, 25], [2, 3, 12], [False, True]))
# A censored response without any noise has no posterior to examine, and the integrator says so.
PAIRS = [(spec, damage) for spec in SPECS for damage in DAMAGE if damage != "no noise" or "censoring" not in spec]


@pytest.mark.parametrize("damage", DAMAGE)
def test_every_check_gives_an_answer(damage):
    random, models = np.random.default_rng(len(damage)), []
    for spec in (spec for spec, own in PAIRS if own == damage):
        study = Study(spec, *SIZES[random.integers(len(SIZES))])
        with suppress(InputError):
            models.append(longmix.fit(DAMAGE[damage](study.simulate(0).round({"y": 0})), **study.spec))
    assert len(models) >= 5
    for model in models:
        assert_answered(model)


def assert_answered(model):
    checks = model.diagnostics().checks
    assert len({check.name for check in checks}) == len(CHECKS)
    assert not any(word in check.message.split() for check in checks for word in ("nan", "inf"))
    assert all(check.p_value is None or 0 <= check.p_value <= 1 for check in checks)


def test_a_subject_who_alone_determines_a_coefficient_has_no_change_to_report():
    frame = Study(subjects=15).simulate(0)
    model = longmix.fit(frame.assign(arm=np.where(frame.id == 4, "B", "A")), formula="y ~ t + arm + (t | id)")
    influence = {own.subject: own for own in model.diagnostics().influence}
    assert (influence["4"].term, influence["4"].change) == ("arm[B]", None)
    assert sum(own.leverage for own in influence.values()) == pytest.approx(3)
