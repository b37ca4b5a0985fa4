"""The short cut for one subject's plain rows gives what the full reading of a request gives, refusals included."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import longmix
from longmix import InputError
from longmix.questions import asked
from longmix.questions.evidence import EvidenceFinder
from longmix.questions.predictions import predict
from longmix.schemas.prediction import PredictionRequest

STUDY = longmix.example_study(40, seed=3)
STUDY = STUDY.assign(stage=STUDY.id.str[1:].astype(int) % 3 + 1, count=STUDY.marker.round() % 7)
STUDY = STUDY.assign(twin=STUDY.age * 2, high=np.where(STUDY.marker > STUDY.marker.median(), "yes", "no"))
STUDY.loc[STUDY.index % 11 == 0, "age"] = None
SPECS = [
    {"formula": "marker ~ 1 + (1 | id)"},
    {"formula": "marker ~ years * arm + age + (years | id)"},
    {"formula": "marker ~ years + exposure + (1 | id)", "time": "years"},
    {"formula": "marker ~ 0 + arm + arm:years:age + (0 + years | id)"},
    {"formula": "marker ~ years + age + twin + (1 | id)", "where": {"arm": ["treated"]}},
    {"formula": "marker ~ years * stage * arm + (years || id)", "factors": {"stage": [3, 1, 2]}},
    {"formula": "log(marker) ~ ns(years, 3) * factor(stage) + I(age^2) + (poly(years, 1) | id)", "time": "years"},
    {"formula": "I(marker - age) ~ arm:factor(stage) + stage:years + (1 | id)"},
    {"formula": "marker ~ years + (1 | id)", "censoring": {"lower_limit": 55}},
    {"formula": "high ~ years + arm + (1 | id)", "family": "binomial"},
    {"formula": "count ~ years + arm + (1 | id)", "family": "poisson"},
    {"formula": "marker ~ years * arm", "subject": "id", "method": "gee", "time": "years"},
    {
        "formula": "marker ~ years + age",
        "subject": "id",
        "method": "gee",
        "time": "years",
        "residual": {"correlation": "car1"},
    },
    {"formula": "marker ~ arm", "subject": "id", "method": "gee", "residual": {"correlation": "compound_symmetry"}},
    {"formula": "marker ~ years + years:arm", "subject": "id", "method": "fixed_effects"},
]
NUMBERS = st.integers(0, 70) | st.floats(0.01, 70)
CLEAN = {
    **dict.fromkeys(["years", "age", "twin", "exposure", "marker"], NUMBERS),
    "arm": st.sampled_from(["control", "treated"]),
    "stage": st.sampled_from([1, 2, 3, 2.0]),
    "count": st.integers(0, 9),
    "high": st.sampled_from(["yes", "no"]),
}
ODD = st.sampled_from([None, "", "NA", "2", " treated ", "Control", "<60", True, -1, 0, 2.5, 1e30, 10**20, "S002"])
SUBJECTS = st.sampled_from(["S001", "S002", " S003", "S040", "new", 7, ""])


@st.composite
def rows_of(draw, subject):
    rows = draw(st.lists(st.fixed_dictionaries(CLEAN | {"id": st.just(subject)}), min_size=1, max_size=3))
    row, name = draw(st.sampled_from(rows)), draw(st.sampled_from([*CLEAN, "id"]))
    slip = draw(st.sampled_from(["none", "none", "value", "absent", "case"]))
    if slip == "value":
        row[name] = draw(ODD)
    elif slip == "case":
        row[name.upper()] = row.pop(name)
    elif slip == "absent":
        del row[name]
    return rows


@st.composite
def requests(draw):
    subject = draw(SUBJECTS)
    if draw(st.booleans()):
        times = draw(st.lists(NUMBERS | ODD.filter(lambda value: value is not None), min_size=1, max_size=2))
        at = draw(st.just({}) | st.fixed_dictionaries({}, optional={name: CLEAN[name] for name in ("arm", "years")}))
        return PredictionRequest(subjects=[subject], times=times, at=at)
    return PredictionRequest(rows=draw(rows_of(subject)), history=draw(st.none() | rows_of(subject)))


@cache
def readers(position):
    state, pages = longmix.fit(STUDY, SPECS[position]).save()
    fitted = longmix.Model.load(state, pages.__getitem__).fitted
    usual, full = (asked.RequestReader(EvidenceFinder(fitted)) for _ in range(2))
    assert usual._plain is not None
    full._plain = None
    return usual, full


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for part in (value.values() if isinstance(value, dict) else value) for leaf in leaves(part)]
    return [value]


def outcome(reader, request):
    try:
        with np.errstate(all="ignore"):
            return leaves(predict(reader, request).model_dump())
    except InputError as error:
        return [error.code, str(error)]


@pytest.mark.parametrize("position", range(len(SPECS)))
@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(asking=requests())
def test_both_readings_agree(position, asking):
    usual, full = readers(position)
    expected = [pytest.approx(leaf, rel=1e-9) if type(leaf) is float else leaf for leaf in outcome(full, asking)]
    assert outcome(usual, asking) == expected


@pytest.mark.parametrize("position", [1, 3, 5, 6])
def test_clean_requests_take_the_short_cut(position):
    row = {"id": "S002", "years": 1.5, "age": 60, "arm": "treated", "stage": 2}
    for fields in (
        {"rows": [row, row]},
        {"rows": [row], "history": [row | {"marker": 70}]},
        {"subjects": ["S002"], "times": [0, 1]},
    ):
        assert readers(position)[0]._plain.read(PredictionRequest(**fields)) is not None


def test_a_subject_keeps_the_spelling_of_a_level_that_is_also_a_number():
    study = STUDY.assign(lot=STUDY.stage.map({1: "1.1", 2: "1.10", 3: "2.0"}))
    state, pages = longmix.fit(study, "marker ~ years + years:lot + factor(lot) + (1 | id)").save()
    model = longmix.Model.load(state, pages.__getitem__)
    [short] = model.predict(subjects=["S022"], times=[1]).predictions
    spelt, other = model.predict(rows=[{"id": "S022", "years": 1, "lot": lot} for lot in ("1.10", "1.1")]).predictions
    assert short.population.estimate == pytest.approx(spelt.population.estimate)
    assert short.population.estimate != pytest.approx(other.population.estimate)


def test_a_saved_model_without_subjects_refuses_a_named_one():
    state, pages = longmix.fit(STUDY, "marker ~ years + arm", time="years").save()
    with pytest.raises(InputError, match="'arm' is not known"):
        longmix.Model.load(state, pages.__getitem__).predict(subjects=["3"], times=[0])
