"""What a fit must not depend on, its boundaries, and what it refuses."""

import numpy as np
import pytest

import longmix
from longmix import InputError
from tests.generalized.studies import FAMILY_NAMES, fitted, spec, study, table


def codes(model):
    return [warning.code for warning in model.summary().warnings]


def refusal(frame, own):
    with pytest.raises(InputError) as caught:
        longmix.fit(frame, own)
    return caught.value


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_a_fit_ignores_row_order_and_the_units_and_origin_of_time(family):
    frame, plain = study(family).sample(frac=1, random_state=1), fitted(family)
    moved = longmix.fit(frame.assign(t=1.7e9 + 86400 * frame.t), spec(family))
    assert (moved.summary().converged, moved.summary().singular) == (True, plain.summary().singular)
    assert moved.summary().log_likelihood == pytest.approx(plain.summary().log_likelihood, abs=1e-6)
    np.testing.assert_allclose(table(moved)[1:] * [[86400], [1]], table(plain)[1:], rtol=1e-4)


def test_an_aliased_column_is_dropped():
    frame = study("poisson").assign(twice=lambda own: 2 * own.t)
    model = longmix.fit(frame, formula="y ~ t + twice + arm + (t | id)", family="poisson")
    assert model.summary().aliased == ["twice"]
    np.testing.assert_allclose(table(model), table(fitted("poisson")), rtol=1e-5)


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_identical_subjects_have_a_variance_of_exactly_zero(family):
    frame = study(family, n_subjects=2, visits=12).assign(arm=np.arange(24) % 2)
    copies = frame.loc[np.tile(frame.index, 10)].assign(id=np.repeat(np.arange(10), 24))
    model, without = longmix.fit(copies, spec(family)), longmix.fit(copies, spec(family, "1"))
    assert model.summary().converged
    assert model.summary().singular
    assert model.summary().random_effects[0].covariance == [[0, 0], [0, 0]]
    np.testing.assert_allclose(table(model), table(without), rtol=1e-4)


def test_a_zero_intercept_variance_does_not_hide_the_slope():
    frame = study("gamma", seed=2, intercept_sd=0, slope_sd=0.6).assign(t=lambda own: own.t - own.t.mean())
    frame["y"] *= np.exp(0.25 * frame.t + frame.t * np.repeat(np.linspace(-1, 1, 60), 6) - frame.eta)
    both, slope = (longmix.fit(frame, spec("gamma", effects)).summary() for effects in ("(t | id)", "(0 + t | id)"))
    assert both.converged
    assert both.log_likelihood >= slope.log_likelihood - 1e-6


def test_counts_without_overdispersion_give_the_poisson_fit():
    frame = study("poisson").assign(y=lambda own: np.rint(np.exp(own.eta)))
    model, poisson = (longmix.fit(frame, spec(family, "(1 | id)")) for family in ("negative_binomial", "poisson"))
    assert model.summary().converged
    assert "no_overdispersion" in codes(model)
    assert model.summary().residual.parameters[0].estimate is None
    np.testing.assert_allclose(table(model), table(poisson), rtol=1e-4)
    ours, theirs = (own.predict(rows=frame[:1], scale="response").predictions[0].observed for own in (model, poisson))
    assert ours.model_dump() == pytest.approx(theirs.model_dump(), rel=1e-4)


@pytest.mark.parametrize("size", [1e7, 1e9, 1e11])
@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_counts_in_the_billions_converge(family, size):
    frame, generator = study("gamma"), np.random.default_rng(0)
    frame["y"] = generator.poisson(size * (np.exp(frame.eta) if family == "poisson" else frame.y))
    model = longmix.fit(frame, spec(family))
    assert model.summary().converged
    if family == "negative_binomial":
        # Beside such counts, Poisson noise is nothing, and what is left is the gamma distribution.
        gamma = longmix.fit(frame, spec("gamma"))
        np.testing.assert_allclose(table(model), table(gamma), rtol=1e-4)
    assert table(model)[1, 0] == pytest.approx(0.25, abs=0.1)


def test_the_sandwich_is_the_familiar_one():
    frame = study("negative_binomial")
    model = longmix.fit(frame, spec("poisson", "1", subject="id", vcov="cr0"))
    fixed = np.column_stack([frame.t**0, frame.t, frame.arm])
    mean = np.exp(fixed @ table(model)[:, 0])
    scores = (fixed * (frame.y.to_numpy() - mean)[:, None]).reshape(60, 6, 3).sum(axis=1)
    expected = np.linalg.norm(scores @ np.linalg.inv(fixed.T * mean @ fixed), axis=0)
    np.testing.assert_allclose(table(model)[:, 1], expected, rtol=1e-3)


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_the_icc_exists_where_it_is_the_same_for_every_row(family):
    summary = longmix.fit(study(family), spec(family, "(1 | id)")).summary()
    assert fitted(family).summary().icc is None
    if family in ("poisson", "negative_binomial", "beta"):
        assert summary.icc is None
        return
    assert summary.icc.lower < summary.icc.estimate < summary.icc.upper
    between = summary.random_effects[0].covariance[0][0]
    if within := {"gaussian": summary.residual.variance, "binomial": np.pi**2 / 3}.get(family):
        assert summary.icc.estimate == pytest.approx(between / (between + within))


@pytest.mark.parametrize(
    ("family", "value"),
    [("gamma", 0), ("poisson", -1), ("negative_binomial", 1.5), ("binomial", 2), ("beta", 1), ("beta", 0)],
)
def test_a_value_outside_the_support_is_named(family, value):
    frame = study(family).astype({"y": float})
    frame.loc[17, "y"] = value
    error = refusal(frame, spec(family))
    assert error.code == "outside_support"
    assert f"'y' is {value} in row 17" in error.detail
    with pytest.raises(InputError, match="The family needs"):
        fitted(family).predict(rows=frame[17:18], history=frame[17:18])


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "gaussian"])
def test_an_arm_with_nothing_but_zeros_is_separation(family):
    error = refusal(study(family).assign(y=lambda own: own.y * (1 - own.arm)), spec(family))
    assert error.code == "separation"
    assert "180 rows that 'arm'" in error.detail


def test_complete_separation_is_refused_and_one_overlapping_row_is_not():
    frame = study("binomial").assign(y=lambda own: 1 * (own.t > 1.4))
    assert "'t'" in refusal(frame, spec("binomial", "1")).detail
    frame.loc[frame.t.where(frame.t > 1.9).idxmin(), "y"] = 0
    frame.loc[frame.t.where((frame.t > 1.9) & (frame.y == 1)).idxmin(), "y"] = 0
    assert longmix.fit(frame, formula="y ~ t", family="binomial").summary().converged


def test_a_response_that_never_changes_within_subjects_is_separation():
    frame = study("binomial").assign(y=np.repeat(np.arange(60) % 3 == 0, 6) * 1)
    assert refusal(frame, spec("binomial", "(1 | id)")).code == "separation"


def test_subjects_who_each_switch_once_are_not_passed_as_a_sound_fit():
    frame = study("binomial").assign(y=lambda own: 1 * (own.t > np.repeat(np.linspace(0, 3.3, 60), 6)))
    assert {"near_separation", "not_converged"} & set(codes(longmix.fit(frame, spec("binomial", "(1 | id)"))))


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_random_effects_that_the_rows_cannot_show_are_refused(family):
    assert refusal(study(family), spec(family, "(arm | id)")).code == "not_identifiable"
    single = study(family, intercept_sd=1.5).assign(id=np.arange(360))
    if family == "poisson":
        assert longmix.fit(single, spec(family, "(1 | id)")).summary().converged
    else:
        assert refusal(single, spec(family, "(1 | id)")).code == "not_identifiable"


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"method": "reml"}, "reml"),
        ({"df": "kenward_roger"}, "kenward_roger"),
        ({"vcov": "cr2"}, "cr2"),
        ({"residual": {"correlation": "car1"}, "time": "t"}, "car1"),
        ({"residual": {"variance": {"form": "per_level", "of": "arm"}}}, "residual.variance"),
        ({"formula": "y ~ t + (1 | id) + (1 | site)", "subject": "id"}, "site"),
        ({"formula": "y ~ t + (t + I(t^2) | id)", "quadrature_points": 99}, "at most 36"),
    ],
)
def test_what_cannot_be_honoured_is_refused(family, fields, named):
    assert named in refusal(study(family).assign(site=np.arange(360) // 60), spec(family) | fields).detail
