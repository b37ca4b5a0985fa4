"""A curve with its data. A point is the coefficients of an orthonormal basis of X, then the free working parameters."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.curves.curve import Curve, Mean
from longmix.curves.descent import Quadratic, Surface
from longmix.curves.space import Space, extents
from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.errors import InputError, listing
from longmix.estimation.estimate import Estimate
from longmix.estimation.working import independent_columns, orthonormal_columns, triangle

Gram: TypeAlias = Callable[[Floats], Floats]
"""A V⁻¹ A' for (c, n) rows A."""

# A derivative this small beside the response is underflow, far out on a flat end of the curve.
VANISHED_SLOPE = 1e-100


def gram_of(found: Estimate) -> Gram:
    problem, point, variance = found.problem, found.optimum.point, found.residual.variance
    return lambda columns: np.asarray(problem.row_terms(point, columns).gram[0] / variance)


class CurveProblem:
    def __init__(self, design: Design, encoding: Encoding, curve: Curve) -> None:
        assert design.response is not None
        self.design, self.encoding, self.curve, self.response = design, encoding, curve, design.response
        self.system = curve.delay(design)
        self.offset = np.zeros(1) if design.offset is None else design.offset
        columns, self.basis = orthonormal_columns(design.fixed, self.response - self.offset, encoding.has_intercept)
        self.columns = columns[:-1]
        self.space = Space.of(curve, self.system, len(self.columns))
        self.least_squares = self.columns @ (self.response - self.offset) / design.n_rows
        self._refuse_unidentified()

    def baseline(self, point: Floats) -> Floats:
        return np.asarray(point[: len(self.columns)] @ self.columns + self.offset)

    def mean(self, point: Floats, wanted: Sequence[str]) -> Mean:
        return self.curve.mean(self.system, self.baseline(point), self.curve.values(point[self.space.own]), wanted)

    def derivatives(self, mean: Mean) -> Floats:
        """(k, n) those of the mean, in the point's own coordinates."""
        return np.vstack([self.columns * mean.by_baseline, *mean.slopes])

    def located(self, point: Floats) -> dict[str, Any]:
        """The fields of `Coefficients` that do not concern their errors."""
        basis, working = self.basis, point[self.space.own]
        return {
            "names": (*self.encoding.fixed_names, *self.curve.free),
            "estimate": np.concatenate([basis.to_fixed @ point[: len(self.columns)], self.curve.natural(working)]),
            "null_space": np.pad(basis.null_space, ((0, len(working)), (0, 0))),
            "aliased": basis.aliased,
        }

    def squares(self, gram: Gram) -> Surface:
        """The deviance with V held, and its Gauss-Newton curvature."""

        def surface(point: Floats) -> Quadratic:
            mean = self.mean(point, self.curve.free)
            columns = np.vstack([self.derivatives(mean), self.response - mean.value])
            products = gram(columns) if np.isfinite(columns).all() else np.full((len(columns),) * 2, np.inf)
            return Quadratic(point, products[-1, -1], -2 * products[:-1, -1], 2 * products[:-1, :-1])

        return surface

    def linearised(self, point: Floats, held: Mask) -> Design:
        """The linear model that touches the curve at the point. Its coefficients are steps from there."""
        mean, working = self.mean(point, self.curve.free), point[self.space.own]
        size = np.array([abs(slope).max() for slope in mean.slopes]) / abs(self.basis.scale)
        jacobian = self.curve.jacobian(mean, self.design.fixed, working)
        jacobian[:, self.design.fixed.shape[1] :] *= ~held & (size > VANISHED_SLOPE)
        return replace(self.design, fixed=jacobian, offset=mean.value)

    def _refuse_unidentified(self) -> None:
        """Refuse a parameter that others can stand in for, even in the middle of the data."""
        curve, ranges = self.curve, extents(self.curve, self.system)
        working = np.array([extent.starts[len(extent.starts) // 2] for extent in ranges])
        if curve.amplitude in curve.free:
            working[0] = self.probe(curve.values(working))[0]
        generic = self.least_squares + self.basis.scale
        columns = self.derivatives(self.mean(np.concatenate([generic, working]), curve.free))
        kept, _ = independent_columns(triangle(columns), self.encoding.has_intercept)
        if lost := [name for at, name in enumerate(curve.free, len(self.columns)) if at not in kept]:
            raise InputError(
                "not_identifiable",
                f"The data cannot identify {listing(lost)}: '{curve.spec.exposure}' takes too few values, the "
                "formula already holds its effect, or there is no baseline or effect for it to act on. Take the "
                "exposure out of the formula, use a simpler curve, or `hold` the parameter.",
            )

    def probe(self, values: dict[str, Floats]) -> Floats:
        """The amplitude whose effect at the largest exposure is 1."""
        curve = self.curve
        unit = curve.shape.effect(np.array([self.space.reference]), values | {curve.amplitude: np.ones(1)}).value
        return np.asarray(1 / np.where(unit != 0, unit, 1))
