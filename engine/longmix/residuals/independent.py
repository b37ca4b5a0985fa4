"""Uncorrelated residuals."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.design.record import Design
from longmix.residuals.correlation import Correlation
from longmix.residuals.precision import IdentityPrecision, Precision
from longmix.schemas.declaration import DeclaredResidual
from longmix.schemas.summary import ResidualParameter


class Independent(Correlation):
    name: Literal["independent"] = "independent"
    words = "independent"
    declared_by = None

    @classmethod
    def learn(cls, design: Design, visits: Sequence[str], residuals: Floats) -> tuple[Self, list[Floats]]:
        return cls(), [np.zeros(0)]

    @classmethod
    def declare(cls, given: DeclaredResidual, visits: Sequence[str]) -> tuple[Self, Floats]:
        return cls(), np.zeros(0)

    def precision(self, theta: Floats, design: Design) -> Precision:
        return IdentityPrecision()

    def matrix(self, theta: Floats, occasions: Design) -> Floats:
        return np.eye(occasions.n_rows)

    def interpolate(
        self, theta: Floats, measured: Design, rows: Floats, new: Design, subject: Integers
    ) -> tuple[Floats, Floats]:
        return np.zeros((len(rows), new.n_rows)), np.ones(new.n_rows)

    def report(self, theta: Floats, deviations: Floats, level: float) -> list[ResidualParameter]:
        return []
