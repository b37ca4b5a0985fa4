"""What every correlation structure provides.

A structure holds only its layout (which visits, what time scale). Its parameters `theta` are unconstrained and scaled
so that a change of 1 is substantial, whatever the units of the data; the optimiser relies on that.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.records import Record
from longmix.residuals.precision import Precision
from longmix.schemas.declaration import DeclaredResidual
from longmix.schemas.summary import ResidualParameter

# Closer than this to a limit of its range, a correlation is on the boundary for any practical purpose. The optimiser
# ends much closer when that is where the optimum lies.
BOUNDARY_DISTANCE = 1e-6


class Correlation(Record):
    words: ClassVar[str]
    """Completes "Residuals are ..."."""
    declared_by: ClassVar[str | None] = "phi"
    """The field of a declared model that holds the parameters."""

    @classmethod
    @abstractmethod
    def learn(cls, design: Design, visits: Sequence[str], residuals: Floats) -> tuple[Self, list[Floats]]:
        """The layout for these rows, and parameters to start from given their least-squares residuals."""

    @classmethod
    @abstractmethod
    def declare(cls, given: DeclaredResidual, visits: Sequence[str]) -> tuple[Self, Floats]:
        """The layout and parameters that a user's values describe."""

    @abstractmethod
    def precision(self, theta: Floats, design: Design) -> Precision:
        """C⁻¹ over the design's rows. Raises LinAlgError where C is not positive definite."""

    @abstractmethod
    def matrix(self, theta: Floats, occasions: Design) -> Floats:
        """C among the rows of one subject."""

    @abstractmethod
    def interpolate(
        self, theta: Floats, measured: Design, rows: Floats, new: Design, subject: Integers
    ) -> tuple[Floats, Floats]:
        """Predict residuals at new rows from the same subject's measured ones.

        `subject` gives each new row's subject in `measured`, or -1. Returns the predictor applied to the (c, n)
        `rows`, as (c, n_new), and the variance that remains at each new row.
        """

    @abstractmethod
    def report(self, theta: Floats, deviations: Floats, level: float) -> list[ResidualParameter]:
        """The parameters on their natural scale, with intervals."""

    def variances(self, theta: Floats, design: Design) -> Floats:
        """The diagonal of C."""
        return np.ones(design.n_rows)

    def boundary(self, theta: Floats) -> str | None:
        """What lies on the boundary and what to do about it, if anything does."""
        return None


def declared_correlations(given: DeclaredResidual, count: int, lowest: float = -1) -> Floats:
    values = np.atleast_1d(np.array([] if given.phi is None else given.phi, dtype=float))
    if len(values) != count or (abs(values) >= 1).any() or (values < lowest).any():
        wanted = "one number" if count == 1 else f"a list of {count} numbers"
        raise InputError("invalid_parameters", f"residual.phi must be {wanted} between {lowest:g} and 1, short of ±1.")
    return values


def near_perfect(correlations: Floats) -> str | None:
    if (1 - abs(correlations) < BOUNDARY_DISTANCE).any():
        return "A residual correlation is ±1. Look for duplicated measurements, or use a simpler correlation."
    return None
