"""One small model of each kind."""

from functools import cache

import numpy as np
import pandas as pd

import longmix

SLOPES = "marker ~ years * arm + age + (years | id)"
DECLARED = {
    "fixed_effects": {"Intercept": 50, "years": 2},
    "random_effects": [[16, 1.2], [1.2, 1]],
    "residual": {"variance": 2.25},
}


@cache
def study():
    frame, random = longmix.example_study(48), np.random.default_rng(3)
    level, subject = (frame.marker - 52) / 6, frame.id.str[1:].astype(int)
    return frame.assign(
        site=[f"site {number % 6}" for number in subject],
        plate=random.integers(0, 8, len(frame)),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta((365 * frame.years + 9 * subject).round(), unit="D"),
        week=frame.visit.str[6:].astype(int) * 4,
        events=random.poisson(np.exp(1 + level / 2)),
        high=np.where(random.random(len(frame)) < 1 / (1 + np.exp(-level)), "yes", "no"),
        share=random.beta(10 / (1 + np.exp(-level)), 10 / (1 + np.exp(level))),
        effect=frame.marker + 30 * frame.exposure / (6 + frame.exposure),
    )


@cache
def dosing():
    """A dose's concentration over a day, and a response that follows it through an effect compartment."""
    random, hours = np.random.default_rng(4), np.array([0, 0.5, 1, 2, 3, 4, 6, 8, 12, 18, 24])
    dose, subject, time = np.repeat(np.tile([5, 20, 80], 6), 11), np.repeat(np.arange(18), 11), np.tile(hours, 18)
    plasma, at_site = (dose * (np.exp(-0.2 * time) - np.exp(-rate * time)) for rate in (2, 0.5))
    response = 20 + random.normal(0, 2, 18)[subject] + 15 * at_site / (5 + at_site) + random.normal(0, 1, len(time))
    return pd.DataFrame({"id": subject, "hours": time, "plasma": plasma, "response": response})


TIMED = {"time": "years"}
EMAX = {"exposure": "exposure", "curve": "emax"}
SPECS = {
    "slopes": {"formula": SLOPES},
    "timeless": {"formula": "marker ~ arm + (1 | id)"},
    "no_subjects": {"formula": "marker ~ years * arm"},
    "unstructured": {
        "formula": "marker ~ visit * arm + sex",
        "subject": "id",
        "visit": "visit",
        "time": "years",
        "residual": {"correlation": "unstructured"},
    },
    "visits_and_time": {
        "formula": "marker ~ years + (1 | id)",
        "time": "years",
        "visit": "visit",
        "residual": {"correlation": "ar1", "variance": {"form": "per_level", "of": "arm"}},
    },
    "numbered_visits": {"formula": "marker ~ week * arm + (1 | id)", "visit": "week"},
    "lagged": {
        "formula": "log(marker) ~ years + within(exposure) + lag(exposure) + (1 | id)",
        "time": "years",
        "residual": {"correlation": "car1", "variance": {"form": "power", "of": "fitted"}},
    },
    "dates": {"formula": "marker ~ ns(day, 2) + (1 | id)", "time": "day"},
    "sites": TIMED | {"formula": "marker ~ years + (1 | site/id) + (1 | plate)", "subject": "id"},
    "counts": TIMED | {"formula": "events ~ years * arm + (1 | id)", "family": "poisson"},
    "binary": TIMED | {"formula": "high ~ years * arm + (1 | id)", "family": "binomial"},
    "shares": TIMED | {"formula": "share ~ years + (1 | id)", "family": "beta"},
    "censored": TIMED | {"formula": "log(marker) ~ years + (1 | id)", "censoring": {"lower_limit": 48}},
    "gee": TIMED | {"formula": "events ~ years * arm", "subject": "id", "method": "gee", "family": "poisson"},
    "fixed_effects": TIMED | {"formula": "marker ~ years * arm", "subject": "id", "method": "fixed_effects"},
    "curve": {"formula": "effect ~ years + (1 | id)", "time": "years", "exposure_response": EMAX},
    "random_curve": {
        "formula": "effect ~ years + (1 | id)",
        "time": "years",
        "quadrature_points": 1,
        "exposure_response": EMAX | {"random": ["emax"]},
    },
    "delayed": {
        "formula": "response ~ 1 + (1 | id)",
        "time": "hours",
        "exposure_response": {"exposure": "plasma", "curve": "emax", "delay": "effect_compartment"},
    },
    "declared": {"formula": "marker ~ years + (years | id)"},
}


@cache
def model(name):
    if name == "declared":
        return longmix.declare(SPECS[name], DECLARED)
    return longmix.fit(dosing() if name == "delayed" else study(), SPECS[name])


def layers(chart, mark=None, series=None):
    """The rows of each layer that has this mark and this entry of the legend."""
    names = next((own["value"] for own in chart["params"] if own["name"] == "series"), [])
    found = [
        pd.DataFrame(layer["data"]["values"])
        for panel in chart.get("concat", [chart])
        for layer in panel["layer"]
        if mark in (None, layer["mark"]["type"])
    ]
    if series is not None:
        found = [rows[rows.series == names.index(series)] for rows in found if "series" in rows]
    return [rows for rows in found if len(rows)]
