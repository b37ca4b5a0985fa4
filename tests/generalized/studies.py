"""Simulated studies, and each family's distribution as SciPy has it."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import longmix

DISPERSION = {"gaussian": 0.3, "gamma": 0.25, "poisson": 1.0, "negative_binomial": 0.4, "binomial": 1.0, "beta": 0.08}
FAMILY_NAMES = list(DISPERSION)
LOWER, UPPER = 0.3, 2.2


def distribution(family, predictor, dispersion):
    k, mean = 1 / dispersion, np.exp(predictor)
    return {
        "gaussian": lambda: stats.norm(predictor, np.sqrt(dispersion)),
        "gamma": lambda: stats.gamma(k, scale=mean / k),
        "poisson": lambda: stats.poisson(mean),
        "negative_binomial": lambda: stats.nbinom(k, k / (k + mean)),
        "binomial": lambda: stats.bernoulli(expit(predictor)),
        "beta": lambda: stats.beta((k - 1) * expit(predictor), (k - 1) * expit(-predictor)),
    }[family]()


def log_density(family, response, predictor, dispersion):
    own = distribution(family, predictor, dispersion)
    return own.logpmf(response) if hasattr(own.dist, "pmf") else own.logpdf(response)


def study(family, n_subjects=60, seed=0, intercept_sd=0.8, slope_sd=0.25, visits=6):
    """`eta` is the true linear predictor."""
    generator = np.random.default_rng(seed)
    subject = np.repeat(np.arange(n_subjects), visits)
    t = np.tile(np.linspace(0, 3, visits), n_subjects) + generator.uniform(0, 0.3, len(subject))
    intercept, slope = generator.normal(size=(2, n_subjects))[:, subject]
    eta = 0.3 + 0.25 * t - 0.4 * (subject % 2) + intercept_sd * intercept + slope_sd * slope * t
    y = distribution(family, eta, DISPERSION[family]).rvs(random_state=generator)
    names = [f"s{at}" for at in subject]
    return pd.DataFrame({"id": names, "t": t, "arm": subject % 2, "y": y, "eta": eta})


def spec(family, effects="(t | id)", **fields):
    """The Gaussian family is censored on both sides."""
    censoring = {"lower_limit": LOWER, "upper_limit": UPPER} if family == "gaussian" else None
    return {"formula": f"y ~ t + arm + {effects}", "family": family, "censoring": censoring, **fields}


@cache
def fitted(family):
    return longmix.fit(study(family), spec(family))


def dense_posterior(family, rows, coefficients, covariance, dispersion, points=121):
    """A grid of one subject's (intercept, slope), and each node's share of that subject's likelihood."""
    axis = np.linspace(-7, 7, points)
    standard = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    values, vectors = np.linalg.eigh(covariance)
    effects = standard @ (vectors * np.sqrt(np.maximum(values, 0))).T
    t, y = rows.t.to_numpy(), rows.y.to_numpy()
    eta = coefficients[0] + coefficients[1] * t + coefficients[2] * rows.arm.to_numpy() + effects @ [t**0, t]
    terms = log_density(family, y, eta, dispersion)
    if family == "gaussian":
        own = distribution(family, eta, dispersion)
        terms = np.where(y < LOWER, own.logcdf(LOWER), np.where(y > UPPER, own.logsf(UPPER), terms))
    return effects, np.exp(terms.sum(axis=1)) * stats.norm.pdf(standard).prod(axis=1) * (axis[1] - axis[0]) ** 2


def parameters(model):
    state = model.fitted.state
    return state.coefficients.estimate, state.random_factor @ state.random_factor.T, state.dispersion


def table(model):
    return np.array([[effect.estimate, effect.std_error] for effect in model.summary().fixed_effects])
