"""A model declared from known parameters."""

from pydantic import ConfigDict, PositiveFloat

from longmix.schemas.base import Request
from longmix.schemas.spec import Spec


class DeclaredResidual(Request):
    variance: PositiveFloat | None = None
    """σ². Not used with `covariance`."""
    phi: float | list[float] | None = None
    """The correlation: one number, or one per lag (`toeplitz`) or pair of adjacent visits (`antedependence`)."""
    covariance: list[list[float]] | None = None
    """Under `unstructured`: R over the visits listed in `factors`."""
    delta: float | None = None
    """The exponent of a `power` or `exponential` variance."""
    variance_ratios: dict[str, PositiveFloat] | None = None
    """Under `per_level`: each level's variance divided by σ²."""


class DeclaredParameters(Request):
    fixed_effects: dict[str, float]
    """A value for every term."""
    random_effects: list[list[float]] = []
    """D, in the order of the formula's random terms."""
    residual: DeclaredResidual


class Declaration(Request):
    """A model with known parameters and no data."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "spec": {"formula": "y ~ t + (t | id)"},
                    "parameters": {
                        "fixed_effects": {"Intercept": 10, "t": 0.8},
                        "random_effects": [[4, -0.3], [-0.3, 0.09]],
                        "residual": {"variance": 1},
                    },
                }
            ]
        }
    )

    spec: Spec
    parameters: DeclaredParameters
