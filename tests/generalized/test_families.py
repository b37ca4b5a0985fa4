"""Every family against SciPy's distributions, and its derivatives against differences."""

from typing import get_args

import numpy as np
import pytest
from scipy import stats

from longmix.families.catalogue import FAMILIES
from longmix.families.censored import censored_constant, censored_kernel
from longmix.families.negative_binomial import NegativeBinomial
from longmix.families.poisson import Poisson
from longmix.families.quantile_residuals import quantile_residuals
from longmix.schemas.spec import FamilyName
from tests.generalized.studies import DISPERSION, distribution, log_density

ETA = np.linspace(-2, 2.5, 40)
CASES = [*DISPERSION.items(), ("negative_binomial", 0.019), ("negative_binomial", 2e-5), ("gamma", 3.0)]
STEP = 1e-5


def sample(name, dispersion):
    return distribution(name, ETA, dispersion).rvs(random_state=1).astype(float)


def whole_density(family, y):
    return family.kernel(y, ETA).value + family.constant(y)[0]


def test_every_name_in_a_spec_has_a_family_that_is_tested():
    assert set(FAMILIES) == set(DISPERSION) == set(get_args(FamilyName))


@pytest.mark.parametrize(("name", "dispersion"), CASES)
def test_agrees_with_scipy(name, dispersion):
    family, y, expected = FAMILIES[name](dispersion), sample(name, dispersion), distribution(name, ETA, dispersion)
    assert family.supports(y).all()
    np.testing.assert_allclose(whole_density(family, y), log_density(name, y, ETA, dispersion), atol=1e-8)
    np.testing.assert_allclose(family.at_most(y, ETA), expected.cdf(y), atol=1e-9)
    np.testing.assert_allclose(family.above(y, ETA), expected.sf(y), atol=1e-9)
    np.testing.assert_allclose(family.link.inverse(ETA), expected.mean())
    np.testing.assert_allclose(family.variance(expected.mean()), expected.var())
    assert family.at(family.coordinate)[0].dispersion == pytest.approx(dispersion)


@pytest.mark.parametrize(
    ("name", "dispersion", "censoring"), [*((*case, None) for case in CASES), ("gaussian", 0.3, np.arange(40) % 3 - 1)]
)
def test_derivatives_match_differences(name, dispersion, censoring):
    y = sample(name, dispersion)

    def terms(eta=ETA, phi=dispersion):
        family = FAMILIES[name](phi)
        kernel = censored_kernel(family, y, eta, censoring)
        return np.array([kernel.value, kernel.first, kernel.second(), censored_constant(family, y, censoring)[0]])

    family = FAMILIES[name](dispersion)
    kernel = censored_kernel(family, y, ETA, censoring)
    in_eta = (terms(eta=ETA + STEP) - terms(eta=ETA - STEP))[:3] / (2 * STEP)
    np.testing.assert_allclose([kernel.first, kernel.second(), kernel.third()], in_eta, rtol=1e-6, atol=1e-7)
    step = STEP * max(dispersion, 0.1)
    in_phi = (terms(phi=dispersion + step) - terms(phi=dispersion - step)) / (2 * step)
    exact = [kernel.value_by_dispersion(), *kernel.slopes_by_dispersion(), censored_constant(family, y, censoring)[1]]
    np.testing.assert_allclose(exact, in_phi, rtol=1e-6, atol=1e-6)


def test_negative_binomial_becomes_poisson():
    family, y = NegativeBinomial.at(0.0)[0], sample("poisson", 1)
    np.testing.assert_allclose(whole_density(family, y), whole_density(Poisson(), y), atol=1e-12)
    np.testing.assert_allclose(family.at_most(y, ETA), Poisson().at_most(y, ETA), atol=1e-10)
    score = family.kernel(y, ETA).value_by_dispersion() + family.constant(y)[1]
    np.testing.assert_allclose(score, ((y - np.exp(ETA)) ** 2 - y) / 2, atol=1e-10)


def test_a_quantile_residual_keeps_its_size_far_in_the_upper_tail():
    residual = quantile_residuals(Poisson(), np.array([60.0]), np.zeros(1), None, np.zeros(1))
    assert residual == pytest.approx(stats.norm.isf(stats.poisson.sf(59, 1)))
