"""Simulated studies for calibrating the diagnostics: correct models, and models with one planted fault."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from longmix.arrays import Floats

Draw = Callable[[np.random.Generator, int], Floats]
Shape = Callable[[pd.DataFrame], Any]
LAST_TIME = 9.0
SLOPES = "y ~ t + (t | id)"
INTERCEPTS = "y ~ t + (1 | id)"


def normal(random: np.random.Generator, n: int) -> Floats:
    return random.normal(size=n)


def skewed(shape: float) -> Draw:
    """A standardised gamma distribution, of skewness 2/√shape."""
    return lambda random, n: (random.gamma(shape, size=n) - shape) / np.sqrt(shape)


def heavy(df: float) -> Draw:
    return lambda random, n: random.standard_t(df, n) * np.sqrt(1 - 2 / df)


def one_at(distance: float) -> Draw:
    return lambda random, n: np.where(np.arange(n) == random.integers(n), distance, random.normal(size=n))


@dataclass(frozen=True)
class Study:
    """Times run from 0 to 9. By default the errors have SD 1, the intercepts 2 and the slopes 0.3."""

    fields: dict[str, Any] = field(default_factory=dict)
    subjects: int = 100
    visits: int = 6
    irregular: bool = False
    """Random times, and from one row per subject up to twice `visits`."""
    mean: Shape = lambda rows: 20 + rows.t
    intercept_sd: float = 2
    slope_sd: float = 0.3
    intercepts: Draw = normal
    slopes: Draw = normal
    errors: Draw = normal
    error_sd: Shape = lambda rows: 1
    correlation: float = 0
    """Between errors that are the average gap apart."""
    site_sd: float = 0
    ec50_sd: float | None = None
    """With this spread of log EC50 between subjects, the exposure has an Emax effect."""
    respond: Callable[[np.random.Generator, Floats, Floats], Any] = lambda random, latent, errors: latent + errors

    @property
    def spec(self) -> dict[str, Any]:
        return {"formula": SLOPES, "subject": "id", "time": "t"} | self.fields

    def simulate(self, seed: int) -> pd.DataFrame:
        random, count = np.random.default_rng(seed), self.subjects
        sizes = random.integers(1, 2 * self.visits, count) if self.irregular else np.full(count, self.visits)
        owner = np.repeat(np.arange(count), sizes)
        n, gap = len(owner), LAST_TIME / (self.visits - 1)
        visit = np.arange(n) - np.repeat(sizes.cumsum() - sizes, sizes)
        drawn = random.uniform(0, LAST_TIME, n)
        t = drawn[np.lexsort([drawn, owner])] if self.irregular else visit * gap
        rows = pd.DataFrame({"id": owner, "visit": visit, "t": t, "arm": np.array(["A", "B"])[owner % 2]})
        rows = rows.assign(site=owner // 10, age=random.uniform(40, 80, count)[owner], dose=random.lognormal(1, 1, n))
        errors = self.errors(random, n)
        for position in range(1, sizes.max() if self.correlation else 0):
            at = np.flatnonzero(visit == position)
            rho = self.correlation ** ((t[at] - t[at - 1]) / gap)
            errors[at] = rho * errors[at - 1] + np.sqrt(1 - rho**2) * errors[at]
        intercepts, slopes = self.intercepts(random, count)[owner], self.slopes(random, count)[owner]
        latent = np.asarray(self.mean(rows)) + self.intercept_sd * intercepts + self.slope_sd * slopes * t
        latent += self.site_sd * random.normal(size=count)[owner // 10]
        if self.ec50_sd is not None:
            dose = rows.dose.to_numpy()
            latent += 8 * dose / (dose + 3 * np.exp(self.ec50_sd * random.normal(size=count))[owner])
        return rows.assign(y=self.respond(random, latent, errors * np.asarray(self.error_sd(rows))))


def censored(_: np.random.Generator, latent: Floats, errors: Floats) -> Any:
    """About 30% of the values lie below the limit."""
    return np.where(latent + errors < 22, "<22", (latent + errors).astype(str))


def family(name: str, respond: Callable[[np.random.Generator, Floats], Floats], start: float, **fields: Any) -> Study:
    return Study(
        {"formula": INTERCEPTS, "family": name} | fields,
        mean=lambda rows: start + 0.1 * rows.t,
        intercept_sd=1.5 if name == "binomial" else 0.5,
        slope_sd=0,
        respond=lambda random, latent, _: respond(random, latent),
    )


def counts(random: np.random.Generator, latent: Floats) -> Floats:
    return random.poisson(np.exp(latent))


def overdispersed(random: np.random.Generator, latent: Floats) -> Floats:
    return random.poisson(np.exp(latent) * random.gamma(8, 1 / 8, len(latent)))


def events(random: np.random.Generator, latent: Floats) -> Floats:
    return random.binomial(1, expit(latent))


def curve(name: str, **fields: Any) -> Study:
    exposure_response = {"exposure": "dose", "curve": name} | fields
    return Study({"exposure_response": exposure_response}, ec50_sd=0)


LEVELS = Study({"formula": INTERCEPTS}, slope_sd=0)
POISSON, BINOMIAL = family("poisson", counts, 1), family("binomial", events, -0.5)
GEE = {"formula": "y ~ t", "method": "gee", "residual": {"correlation": "compound_symmetry"}}
BY_VISIT = {"formula": "y ~ factor(visit) * arm", "visit": "visit", "residual": {"correlation": "unstructured"}}

CORRECT = {
    "Random slopes, 100 × 6": Study(),
    "Small, 20 × 5": Study(subjects=20, visits=5),
    "Few long series, 8 × 60": replace(LEVELS, subjects=8, visits=60),
    "Two visits, 150 × 2": replace(LEVELS, subjects=150, visits=2),
    "Large, 2,000 × 6": Study(subjects=2000),
    "Irregular, with covariates": Study({"formula": "y ~ t * arm + age + log(dose) + (t | id)"}, irregular=True),
    "Spline in time": Study({"formula": "y ~ ns(t, 3) + (t | id)"}, irregular=True),
    "Log response": Study(
        {"formula": "log(y) ~ t + (t | id)"}, respond=lambda _, latent, errors: np.exp((latent + errors) / 5)
    ),
    "Sites": Study({"formula": f"{SLOPES} + (1 | site)"}, site_sd=2),
    "`car1`, irregular": Study({"residual": {"correlation": "car1"}}, irregular=True, correlation=0.4),
    "Variance function": Study(
        {"residual": {"variance": {"form": "exponential", "of": "t"}}}, error_sd=lambda rows: np.exp(rows.t / 9 - 0.7)
    ),
    "Unstructured MMRM": Study(BY_VISIT),
    "Emax curve": curve("emax"),
    "Emax curve, random EC50": replace(curve("emax", random=["ec50"]), subjects=60, visits=10, ec50_sd=0.8),
    "Emax curve, censored": replace(curve("emax"), mean=lambda rows: 16 + rows.t, respond=censored),
    "Censored": replace(LEVELS, respond=censored),
    "Poisson": POISSON,
    "Negative binomial": family("negative_binomial", overdispersed, 1),
    "Binomial": BINOMIAL,
    "Gamma": family("gamma", lambda random, latent: random.gamma(5, np.exp(latent) / 5), 1),
    "Beta": family("beta", lambda random, latent: random.beta(20 * expit(latent), 20 * expit(-latent)), -0.5),
    "GEE, wrong working correlation": Study(GEE, irregular=True, correlation=0.5),
    "GEE, Poisson": family("poisson", counts, 1, **GEE),
    "Fixed effects, serial errors": Study({"formula": "y ~ t + dose", "method": "fixed_effects"}, correlation=0.5),
}


class Fault(NamedTuple):
    check: str
    study: Study


def bend(size: float, start: float = 20, slope: float = 1) -> Shape:
    return lambda rows: start + slope * rows.t + size * (rows.t - LAST_TIME / 2) ** 2


FAULTS = {
    "Quadratic in time, 0.25 SD": Fault("curvature", Study(mean=bend(0.03))),
    "The same, irregular, 0.25 SD": Fault("curvature", Study(mean=bend(0.04), irregular=True)),
    "Saturating exposure fitted as straight": Fault("curvature", Study({"formula": f"{SLOPES} + dose"}, ec50_sd=0)),
    "Emax fitted as `linear`": Fault("curvature", curve("linear")),
    "Quadratic in time, Poisson": Fault("curvature", replace(POISSON, mean=bend(0.015, 1, 0.1))),
    "Quadratic in time, binomial": Fault("curvature", replace(BINOMIAL, mean=bend(0.07, -1, 0.1))),
    "Quadratic in time, GEE, 0.2 marginal SD": Fault("curvature", Study(GEE, mean=bend(0.07))),
    "SD doubles over time": Fault("spread", Study(error_sd=lambda rows: 0.7 + 0.7 * rows.t / LAST_TIME)),
    "SD 1.5 times as large in one arm": Fault(
        "spread", Study({"formula": f"{SLOPES} + arm"}, error_sd=lambda rows: np.where(rows.arm == "B", 1.5, 1))
    ),
    "SD proportional to the mean": Fault(
        "spread", Study(respond=lambda _, latent, errors: (latent - 10) * (1 + errors / 15))
    ),
    "Negative binomial (k = 8) fitted as Poisson": Fault("dispersion", family("poisson", overdispersed, 1)),
    "AR(1) of 0.3, random intercepts": Fault("serial_correlation", replace(LEVELS, correlation=0.3)),
    "AR(1) of 0.4, random slopes, 100 × 8": Fault("serial_correlation", Study(correlation=0.4, visits=8)),
    "CAR(1) of 0.2, irregular": Fault("serial_correlation", Study(correlation=0.2, irregular=True)),
    "Random slopes of SD 0.15 left out": Fault("serial_correlation", replace(LEVELS, slope_sd=0.15)),
    "Errors of skewness 1": Fault("normality", Study(errors=skewed(4))),
    "Errors from t with 4 df": Fault("normality", Study(errors=heavy(4))),
    "Exponential intercepts": Fault("random_effects_normality", Study(intercepts=skewed(1))),
    "Log-normal fitted as normal": Fault(
        "transformation", Study(respond=lambda _, latent, errors: np.exp((latent + errors) / 15))
    ),
    "One error of 8 SD": Fault("outlying_observations", Study(errors=one_at(8))),
    "One intercept of 6 SD": Fault("outlying_subjects", Study(intercepts=one_at(6))),
    "One slope of 7 SD among 40": Fault("influence", Study(slopes=one_at(7), subjects=40)),
    "Slopes that do not vary": Fault("boundary", Study(slope_sd=0)),
}
