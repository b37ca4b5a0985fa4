"""What a difference on the model's scale means in the units that were measured."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.response import Transformation, response_transformation
from longmix.families.catalogue import FAMILIES
from longmix.fitted.state import Band
from longmix.schemas.prediction import Scale

# A transformation that equals the logit at these values is the logit.
PROPORTIONS = np.array([0.1, 0.4, 0.8])


@dataclass(frozen=True)
class DifferenceScale:
    """A difference d is reported as factor × d, or as the ratio exp(factor × d)."""

    meaning: str
    factor: float = 1.0
    is_ratio: bool = False

    def convert(self, band: Band) -> Band:
        """The standard error is the delta method's."""
        with np.errstate(over="ignore", invalid="ignore"):
            values: Floats = self.factor * np.array([band.estimate, band.lower, band.upper])
            estimate, *ends = np.exp(values) if self.is_ratio else values
            std_error = band.std_error * abs(self.factor) * (estimate if self.is_ratio else 1)
        return Band(estimate, std_error, np.minimum(*ends), np.maximum(*ends))


def model_scale_name(encoding: Encoding) -> str:
    link = FAMILIES[encoding.spec.family].link.name
    return encoding.response_name if link == "identity" else f"the {link} of the mean of {encoding.response_name}"


def is_measured_scale(encoding: Encoding) -> bool:
    """Whether the model's scale is already that of the measurements."""
    transformation = response_transformation(encoding)
    return FAMILIES[encoding.spec.family].link.name == "identity" and bool(transformation and not transformation.steps)


def _of_transformed(transformation: Transformation) -> DifferenceScale | None:
    column = transformation.column
    if transformation.is_linear:
        return DifferenceScale(f"Differences in {column}", float(1 / transformation.slope(np.zeros(1))[0]))
    if transformation.log_factor is not None:
        return DifferenceScale(f"Ratios of geometric means of {column}", transformation.log_factor, is_ratio=True)
    if np.allclose(transformation.forward(PROPORTIONS), logit(PROPORTIONS)):
        return DifferenceScale(f"Odds ratios of the median of {column}", is_ratio=True)
    return None


def difference_scale(encoding: Encoding, scale: Scale) -> DifferenceScale:
    """Where a difference has no counterpart in the measured units, as under a square root, it stays as it is."""
    unchanged = DifferenceScale(f"Differences in {model_scale_name(encoding)}")
    if scale == "model":
        return unchanged
    link, transformation = FAMILIES[encoding.spec.family].link.name, response_transformation(encoding)
    if link == "identity":
        return (transformation and _of_transformed(transformation)) or unchanged
    whose = ", at equal random effects" if encoding.formula.random and encoding.spec.method != "gee" else ""
    ratios = "Odds ratios" if link == "logit" else "Ratios of means"
    return DifferenceScale(f"{ratios} of {encoding.response_name}{whose}", is_ratio=True)
