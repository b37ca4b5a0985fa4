"""Simulated tables and specs that the benchmarks time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

GROWTH = "y ~ t * arm + age + sex + (t | id)"


def _ids(subject: np.ndarray) -> np.ndarray:
    return np.array([f"P{number:06}" for number in range(subject.max() + 1)], dtype=object)[subject]


def cohort(n_subjects: int, phi: float = 0.0, seed: int = 1) -> pd.DataFrame:
    """3 to 13 irregular visits a subject, with a random intercept and slope. `phi` correlates the residuals."""
    random = np.random.default_rng(seed)
    sizes = random.integers(3, 14, n_subjects)
    attended = np.arange(13) < sizes[:, None]
    gaps = random.uniform(0.1, 0.9, attended.shape)
    noise = random.normal(size=attended.shape)
    for visit in range(1, 13):
        rho = phi ** gaps[:, visit]
        noise[:, visit] = rho * noise[:, visit - 1] + np.sqrt(1 - rho**2) * noise[:, visit]
    subject, t = attended.nonzero()[0], (gaps.cumsum(axis=1) - gaps[:, :1])[attended]
    treated, male = random.random((2, n_subjects))[:, subject] < 0.5
    age = random.normal(60, 10, n_subjects).round(1)[subject]
    intercept, slope = random.multivariate_normal([0, 0], [[4, 0.2], [0.2, 0.25]], n_subjects, method="cholesky")[
        subject
    ].T
    y = 10 + intercept + (0.8 - 0.3 * treated + slope) * t + 0.05 * age + 0.5 * male + noise[attended]
    event = random.random(len(t)) < 1 / (1 + np.exp(0.8 - intercept / 2 - 0.2 * t + 0.4 * treated))
    arm, sex = np.where(treated, "B", "A"), np.where(male, "M", "F")
    return pd.DataFrame({"id": _ids(subject), "t": t, "arm": arm, "age": age, "sex": sex, "y": y, "event": event * 1})


def trial(
    n_subjects: int, n_visits: int = 10, retained: float = 0.6, rho: float = 0.6, scale: float = 1.0, seed: int = 1
) -> pd.DataFrame:
    """Scheduled visits with growing variance, where subjects with high values drop out sooner."""
    random = np.random.default_rng(seed)
    visits = np.arange(n_visits)
    correlation = rho + (1 - rho) * 0.7 ** abs(visits[:, None] - visits)
    noise = random.multivariate_normal(np.zeros(n_visits), correlation, n_subjects, method="cholesky")
    treated, baseline = random.random(n_subjects) < 0.5, random.normal(50, 8, n_subjects)
    y = 0.6 * baseline[:, None] + 0.3 * visits * (1 + treated[:, None]) + noise * np.linspace(3, 6, n_visits)
    leaves = random.random(noise.shape) < (1 - retained ** (1 / (n_visits - 1))) * np.exp(0.3 * noise)
    subject, visit = (leaves.cumsum(axis=1) - leaves == 0).nonzero()
    return pd.DataFrame(
        {
            "id": _ids(subject),
            "visit": np.array([f"V{number + 1:02}" for number in visits])[visit],
            "arm": np.where(treated, "B", "A")[subject],
            "baseline": baseline[subject],
            "y": scale * y[subject, visit],
        }
    )


def dosing(n_subjects: int, seed: int = 1) -> pd.DataFrame:
    """Ten samples after one dose. `y` follows an Emax curve with a random EC50, and `turnover` an inhibited pool."""
    random = np.random.default_rng(seed)
    times = np.array([0, 0.5, 1, 2, 3, 4, 6, 8, 12, 24])
    dose = random.choice([5, 15, 40, 100], n_subjects) * random.lognormal(0, 0.3, n_subjects)
    concentration = dose[:, None] * (np.exp(-0.2 * times) - np.exp(-1.5 * times))
    ec50, level = random.lognormal(np.log(10), 0.5, (n_subjects, 1)), random.normal(0, 3, (n_subjects, 1))
    pool = np.ones(concentration.shape)
    for at, gap in enumerate(np.diff(times), start=1):
        pool[:, at] = pool[:, at - 1]
        for share in (np.arange(200) + 0.5) / 200:
            between = concentration[:, at - 1] * (1 - share) + concentration[:, at] * share
            pool[:, at] += gap / 200 * 0.3 * (1 - 0.8 * between / (10 + between) - pool[:, at])
    means = {"y": 50 + 30 * concentration / (ec50 + concentration), "turnover": 50 * pool}
    columns = {name: (mean + level + random.normal(0, 2, pool.shape)).ravel() for name, mean in means.items()}
    subject = np.arange(n_subjects).repeat(len(times))
    return pd.DataFrame(
        {"id": _ids(subject), "t": np.tile(times, n_subjects), "conc": concentration.ravel(), **columns}
    )


def panel(n_biomarkers: int, n_subjects: int = 150, seed: int = 1) -> pd.DataFrame:
    """Six visits, with each biomarker's own variances and 2% of its values missing."""
    random = np.random.default_rng(seed)
    biomarker, subject, t = np.indices((n_biomarkers, n_subjects, 6)).reshape(3, -1)
    sd = random.uniform([0.5, 0.05], [2, 0.5], (n_biomarkers, 1, 2))
    intercept, slope = (sd * random.normal(size=(n_biomarkers, n_subjects, 2)))[biomarker, subject].T
    effect = random.normal(0, 0.1, n_biomarkers)[biomarker] * (subject % 2)
    y = 10 + intercept + (0.2 + effect + slope) * t + random.normal(size=len(t))
    y[random.random(len(y)) < 0.02] = np.nan
    names = np.array([f"protein{number}" for number in range(n_biomarkers)], dtype=object)[biomarker]
    return pd.DataFrame({"analyte": names, "id": _ids(subject), "t": t, "arm": np.where(subject % 2, "B", "A"), "y": y})


@dataclass(frozen=True)
class Workload:
    title: str
    table: Callable[[], pd.DataFrame]
    spec: dict[str, Any]
    target: float | None
    """Times as fast as the fastest peer."""
    peers: list[str] = field(default_factory=list)
    by: str | None = None


_LINEAR_PEERS = ["mixedlm", "lme-python", "mixedlm-rs", "lme4"]
MMRM = {
    "formula": "y ~ baseline + arm * visit",
    "subject": "id",
    "visit": "visit",
    "residual": {"correlation": "unstructured"},
}
_EMAX = {"exposure": "conc", "curve": "emax"}
WORKLOADS = {
    "small": Workload("Random slope, 200 subjects", partial(cohort, 200), {"formula": GROWTH}, 2, _LINEAR_PEERS),
    "medium": Workload("The same, 5,000 subjects", partial(cohort, 5000), {"formula": GROWTH}, 4, _LINEAR_PEERS),
    "large": Workload("The same, 100,000 subjects", partial(cohort, 100_000), {"formula": GROWTH}, 8, _LINEAR_PEERS),
    "car1": Workload(
        "The same with CAR(1), 2,000 subjects",
        partial(cohort, 2000, phi=0.3),
        {"formula": GROWTH, "time": "t", "residual": {"correlation": "car1"}},
        50,
        ["nlme-car1"],
    ),
    "mmrm": Workload("Unstructured MMRM, 1,000 × 10", partial(trial, 1000), MMRM, 20, ["mmrm"]),
    "kenward_roger": Workload(
        "The same, Kenward-Roger", partial(trial, 1000), MMRM | {"df": "kenward_roger"}, 50, ["mmrm-kr"]
    ),
    "emax": Workload(
        "Emax, random baseline and EC50, 500 × 10",
        partial(dosing, 500),
        {"formula": "y ~ 1 + (1 | id)", "exposure_response": _EMAX | {"random": ["ec50"]}},
        3,
        ["nlme-emax"],
    ),
    "turnover": Workload(
        "Turnover, 500 × 10",
        partial(dosing, 500),
        {
            "formula": "turnover ~ 1 + (1 | id)",
            "time": "t",
            "exposure_response": _EMAX | {"delay": "turnover_production"},
        },
        None,
    ),
    "gee": Workload(
        "Exchangeable GEE, 5,000 subjects",
        partial(cohort, 5000),
        {"formula": GROWTH, "method": "gee", "vcov": "cr0", "residual": {"correlation": "compound_symmetry"}},
        10,
        ["geepack"],
    ),
    "binomial": Workload(
        "Binomial, Laplace, 5,000 subjects",
        partial(cohort, 5000),
        {"formula": "event ~ t * arm + age + sex + (1 | id)", "family": "binomial", "quadrature_points": 1},
        5,
        ["mixedlm-binomial", "glmmTMB"],
    ),
    "panel": Workload(
        "Panel, 300 biomarkers × 150 subjects",
        partial(panel, 300),
        {"formula": "y ~ t * arm + (t | id)"},
        5,
        ["lme-python-loop", "mixedlm-loop"],
        by="analyte",
    ),
}
