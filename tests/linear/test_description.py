"""The sentence about the mean, which every kind of model writes alike."""

import pytest

import longmix

STUDY = longmix.example_study(20)
CURVE = {"exposure": "exposure", "curve": "linear"}


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"method": "gee"},
        {"method": "gee", "family": "gamma"},
        {"method": "fixed_effects"},
        {"family": "gamma"},
        {"exposure_response": CURVE},
        {"exposure_response": CURVE | {"random": ["slope"]}},
    ],
    ids=str,
)
@pytest.mark.parametrize(("term", "ending"), [("", "."), ("+ offset(log(age))", ", plus the offset.")])
def test_the_mean_is_described_with_its_link_and_offset(fields, term, ending):
    mean = longmix.fit(STUDY, f"marker ~ years {term} + (1 | id)", **fields).summary().description.mean
    assert mean.startswith("The log of the mean of marker" if "family" in fields else "The mean of marker")
    assert mean.endswith(f"is the sum of an intercept, years{ending}")
