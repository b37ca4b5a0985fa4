"""The integrator: exact gradients under every rule, and integrals against plain sums."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.integrate import quad

import longmix
from longmix.families.catalogue import FAMILIES
from longmix.generalized.density import RowDensity, Rows
from longmix.integration import refinement, rules
from longmix.integration.density import AtNodes, Density, Integrand
from longmix.integration.differences import Differenced
from longmix.integration.maximise import maximise
from longmix.integration.quadrature import Quadrature
from longmix.likelihood.parameters import Pattern
from tests.generalized.studies import FAMILY_NAMES, dense_posterior, fitted, parameters, spec, study, table


def row_density(family):
    frame = study(family, n_subjects=8)
    columns = np.array([frame.t**0, frame.t, np.cos(3 * frame.t)])
    censoring = np.arange(48) % 3 - 1 if family == "gaussian" else None
    rows = Rows(frame.y.to_numpy(float), np.full(48, 0.1), censoring, columns[:2], columns, np.array([1, 11] + [6] * 6))
    density = RowDensity(rows, FAMILIES[family], Pattern.of([[0, 1], [2]]), np.eye(3))
    return density, np.array([0.2, 0.1, 0.9, -0.2, 0.3, 0.5] + [-0.8] * bool(FAMILIES[family].parameter))


def differences(quadrature, point, step=1e-5):
    ahead, behind = (
        np.array([quadrature.evaluate(point + sign * step * axis).log_likelihood for axis in np.eye(len(point))])
        for sign in (1, -1)
    )
    return (ahead - behind) / (2 * step)


@pytest.mark.parametrize("points", [1, 2, 3, np.array([1, 3, 5, 1, 1, 5, 3, 3])], ids=str)
@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_the_gradient_is_that_of_the_approximation_itself(family, points):
    density, point = row_density(family)
    quadrature = Quadrature(density, points)
    np.testing.assert_allclose(quadrature.evaluate(point).gradient, differences(quadrature, point), atol=2e-5)


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_differences_reproduce_the_exact_expansion(family):
    (density, point), generator = row_density(family), np.random.default_rng(0)
    integrand, effects, half = density.at(point), generator.normal(size=(3, 8)), generator.normal(size=(3, 3, 8))
    exact, differenced, weights = integrand.expand(effects), Differenced(integrand, effects), half + half.swapaxes(0, 1)
    for read in (
        lambda own: own.curvature,
        lambda own: own.bend(weights),
        lambda own: own.scores(half[0, 0], half[1], weights),
    ):
        np.testing.assert_allclose(read(differenced), read(exact), rtol=1e-4, atol=1e-4)


def test_the_size_of_a_block_changes_nothing(monkeypatch):
    density, point = row_density("gaussian")
    whole = Quadrature(density, 5).evaluate(point)
    monkeypatch.setattr(rules, "BLOCK_CELLS", 20)
    np.testing.assert_allclose(Quadrature(density, 5).evaluate(point).scores, whole.scores, atol=1e-10)


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_the_default_rule_gives_the_dense_integral(family):
    frame = study(family, n_subjects=25, seed=3)
    model = longmix.fit(frame, spec(family))
    masses = [dense_posterior(family, rows, *parameters(model), points=71)[1].sum() for _, rows in frame.groupby("id")]
    assert model.summary().log_likelihood == pytest.approx(np.log(masses).sum(), abs=5e-4)


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_more_points_than_the_default_change_nothing(family):
    more = longmix.fit(study(family), spec(family, quadrature_points=31))
    np.testing.assert_allclose(table(fitted(family)), table(more), atol=1e-4)


def test_a_rule_that_reaches_its_limit_says_so(monkeypatch):
    monkeypatch.setattr(refinement, "MAX_CELLS", 1200)
    summary = longmix.fit(study("binomial", intercept_sd=4), spec("binomial", "(1 | id)")).summary()
    assert "quadrature_inexact" in [warning.code for warning in summary.warnings]


@dataclass(frozen=True)
class Saturating(Density, Integrand):
    """y = 1 / (1 + exp(ψ₀ + ψ₁u)) + noise: not concave in u, and given by first derivatives alone."""

    y: np.ndarray
    point: np.ndarray | None = None
    n_effects = 1

    @property
    def sizes(self):
        return np.ones(len(self.y), dtype=int)

    def take(self, subjects):
        return replace(self, y=self.y[subjects])

    def at(self, point):
        return replace(self, point=point)

    def expand(self, effects):
        return Differenced(self, effects)

    def nodes(self, effects):
        mean = (1 - np.tanh((self.point[0] + self.point[1] * effects[0]) / 2)) / 2
        slope = -100 * (self.y - mean) * mean * (1 - mean)
        scores = np.array([slope, slope * effects[0]])
        return AtNodes(-50 * (self.y - mean) ** 2, self.point[1] * slope[None], lambda w: (w * scores).sum(axis=1))


def test_a_density_that_is_not_concave_is_maximised():
    generator = np.random.default_rng(2)
    density = Saturating(1 / (1 + np.exp(generator.normal(1, 1.2, 40))) + generator.normal(0, 0.1, 40))
    found = maximise(density, np.array([3.0, 0.5]), None, lambda _share: None)

    def log_likelihood(point):
        def integrand(u, y):
            return np.exp(-50 * (y - 1 / (1 + np.exp(point[0] + point[1] * u))) ** 2 - u * u / 2) / np.sqrt(2 * np.pi)

        return sum(np.log(quad(integrand, -9, 9, args=(y,))[0]) for y in density.y)

    assert found.optimum.converged
    assert found.at.log_likelihood == pytest.approx(log_likelihood(found.at.parameters), abs=5e-4)
    for deviation in 0.1 * found.deviations:
        ahead, behind = (log_likelihood(found.at.parameters + sign * deviation) for sign in (1, -1))
        assert ahead == pytest.approx(behind, abs=5e-4)
        assert 2 * log_likelihood(found.at.parameters) - ahead - behind == pytest.approx(0.01, rel=0.01)
