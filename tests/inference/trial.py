"""The simulated trial of tests/reference/inference.R, and what R says about it."""

import json
from pathlib import Path

import pandas as pd
import pytest

import longmix

DIRECTORY = Path(__file__).parents[1] / "reference"
REFERENCE = json.loads((DIRECTORY / "inference.json").read_text())
TRIAL = pd.read_csv(DIRECTORY / "inference.csv")


def fit(formula, data=TRIAL, **spec):
    return longmix.fit(data, formula=formula, **{"subject": "id"} | spec)


def by_visit(correlation, **residual):
    return {"visit": "visit", "time": "week", "residual": {"correlation": correlation, **residual}}


def reloaded(model):
    saved = model.save()
    return longmix.Model.load(saved.state, saved.pages.__getitem__)


def refusal(call, *arguments, **fields):
    with pytest.raises(longmix.InputError) as caught:
        call(*arguments, **fields)
    return caught.value


def codes(reply):
    return [warning.code for warning in reply.warnings]


def declared():
    spec = {"formula": "log(y) ~ t * arm + (1 | id)", "factors": {"arm": ["A", "B"]}}
    effects = {"Intercept": 1, "t": 0.5, "arm[B]": 0.2, "t:arm[B]": -0.1}
    return longmix.declare(spec, {"fixed_effects": effects, "random_effects": [[0.3]], "residual": {"variance": 0.1}})
